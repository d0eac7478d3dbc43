#include "sidecar/store/review.h"

#include "sidecar/process/timer.h"
#include "sidecar/redis/reply.h"
#include "sidecar/store/answer.h"
#include "sidecar/store/explain.h"
#include "sidecar/store/keys.h"
#include "sidecar/store/record.h"

#define MEETING_RETRY (100 * MILLISECOND)

static void note_error(struct primary *primary, const redisReply *reply)
{
    const char *error = reply_error(reply) ? reply->str : "an unexpected reply";
    redis_note_error(primary->node, error);
    answer_explain_error(error, primary->problem);
}

static void note_news(struct primary *primary)
{
    server_review_soon(primary->server);
    server_unpark(primary->server);
}

/* --- Who the server is --- */

static void info_answered(void *argument, const redisReply *reply)
{
    struct primary *primary = argument;
    if (!reply) {
        return;
    }
    if (!reply_error(reply)) {
        info_read(&primary->info, reply_text(reply));
    } else if (answer_is_denial(reply->str)) {
        primary->refuses_info = true;
    } else {
        note_error(primary, reply);
        primary->meet_at = clock_now() + MEETING_RETRY;
        primary->stage = PRIMARY_UNMET;
    }
    if (--primary->info_replies_due == 0 && primary->stage == PRIMARY_MEETING) {
        primary->stage = PRIMARY_MET;
        primary->meet_at = 0;
        primary->problem[0] = '\0';
        primary->server->identified(primary->server->events.context);
    }
    note_news(primary);
}

static void meet(struct primary *primary)
{
    /* Redis 6.2 takes one section at a time, and the whole of INFO costs ten times as much. */
    static const char *const sections[] = {"server", "replication"};
    primary->stage = PRIMARY_MEETING;
    primary->info = (struct info){0};
    primary->refuses_info = false;
    for (; primary->info_replies_due < 2; primary->info_replies_due++) {
        const struct text words[] = {text_of("INFO"), text_of(sections[primary->info_replies_due])};
        redis_send(primary->node, 2, words, info_answered, primary);
    }
}

static void begin_use(struct primary *primary, nanos now)
{
    struct server *server = primary->server;
    if (!server->memory.covers) {
        memory_init(&server->memory, server_spreads_slots(server) ? SLOTS_MAX : 1);
        server->trust_config.is_cluster = redis_topology(server->redis) == REDIS_CLUSTER;
    }
    if (!primary->has_trust) {
        primary->has_trust = true;
        trust_init(&primary->trust, &server->trust_config, &server->memory,
                   server->config.instance + (++server->trusts_made << 40));
    }
    static const enum trust_identity identities[] = {
        [INFO_IDENTITY_SHOWN] = TRUST_IDENTITY_SHOWN,
        [INFO_IDENTITY_ABSENT] = TRUST_IDENTITY_ABSENT,
        [INFO_IDENTITY_MASKED] = TRUST_IDENTITY_MASKED,
    };
    primary->stage = PRIMARY_IN_USE;
    trust_connected(&primary->trust,
                    primary->refuses_info ? TRUST_IDENTITY_MASKED
                                          : identities[info_identity(&primary->info)],
                    now);
}

/* --- Check-ins and looks --- */

static void checked_in(void *argument, const redisReply *reply)
{
    struct primary *primary = argument;
    struct server *server = primary->server;
    struct trust *trust = &primary->trust;
    if (!reply) {
        return;
    }
    nanos now = clock_now();
    enum obstacle before = trust_standing(trust);
    struct report report;
    bool is_report = record_read_report(reply, &report);
    if (is_report && trust_is_too_slow(trust, &report, now)) {
        snprintf(primary->problem, sizeof primary->problem,
                 "Redis at %s took over 1s to answer, which is too slow to check its clock",
                 redis_node_address(primary->node));
        trust_check_in_failed(trust, false, now);
    } else if (is_report) {
        trust_checked_in(trust, &report, now);
        if (report.kind == REPORT_PLACE && report.place == PLACE_NONE) {
            redis_refresh_routes(server->redis);
        } else if (trust->look_failed_at == 0) {
            primary->problem[0] = '\0';
        }
        server->clock_offset = trust->offset.low + report.lead;
    } else if (reply_error_starts(reply, "ASK ")) {
        note_error(primary, reply);
        trust_record_has_gone_ahead(trust, now);
    } else {
        bool lacks_script = reply_error_starts(reply, "NOSCRIPT");
        if (!lacks_script) {
            note_error(primary, reply);
        }
        bool is_passing = lacks_script || reply_error_starts(reply, "MOVED ");
        if (!is_passing) {
            trial_note_failed_check_in(primary);
        }
        primary->has_record_script = !lacks_script;
        trust_check_in_failed(trust, is_passing, now);
    }
    if (before != OBSTACLE_NONE && trust_standing(trust) == OBSTACLE_NONE) {
        server->events.opened(server->events.context);
    }
    note_news(primary);
}

static void looked(void *argument, const struct redis_look *look)
{
    static const enum trust_sight sights[] = {
        [REDIS_LOOK_ARRIVED] = TRUST_SIGHT_ARRIVED,
        [REDIS_LOOK_REPLACED] = TRUST_SIGHT_REPLACED,
        [REDIS_LOOK_FAILED] = TRUST_SIGHT_FAILED,
    };
    struct primary *primary = argument;
    if (!primary_is_ready(primary)) {
        return;
    }
    if (look->outcome != REDIS_LOOK_ARRIVED) {
        snprintf(primary->problem, sizeof primary->problem,
                 "Redis at %s may no longer be the primary: %s", redis_node_address(primary->node),
                 look->why_not);
    }
    trust_looked(&primary->trust, sights[look->outcome], clock_now());
    note_news(primary);
}

/* --- The write-back --- */

static bool is_doubted(void *argument, struct text name)
{
    const struct primary *primary = argument;
    const struct server *server = primary->server;
    char key[KEY_SIZE_MAX];
    return !server_spreads_slots(server) ||
           slots_have(&primary->trust.doubted,
                      redis_key_slot(keys_lock(&server->config, name, key)));
}

/* --- The review --- */

/* False once the trust has nothing more to do now. */
static bool act(struct primary *primary, nanos *wake_at, nanos now)
{
    struct server *server = primary->server;
    const struct store_names doubted = {is_doubted, primary};
    struct check_in check_in;
    switch (trust_next(&primary->trust, &check_in, wake_at, now)) {
    case TRUST_WAIT:
        return false;
    case TRUST_CHECK_IN:
        record_send_check_in(primary, &check_in, checked_in);
        buffer_free(&check_in.copies);
        break;
    case TRUST_LOOK:
        record_send_look(primary, looked);
        break;
    case TRUST_WRITE_BACK:
        server->write_backs++;
        server->events.write_back(server->events.context, &doubted);
        break;
    case TRUST_ASK_WRITTEN:
        if (server->events.is_written_back(server->events.context, &doubted)) {
            trust_written_back(&primary->trust, now);
        }
        break;
    case TRUST_RECONNECT:
        redis_reconnect(primary->node, "another server has taken its place");
        break;
    }
    return true;
}

/* Follows the node's connection and routes, ahead of anything that the trust might do. */
static void follow_node(struct primary *primary, nanos *wake_at, nanos now)
{
    bool serves = primary_serves(primary);
    if (primary->stage == PRIMARY_UNMET && primary_is_ready(primary) &&
        primary->info_replies_due == 0) {
        if (now >= primary->meet_at) {
            meet(primary);
        } else {
            *wake_at = clock_min(*wake_at, primary->meet_at);
        }
    }
    if (primary->stage == PRIMARY_MET && serves && !primary->server->is_leaving) {
        begin_use(primary, now);
    }
    if (primary->has_trust) {
        /* A node that is away and has lost its routes must not hold up its successor's roll call.
         */
        bool has_slots = redis_node_first_slot(primary->node) >= 0;
        trust_set_serving(&primary->trust, serves && has_slots, now);
    }
}

static void review(struct server *server)
{
    nanos wake_at = NEVER;
    nanos now = clock_now();
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        follow_node(primary_at(server, i), &wake_at, now);
    }
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        struct primary *primary = primary_at(server, i);
        while (primary->has_trust && act(primary, &wake_at, now)) {
        }
        trial_review(primary, &wake_at, now);
        wake_at = clock_min(wake_at, explain_in_log(primary, now));
    }
    if (server->memory.has_new_wants) {
        server->memory.has_new_wants = false;
        server_review_soon(server);
    }
    ev_timer_stop(server->loop, &server->review_timer);
    if (wake_at != NEVER) {
        ev_now_update(server->loop);
        timer_set(server->loop, &server->review_timer, clock_max(wake_at - now, 0));
    }
}

static void review_at_end_of_turn(struct ev_loop *loop, ev_idle *later, int events)
{
    (void)loop, (void)events;
    review(later->data);
}

static void review_on_time(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    review(timer->data);
}

void review_heard(void *argument, const struct text *message)
{
    struct server *server = argument;
    struct notice notice;
    if (message && !record_read_notice(*message, &notice)) {
        return;
    }
    nanos now = clock_now();
    bool is_known = false;
    for (size_t i = 0; message && i < redis_node_count(server->redis); i++) {
        struct primary *primary = primary_at(server, i);
        is_known |= primary->has_trust && trust_heard(&primary->trust, &notice, now);
    }
    /* Notices may have been missed; or an epoch has begun, perhaps on a primary that is new to us.
     */
    if (!message || (!is_known && notice.kind <= NOTICE_OPEN)) {
        for (size_t i = 0; i < redis_node_count(server->redis); i++) {
            trust_check_soon(&primary_at(server, i)->trust, now);
        }
    }
    if (message && !is_known && redis_topology(server->redis) == REDIS_CLUSTER) {
        redis_refresh_routes(server->redis);
    }
    server_review_soon(server);
}

void review_link_changed(struct primary *primary)
{
    primary->stage = PRIMARY_UNMET;
    /* After a restart a whole fleet connects at once, and only the first need send the scripts.
     * But Redlock's slower servers would miss a first grant, which is not sent to them again. */
    primary->has_record_script = true;
    primary->has_lock_script = !primary->server->config.redlock;
    trial_reset(&primary->trial);
    primary->info_replies_due = 0;
    primary->meet_at = 0;
    primary->problem[0] = '\0';
    if (primary->has_trust) {
        trust_disconnected(&primary->trust);
    }
    note_news(primary);
}

void review_removed(struct primary *primary)
{
    if (primary->has_trust) {
        primary->server->epochs_met += primary->trust.epochs_met;
        trust_end(&primary->trust);
    }
    server_review_soon(primary->server);
    *redis_node_data(primary->node) = NULL;
    free(primary);
}

void review_init(struct server *server)
{
    const struct store_config *config = &server->config;
    server->trust_config = (struct trust_config){
        .ttl = config->ttl,
        .settle = config->settle,
        .instance = config->instance,
        .allow_eviction = config->allow_eviction,
        .trust_provider = config->trust_provider,
        .is_one_of_several = config->redlock,
    };
    server->seat = config->instance;
    later_init(&server->review, review_at_end_of_turn, server);
    timer_init(&server->review_timer, review_on_time, server);
}

void review_end(struct server *server)
{
    later_cancel(server->loop, &server->review);
    ev_timer_stop(server->loop, &server->review_timer);
    if (server->memory.covers) {
        memory_free(&server->memory);
    }
}

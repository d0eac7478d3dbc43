#include "sidecar/store/trial.h"

#include "sidecar/redis/reply.h"
#include "sidecar/store/answer.h"
#include "sidecar/store/keys.h"
#include "sidecar/store/record.h"

#define USUAL_GAP (5 * SECOND)
#define GAP_IN_TROUBLE SECOND
#define SECOND_TRY_GAP (250 * MILLISECOND)
#define SCRATCH_ENDING "trial"

extern const char trial_script[], trial_script_sha1[];

/* The error that counts against the primary, or NULL. While a slot moves its other slots go on,
 * unless all locks are in that one. */
static const char *refusal_in(const struct server *server, const redisReply *reply)
{
    if (reply_error_starts(reply, "ASK ") || reply_error_starts(reply, "TRYAGAIN ")) {
        return server_spreads_slots(server) ? NULL : "TRYAGAIN until the move has finished";
    }
    bool is_cluster = redis_topology(server->redis) == REDIS_CLUSTER;
    return is_cluster && reply_error_starts(reply, "MOVED ") ? NULL : reply_error(reply);
}

static void judge(struct primary *primary, const char *error, nanos now)
{
    struct trial *trial = &primary->trial;
    trial->failures = error ? trial->failures + 1 : 0;
    if (!error) {
        trial->verdict = TRIAL_PASSED;
        trial->due_at = now + USUAL_GAP;
        return;
    }
    /* One failure does not count, as a check-in may mend its cause. */
    trust_check_soon(&primary->trust, now);
    trial->due_at = now + (trial->failures == 1 ? SECOND_TRY_GAP : GAP_IN_TROUBLE);
    if (trial->failures > 1) {
        trial->verdict = TRIAL_REFUSED;
        answer_explain_error(error, trial->refusal);
    }
}

static void answered(void *argument, const redisReply *reply)
{
    struct primary *primary = argument;
    if (!reply) {
        return;
    }
    primary->trial.is_out = false;
    if (reply_error(reply)) {
        redis_note_error(primary->node, reply->str);
    }
    if (reply_error_starts(reply, "NOSCRIPT")) {
        primary->trial.lacks_script = true;
    } else {
        judge(primary, refusal_in(primary->server, reply), clock_now());
    }
    server_review_soon(primary->server);
}

/* A slot of the primary, and if it can be not the record's, which is so for few locks. */
static uint16_t usual_slot(const struct primary *primary)
{
    struct server *server = primary->server;
    if (!server_spreads_slots(server)) {
        return redis_key_slot(text_of(server->config.prefix));
    }
    int first = redis_node_first_slot(primary->node);
    uint16_t next = (uint16_t)((first + 1) % REDIS_SLOTS);
    bool takes_next =
        first == primary->trust.place && redis_route(server->redis, next) == primary->node;
    return takes_next ? next : (uint16_t)first;
}

static void send_trial(struct primary *primary)
{
    struct server *server = primary->server;
    struct trial *trial = &primary->trial;
    char lock[KEY_SIZE_MAX];
    char scratch[OWN_KEY_SIZE_MAX + sizeof SCRATCH_ENDING];
    char record[OWN_KEY_SIZE_MAX];
    struct text key =
        keys_lock(&server->config, (struct text){trial->name, trial->name_size}, lock);
    uint16_t slot = redis_key_slot(key);
    bool has_name = trial->name_size > 0 && redis_route(server->redis, slot) == primary->node;
    struct text state =
        keys_state(&server->config, server->redis, has_name ? slot : usual_slot(primary), scratch);
    stpcpy(scratch + state.size, SCRATCH_ENDING);
    const struct text words[] = {
        text_of(trial->lacks_script ? "EVAL" : "EVALSHA"),
        text_of(trial->lacks_script ? trial_script : trial_script_sha1),
        text_of("3"),
        has_name ? key : text_of(scratch),
        state,
        text_of(scratch),
        server_spreads_slots(server) ? record_key(server, primary->trust.place, record)
                                     : text_of(""),
    };
    redis_send(primary->node, sizeof words / sizeof *words, words, answered, primary);
}

void trial_review(struct primary *primary, nanos *wake_at, nanos now)
{
    struct trial *trial = &primary->trial;
    if (trial->is_out || primary->stage != PRIMARY_IN_USE || primary->trust.place < 0 ||
        !primary_serves(primary) || primary->server->is_leaving) {
        return;
    }
    if (now < trial->due_at) {
        *wake_at = clock_min(*wake_at, trial->due_at);
        return;
    }
    send_trial(primary);
    trial->is_out = true;
    trial->lacks_script = false;
    trial->sent_at = now;
}

void trial_reset(struct trial *trial)
{
    trial->verdict = TRIAL_UNTRIED;
    trial->failures = 0;
    trial->is_out = trial->lacks_script = false;
    trial->due_at = 0;
}

static void take_name(struct trial *trial, struct text name)
{
    trial->name_size = name.size;
    memcpy(trial->name, name.data, name.size);
}

void trial_note_grant(struct trial *trial, struct text name)
{
    trial->was_granted = true;
    take_name(trial, name);
}

static void hurry(struct primary *primary)
{
    struct trial *trial = &primary->trial;
    trial->due_at = clock_min(trial->due_at, trial->sent_at + GAP_IN_TROUBLE);
    server_review_soon(primary->server);
}

void trial_note_refusal(struct primary *primary, struct text name)
{
    struct trial *trial = &primary->trial;
    if (!trial->was_granted) {
        take_name(trial, name);
    }
    hurry(primary);
}

void trial_note_failed_check_in(struct primary *primary)
{
    primary->trial.verdict = TRIAL_REFUSED;
    memcpy(primary->trial.refusal, primary->problem, sizeof primary->trial.refusal);
    hurry(primary);
}

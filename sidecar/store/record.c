#include "sidecar/store/record.h"

#include <inttypes.h>

#include "common/arena.h"
#include "sidecar/redis/reply.h"
#include "sidecar/store/keys.h"
#include "sidecar/trust/timing.h"

extern const char record_script[], record_script_sha1[], look_script[];

#define OLD_VERSION_INSTANCE 1 /* as in lua/record/roster.lua */
#define MOMENT_MAX (NEVER / 4)

enum {
    WORDS_MAX = 96
};

static const char *const causes[CAUSES] = {
    [CAUSE_NONE] = "",       [CAUSE_EMPTY] = "empty",           [CAUSE_REPLACED] = "replaced",
    [CAUSE_OLDER] = "older", [CAUSE_CLOCK] = "clock",           [CAUSE_EVICTION] = "eviction",
    [CAUSE_MOVED] = "moved", [CAUSE_CONNECTION] = "connection", [CAUSE_LONGER] = "longer",
    [CAUSE_SLOTS] = "slots", [CAUSE_EVICTING] = "evicting",
};

struct text record_key(const struct server *server, int place, char *out)
{
    uint16_t slot = server_spreads_slots(server) ? (uint16_t)place
                                                 : redis_key_slot(text_of(server->config.prefix));
    return keys_cluster_only(&server->config, server->redis, slot, "record", out);
}

/* --- Calls --- */

struct call {
    struct text words[WORDS_MAX];
    size_t count;
    struct arena arena;
};

static char *room(struct call *call, size_t size)
{
    return must_allocate(arena_allocate(&call->arena, size));
}

static void put(struct call *call, const char *name, struct text value)
{
    MUST(call->count + 2 <= WORDS_MAX);
    call->words[call->count++] = text_of(name);
    call->words[call->count++] = value;
}

static void put_flag(struct call *call, const char *name, bool is_set)
{
    if (is_set) {
        put(call, name, text_of("1"));
    }
}

static void put_number(struct call *call, const char *name, int64_t number)
{
    char *digits = room(call, 24);
    *digits = '-';
    char *end = keys_put_number(digits + (number < 0), (uint64_t)(number < 0 ? -number : number));
    put(call, name, (struct text){digits, (size_t)(end - digits)});
}

static void put_id(struct call *call, const char *name, uint64_t id)
{
    put(call, name,
        (struct text){keys_id((struct grant_id){id, 0}, room(call, ID_SIZE_MAX)).data, 16});
}

/* What every call says: where the record is, and who is calling. */
static void begin_call(struct call *call, struct primary *primary, int place)
{
    const struct server *server = primary->server;
    const struct store_config *config = &server->config;
    bool has_script = primary->has_record_script;
    call->count = 0;
    arena_init(&call->arena, SIZE_MAX);
    put(call, has_script ? "EVALSHA" : "EVAL",
        text_of(has_script ? record_script_sha1 : record_script));
    if (place >= 0) {
        put(call, "1", record_key(server, place, room(call, OWN_KEY_SIZE_MAX)));
    } else {
        call->words[call->count++] = text_of("0");
    }
    if (server_spreads_slots(server)) {
        put_number(call, "place", place);
    } else if (redis_topology(server->redis) == REDIS_CLUSTER) {
        put(call, "has_one_slot", text_of("1"));
    }
    put_id(call, "id", config->instance);
    put_number(call, "life", trust_life(&server->trust_config) / MILLISECOND);
    put(call, "channel", keys_notice_channel(config, server->redis, room(call, OWN_KEY_SIZE_MAX)));
    int lowest = redis_node_first_slot(primary->node);
    put(call, "old_key",
        keys_cluster_only(config, server->redis, lowest < 0 ? 0 : (uint16_t)lowest, "primary",
                          room(call, OWN_KEY_SIZE_MAX)));
}

static void send_call(struct call *call, struct primary *primary, redis_reply_fn *answered,
                      void *argument)
{
    redis_send(primary->node, call->count, call->words, answered, argument);
    primary->has_record_script = true;
    arena_reset(&call->arena);
}

static void put_settings(struct call *call, const struct server *server)
{
    const struct store_config *config = &server->config;
    char *about = room(call, 96);
    snprintf(about, 96, SIDELOCK_VERSION ",%" PRId64 ",%" PRId64 ",%s%s%s",
             config->ttl / MILLISECOND, config->settle / MILLISECOND,
             config->allow_eviction ? "e" : "", config->trust_provider ? "p" : "",
             config->redisson ? "r" : "");
    put(call, "about", text_of(about));
    put(call, "identity", text_of(config->identity));
    put_id(call, "seat", server->seat);
    put_number(call, "interval", trust_interval(config->ttl) / MILLISECOND);
    put_number(call, "tolerance", trust_clock_tolerance(config->ttl) / MILLISECOND);
    put_flag(call, "heeds_eviction", !config->allow_eviction);
    put_flag(call, "never_waits", config->settle == 0);
}

static void put_past(struct call *call, const struct check_in *check_in)
{
    put_number(call, "highest", (int64_t)check_in->highest_token);
    if (check_in->longest_life > 0) {
        put_number(call, "longest", check_in->longest_life / MILLISECOND);
    }
    if (check_in->tokens_at > 0) {
        put_number(call, "tokens", check_in->tokens_at / MICROSECOND);
    }
    if (check_in->expected_at > 0) {
        put_number(call, "expected", check_in->expected_at / MILLISECOND);
    }
    if (check_in->answers) {
        put_id(call, "answer", check_in->answer_digest);
    }
    put_flag(call, "vouches", check_in->vouches);
    if (check_in->sends_copies) {
        size_t size = buffer_size(&check_in->copies);
        put(call, "copy",
            (struct text){size ? (const char *)buffer_data(&check_in->copies) : "", size});
    }
}

void record_send_check_in(struct primary *primary, const struct check_in *check_in,
                          redis_reply_fn *answered)
{
    const struct server *server = primary->server;
    struct call call;
    begin_call(&call, primary, check_in->place);
    put_settings(&call, server);
    if (check_in->former_place >= 0) {
        put(&call, "former_key",
            record_key(server, check_in->former_place, room(&call, OWN_KEY_SIZE_MAX)));
    }
    put_number(&call, "epoch", (int64_t)check_in->epoch);
    put_number(&call, "serial", (int64_t)check_in->serial);
    put_number(&call, "fresh", (int64_t)check_in->fresh);
    put_number(&call, "sent", primary->trust.sent_at / MICROSECOND);
    if (check_in->doubt != CAUSE_NONE) {
        put(&call, "doubt", text_of(causes[check_in->doubt]));
    }
    if (check_in->latest != NEVER) {
        put_number(&call, "latest", check_in->latest / MILLISECOND);
    }
    put_flag(&call, "same_connection", check_in->same_connection);
    put_flag(&call, "anonymous", check_in->anonymous);
    put_flag(&call, "is_new", check_in->is_new);
    put_flag(&call, "busy", check_in->is_busy);
    put_flag(&call, "is_member", check_in->is_member);
    put_flag(&call, "may_be_alone", check_in->may_be_alone);
    put_flag(&call, "leave", check_in->leaves);
    if (check_in->call > 0) {
        put_number(&call, "call", check_in->call);
    }
    put_number(&call, "copy_base", (int64_t)check_in->copy_base);
    put_number(&call, "changes", (int64_t)check_in->changes);
    put_number(&call, "digest", (int64_t)check_in->digest);
    put_flag(&call, "read", check_in->read);
    put_past(&call, check_in);
    send_call(&call, primary, answered, primary);
}

void record_send_listing(struct primary *primary, bool forget_old_version, redis_reply_fn *answered,
                         void *argument)
{
    struct call call;
    primary->has_record_script = false; /* which saves this rare call a retry after NOSCRIPT */
    begin_call(&call, primary, primary->trust.place);
    put_flag(&call, "list", true);
    put_flag(&call, "forget", forget_old_version);
    send_call(&call, primary, answered, argument);
}

void record_send_look(struct primary *primary, redis_looked_fn *answered)
{
    const struct trust *trust = &primary->trust;
    if (trust->is_look_blind) {
        redis_look(primary->node, 1, &(struct text){"PING", 4}, answered, primary);
        return;
    }
    char key[OWN_KEY_SIZE_MAX];
    char base[24];
    char began[24];
    *keys_put_number(base, trust->base) = '\0';
    *keys_put_number(began, (uint64_t)(trust->look_began / MILLISECOND)) = '\0';
    const struct text words[] = {
        text_of("EVAL"), text_of(look_script),
        text_of("1"),    record_key(primary->server, trust->place, key),
        text_of(base),   text_of(began),
    };
    redis_look(primary->node, sizeof words / sizeof *words, words, answered, primary);
}

/* --- Replies --- */

static bool is(struct text text, const char *word)
{
    return text_equal(text, text_of(word));
}

static uint64_t number_in(const redisReply *reply, const char *name)
{
    return (uint64_t)clock_max(reply_number(reply_field(reply, name)), 0);
}

static nanos scaled(long long count, nanos unit)
{
    return clock_min(clock_max(count, 0), MOMENT_MAX / unit) * unit;
}

static nanos time_in(const redisReply *reply, const char *name, nanos unit)
{
    return scaled(reply_number(reply_field(reply, name)), unit);
}

static struct text text_in(const redisReply *reply, const char *name)
{
    return reply_text(reply_field(reply, name));
}

static enum cause cause_named(struct text name)
{
    enum cause cause = CAUSES - 1;
    while (cause > CAUSE_NONE && !is(name, causes[cause])) {
        cause--;
    }
    return cause;
}

bool record_read_report(const redisReply *reply, struct report *report)
{
    const redisReply *first = reply_at(reply, 0);
    if (reply_is(first, "place")) {
        long long place = reply_number(reply_at(reply, 1));
        *report = (struct report){
            REPORT_PLACE, .place = place >= 0 && place < SLOTS_MAX ? (int)place : PLACE_NONE};
        return true;
    }
    if (reply_is(first, "left") || reply_is(first, "full")) {
        *report = (struct report){.kind = reply_is(first, "left") ? REPORT_LEFT : REPORT_FULL};
        return true;
    }
    struct text closed = text_in(reply, "closed");
    *report = (struct report){
        .kind = REPORT_LISTED,
        .now = time_in(reply, "now", MICROSECOND),
        .looked = time_in(reply, "looked", MILLISECOND),
        .counted = time_in(reply, "counted", MILLISECOND),
        .until = time_in(reply, "until", MILLISECOND),
        .epoch = number_in(reply, "epoch"),
        .base = number_in(reply, "base"),
        .serial = number_in(reply, "serial"),
        .cause = cause_named(text_in(reply, "cause")),
        .closure = closed.size == 0     ? CLOSURE_NONE
                   : is(closed, "some") ? CLOSURE_SOME
                                        : CLOSURE_ALL,
        .scope = text_in(reply, "scope"),
        .doubted = text_in(reply, "doubted"),
        .waiting = text_in(reply, "waiting"),
        .highest_token = number_in(reply, "highest"),
        .lead = time_in(reply, "lead", MICROSECOND),
        .longest_life = time_in(reply, "longest", MILLISECOND),
        .is_identified = number_in(reply, "identified"),
        .counts_evictions = reply_field(reply, "evicted"),
        .evicted = number_in(reply, "evicted"),
        .is_admitted = number_in(reply, "admitted"),
        .has_answered = number_in(reply, "answered"),
        .needs_witness = number_in(reply, "witness"),
        .wants_look = number_in(reply, "look"),
        .is_lookout = number_in(reply, "lookout"),
        .awaited = (unsigned)number_in(reply, "awaited"),
        .awaited_names = text_in(reply, "names"),
        .changes = number_in(reply, "changes"),
        .digest = number_in(reply, "digest"),
        .has_copy = reply_field(reply, "copy"),
        .copy = text_in(reply, "copy"),
    };
    return report->now != 0 && report->epoch != 0 && report->base != 0;
}

static uint64_t take_number(struct text *rest, char separator)
{
    return (uint64_t)clock_max(reply_digits(reply_split(rest, separator)), 0);
}

static uint64_t take_id(struct text *rest)
{
    char digits[20];
    struct text word = reply_split(rest, ' ');
    snprintf(digits, sizeof digits, "%.*s", TEXT_ARGS(word));
    return strtoull(digits, NULL, 16);
}

/* "<kind> <base> <number> [<highest token> <instance> [<life> <identity>]]" */
bool record_read_notice(struct text message, struct notice *notice)
{
    static const char *const kinds[] = {[NOTICE_EPOCH] = "epoch",
                                        [NOTICE_OPEN] = "open",
                                        [NOTICE_JOIN] = "join",
                                        [NOTICE_GONE] = "gone",
                                        [NOTICE_CALL] = "call"};
    struct text kind = reply_split(&message, ' ');
    notice->base = take_number(&message, ' ');
    notice->number = take_number(&message, ' ');
    notice->highest_token = take_number(&message, ' ');
    notice->entry = message;
    notice->instance = take_id(&message);
    for (notice->kind = 0; notice->kind <= NOTICE_CALL; notice->kind++) {
        if (is(kind, kinds[notice->kind])) {
            return notice->base != 0;
        }
    }
    return false;
}

static void read_about(struct text about, struct store_pod *pod)
{
    if (!is(about, "-")) {
        pod->version = reply_split(&about, ',');
        pod->ttl = scaled((long long)take_number(&about, ','), MILLISECOND);
        pod->settle = scaled((long long)take_number(&about, ','), MILLISECOND);
        pod->allow_eviction = memchr(about.data, 'e', about.size);
        pod->trust_provider = memchr(about.data, 'p', about.size);
        pod->redisson = memchr(about.data, 'r', about.size);
    }
}

/* The line is an instance and its entry, whose words lua/record/roster.lua lists. */
bool record_read_pod(struct text line, nanos listed_at, uint64_t *instance, struct store_pod *pod)
{
    *instance = take_id(&line);
    struct text roll = reply_split(&line, ' ');
    struct text role = reply_split(&line, ' ');
    reply_split(&line, ' ');
    nanos ends = scaled((long long)take_number(&line, ' '), MILLISECOND);
    nanos life = scaled((long long)take_number(&line, ' '), MILLISECOND);
    for (int skipped = 0; skipped < 4; skipped++) {
        reply_split(&line, ' ');
    }
    struct text about = reply_split(&line, ' ');
    *pod = (struct store_pod){
        .identity = line,
        .version = text_of(""),
        .state = is(roll, "expected") ? STORE_POD_AWAITED
                 : is(role, "member") ? STORE_POD_MEMBER
                 : is(role, "dead")   ? STORE_POD_GONE
                                      : STORE_POD_JOINING,
        .heard_ago = ends == 0 || is(about, "-") ? -1 : clock_max(listed_at - (ends - life), 0),
        .is_old_version = *instance == OLD_VERSION_INSTANCE,
    };
    read_about(about, pod);
    bool has_lapsed = ends < listed_at && pod->state != STORE_POD_AWAITED && !pod->is_old_version;
    return line.size > 0 && !has_lapsed;
}

#include "sidecar/doctor/survey.h"

#include "sidecar/doctor/permissions.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "sidecar/store/answer.h"
#include "sidecar/store/keys.h"

extern const char probe_script[];

enum {
    WORDS_MAX = 13,
    PROBE_NAME_SIZE = OWN_KEY_SIZE_MAX + 64,
};

struct probe;
typedef void probe_read_fn(const struct probe *probe, const redisReply *reply);

struct probe {
    struct patient *patient;
    const char *command; /* as permissions_denied_by names it */
    probe_read_fn *read; /* optional, for a reply that is no denial */
    bool aside;
};

static const char *keep(const struct patient *patient, struct text text)
{
    char *copy = must_allocate(arena_allocate(patient->survey->arena, text.size + 1));
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    return copy;
}

static void expect_answer(struct patient *patient)
{
    patient->pending++;
    patient->survey->pending++;
}

static void survey_put(struct survey *survey)
{
    if (--survey->pending == 0) {
        survey->finished(survey->argument);
    }
}

static void count_answer(struct patient *patient)
{
    patient->pending--;
    survey_put(patient->survey);
}

static bool note_denial(struct patient *patient, const char *command, const char *error)
{
    uint32_t denied = error ? permissions_denied_by(command, error) : 0;
    patient->denied |= denied;
    return denied != 0;
}

static void answered(void *argument, const redisReply *reply)
{
    const struct probe *probe = argument;
    struct patient *patient = probe->patient;
    if (!reply) {
        patient->unreached = "a connection failed during the examination";
    } else if (!note_denial(patient, probe->command, reply_error(reply)) && probe->read) {
        probe->read(probe, reply);
    }
    count_answer(patient);
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void ask(struct probe wanted, const char *const *strings)
{
    struct patient *patient = wanted.patient;
    struct probe *probe = must_allocate(arena_allocate(patient->survey->arena, sizeof *probe));
    *probe = wanted;
    struct text words[WORDS_MAX];
    size_t count = 0;
    for (; strings[count]; count++) {
        words[count] = text_of(strings[count]);
    }
    expect_answer(patient);
    (probe->aside ? redis_send_aside : redis_send)(patient->node, count, words, answered, probe);
}

static void try_command(struct patient *patient, const char *const *words)
{
    ask((struct probe){patient, .command = words[0]}, words);
}

/* A reserved name, for a key or a channel, that on a Cluster hashes to `slot`. */
static char *name_in_slot(const struct patient *patient, int slot, const char *ending,
                          char out[PROBE_NAME_SIZE])
{
    struct text start =
        keys_state(patient->survey->config, patient->redis, (uint16_t)(slot < 0 ? 0 : slot), out);
    stpcpy(out + start.size, ending);
    return out;
}

/* The same, in a slot of this primary. */
static char *reserved_name(const struct patient *patient, const char *ending,
                           char out[PROBE_NAME_SIZE])
{
    return name_in_slot(patient, redis_node_first_slot(patient->node), ending, out);
}

static bool is_cluster(const struct patient *patient)
{
    return redis_topology(patient->redis) == REDIS_CLUSTER;
}

/* --- INFO --- */

static void read_info(const struct probe *probe, const redisReply *reply)
{
    struct patient *patient = probe->patient;
    info_read(&patient->info, reply_text(reply));
    patient->refuses_info = false;
    if (reply_error(reply)) {
        /* It is busy, say, which shows nothing of what it hides. */
        char explained[REDIS_MESSAGE_SIZE];
        patient->unreached = keep(patient, text_of(answer_explain_error(reply->str, explained)));
    }
    for (struct text rest = reply_text(reply); rest.size > 0;) {
        struct text line = reply_split(&rest, '\n');
        struct text name = reply_split(&line, ':');
        bool valkey = text_equal(name, text_of("valkey_version"));
        if (valkey || (text_equal(name, text_of("redis_version")) && !patient->version)) {
            patient->product = valkey ? "Valkey" : "Redis";
            patient->version = keep(patient, reply_split(&line, '\r'));
        }
    }
}

/* --- Scripts --- */

static void note_write_error(struct patient *patient, const char *error)
{
    /* The probe's slot is moving or lives elsewhere, which says nothing against the server. */
    if (text_starts_with(text_of(error), text_of("MOVED ")) ||
        text_starts_with(text_of(error), text_of("ASK "))) {
        patient->redirected = true;
    } else if (!patient->write_error) {
        char explained[REDIS_MESSAGE_SIZE];
        patient->write_error = keep(patient, text_of(answer_explain_error(error, explained)));
    }
}

static void read_script(const struct probe *probe, const redisReply *reply)
{
    if (reply_error(reply)) {
        note_write_error(probe->patient, reply_error(reply));
    }
    const redisReply *errors = reply_at(reply, 1);
    probe->patient->ran_script = errors != NULL;
    probe->patient->evicted = reply_number(reply_at(reply, 0));
    for (size_t i = 0; i + 1 < reply_count(errors); i += 2) {
        const char *error = reply_text(reply_at(errors, i + 1)).data;
        if (!note_denial(probe->patient, reply_text(reply_at(errors, i)).data, error)) {
            note_write_error(probe->patient, error);
        }
    }
}

/* The lock script uses keys of two slots, which some proxies refuse. On a Cluster it does not
 * declare the second. There that is tried only with one primary, as such proxies announce, since
 * otherwise the slot might be moving. */
static void try_scripts(struct patient *patient)
{
    char name[PROBE_NAME_SIZE];
    char other[PROBE_NAME_SIZE];
    char tagged[2][PROBE_NAME_SIZE + 32];
    reserved_name(patient, "doctor", name);
    bool has_all_slots = redis_node_count(patient->redis) == 1 &&
                         redis_route(patient->redis, REDIS_SLOTS - 1) == patient->node;
    name_in_slot(patient, REDIS_SLOTS - 1, "doctor-2", other);
    const char *publish = redis_sharded_pubsub(patient->redis) ? "spublish" : "publish";
    const char *key_count = is_cluster(patient) ? "1" : "2";
    const char *second_key = has_all_slots ? other : name;
    const char *words[WORDS_MAX + 1] = {"eval",    probe_script, key_count, name, second_key,
                                        "publish", name,         publish,   name};
    static const char *const redissons[] = {"redisson_lock__channel:", "redisson_rwlock:"};
    for (size_t i = 0; i < 2 && patient->survey->config->redisson; i++) {
        stpcpy(stpcpy(tagged[i], redissons[i]), name);
        words[9 + 2 * i] = publish;
        words[10 + 2 * i] = tagged[i];
    }
    ask((struct probe){patient, "eval", .read = read_script}, words);
    try_command(patient, WORDS("evalsha", "0000000000000000000000000000000000000000", "0"));
}

/* --- Subscriptions ---
 *
 * They are tried on the second connection, and only once Redis has allowed the command that ends
 * them. Nobody publishes on the channel, so each command has exactly one reply. */

static void try_subscribing(const struct probe *leaving, const redisReply *reply)
{
    if (reply_error(reply)) {
        return;
    }
    struct patient *patient = leaving->patient;
    char channel[PROBE_NAME_SIZE];
    reserved_name(patient, "silence", channel);
    const char *join = strcmp(leaving->command, "unsubscribe") == 0 ? "subscribe" : "ssubscribe";
    ask((struct probe){patient, join, .aside = true}, WORDS(join, channel));
    ask((struct probe){patient, leaving->command, .aside = true}, WORDS(leaving->command, channel));
}

static void try_unsubscribing(struct patient *patient, const char *command)
{
    char channel[PROBE_NAME_SIZE];
    ask((struct probe){patient, command, try_subscribing, .aside = true},
        WORDS(command, reserved_name(patient, "silence", channel)));
}

/* --- The examination --- */

static void read_look(void *argument, const struct redis_look *look)
{
    struct patient *patient = argument;
    if (look->outcome != REDIS_LOOK_ARRIVED) {
        patient->failed_look = keep(patient, text_of(look->why_not));
    }
    count_answer(patient);
}

/* A proxy needs a key to route a script by, but on a Cluster the key's slot might be moving. */
static void try_looking(struct patient *patient)
{
    char name[PROBE_NAME_SIZE];
    const struct text words[] = {text_of("eval"), text_of("return 0"),
                                 text_of(is_cluster(patient) ? "0" : "1"),
                                 text_of(reserved_name(patient, "doctor", name))};
    expect_answer(patient);
    redis_look(patient->node, sizeof words / sizeof *words, words, read_look, patient);
}

static void examine(const struct probe *ping, const redisReply *reply)
{
    (void)reply;
    struct patient *patient = ping->patient;
    patient->round_trip = clock_now() - patient->asked_at;
    patient->refuses_info = true; /* until it answers for a section */
    static const char *const sections[] = {"server", "replication", "memory"};
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++) {
        ask((struct probe){patient, "info", .read = read_info}, WORDS("info", sections[i]));
    }
    try_scripts(patient);
    if (is_cluster(patient)) {
        try_command(patient, WORDS("asking"));
        ask((struct probe){patient, .command = "cluster|nodes"}, WORDS("cluster", "nodes"));
    }
    try_command(patient, WORDS("scan", "0", "count", "1"));
    try_unsubscribing(patient, "unsubscribe");
    if (redis_sharded_pubsub(patient->redis)) {
        try_unsubscribing(patient, "sunsubscribe");
    }
    if (redis_node_first_slot(patient->node) >= 0) {
        try_looking(patient);
    }
}

static void admit(struct survey *survey, struct redis *redis, struct redis_node *node)
{
    struct patient *patient = &survey->patients[survey->count++];
    *patient = (struct patient){survey, redis, node, .asked_at = clock_now()};
    patient->address = keep(patient, text_of(redis_node_address(node)));
    if (redis_node_state(node) == REDIS_NODE_READY) {
        ask((struct probe){patient, "ping", .read = examine}, WORDS("ping"));
    } else {
        patient->unreached = keep(patient, text_of(redis_node_error(node)));
    }
}

static void read_roster(void *argument, const struct store_roster *roster)
{
    struct survey *survey = argument;
    census_take(&survey->fleet, roster, survey->config);
    survey_put(survey);
}

void survey_begin(struct survey *survey, struct store *store, const struct store_config *config,
                  struct arena *arena, void (*finished)(void *argument), void *argument)
{
    size_t count = 0;
    for (size_t i = 0; i < store_redis_count(store); i++) {
        count += redis_node_count(store_redis_at(store, i));
    }
    *survey = (struct survey){
        .store = store,
        .config = config,
        .arena = arena,
        .patients = must_allocate(arena_allocate(arena, count * sizeof *survey->patients)),
        .pending = 1, /* the roster */
        .finished = finished,
        .argument = argument,
    };
    for (size_t i = 0; i < store_redis_count(store); i++) {
        struct redis *redis = store_redis_at(store, i);
        for (size_t j = 0; j < redis_node_count(redis); j++) {
            admit(survey, redis, redis_node_at(redis, j));
        }
    }
    store_pods(store, false, read_roster, survey);
}

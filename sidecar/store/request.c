#include "sidecar/store/request.h"

#include "common/arena.h"
#include "lua/constants.h"
#include "sidecar/process/must.h"
#include "sidecar/store/keys.h"
#include "sidecar/store/record.h"
#include "sidecar/trust/timing.h"
#include "sidecar/trust/verdict.h"

extern const char locks_script[], locks_script_sha1[];

/* A reservation allows for a round trip of this, and is made longer for a pod that is further away.
 */
#define USUAL_ROUND_TRIP (STORE_RESERVATION / 5)
#define ALLOWANCE_MAX (2 * SECOND)

enum {
    WORDS_SIZE_MAX = 256, /* a letter, five numbers, a flag, an id and a place; a note follows */
    /* For the texts of a view's holders: of each in a short one, and of all in a full one. */
    SHORT_VIEW_BYTES_EACH = 256,
    FULL_VIEW_BYTES = 64 * 1024,
    WORDS_PER_OPERATION_MAX = 7, /* when it has a slot and a run to itself */
    COMMON_WORDS = 14,
};

static char *put_number(char *out, uint64_t number)
{
    *out = ' ';
    return keys_put_number(out + 1, number);
}

/* Rounded up, so that Redis never keeps a key for less than it was asked. */
static uint64_t milliseconds(nanos duration)
{
    return (uint64_t)((duration + MILLISECOND - 1) / MILLISECOND);
}

static char *put_capacity(char *out, const struct store_op *op)
{
    if (op->capacity == CAPACITY_EXCLUSIVE || op->capacity == CAPACITY_SHARED) {
        return stpcpy(out, op->capacity == CAPACITY_SHARED ? " s" : " x");
    }
    return put_number(out, op->capacity);
}

static char *put_id(char *out, const struct store_op *op, uint64_t serial)
{
    *out++ = ' ';
    return out + keys_id((struct grant_id){op->id.instance, serial}, out).size;
}

static bool is_far(const struct store_op *op)
{
    return op->round_trip > USUAL_ROUND_TRIP;
}

/* As lua/locks/queue.lua names a waiter. */
static char *put_place(char *out, const struct store_op *op)
{
    out = put_id(out, op, op->place);
    if (op->ticket != 0) {
        out = keys_put_number(stpcpy(out, "@"), op->ticket);
    }
    if (is_far(op)) {
        out = keys_put_number(stpcpy(out, "+"),
                              milliseconds(clock_min(2 * op->round_trip, ALLOWANCE_MAX)));
    }
    return out;
}

static bool is_plain(const struct store_config *config, const struct store_op *op)
{
    return op->capacity == CAPACITY_EXCLUSIVE && op->ttl == config->ttl && op->keep == 0;
}

/* A step of Redis's clock that is too small to be seen must not end a key under its holder. A whole
 * TTL allows for that in the lease's validity, and a shorter time, for a max_hold, does so here. */
static uint64_t key_life(const struct store_config *config, const struct store_op *op)
{
    return milliseconds(clock_min(op->ttl + trust_margin(config->ttl), config->ttl));
}

/* Whether its id may have been granted in an earlier epoch, without the sidecar hearing of it. Old
 * data can bring such a grant back after others have had the lock. Redlock uses an id only once. */
static bool spans_epochs(const struct primary *primary, const struct store_op *op)
{
    nanos first_asked_at = op->waiting_since ? op->waiting_since : op->submitted_at;
    return first_asked_at <= primary->trust.epoch_met_at && !primary->server->config.redlock;
}

static char *put_acquire(char *out, const struct primary *primary, const struct store_op *op)
{
    const struct store_config *config = &primary->server->config;
    /* A new token must not replace one that a message is carrying, so it invites no hand-over. */
    bool is_old = spans_epochs(primary, op);
    bool invites = op->invites_hand_over && !is_old;
    bool has_plain_place = op->place == op->id.serial && !is_far(op) && op->ticket == op->token;
    /* The short form invites a hand-over, and the script ignores that under Redlock. */
    bool has_plain_wish = op->enqueue == op->invites_hand_over || config->redlock;
    if (is_plain(config, op) && op->count == 0 && has_plain_place && has_plain_wish && !is_old) {
        out = stpcpy(out, op->enqueue ? SCRIPT_PLAIN_ACQUIRE : SCRIPT_PLAIN_TRY);
        return op->token ? keys_put_number(out, op->token) : out;
    }
    out = put_number(put_capacity(stpcpy(out, SCRIPT_ACQUIRE), op), key_life(config, op));
    out = put_number(put_number(put_number(out, op->count), op->token), op->enqueue + invites);
    out = put_place(op->leader ? put_id(out, op, op->leader) : stpcpy(out, " -"), op);
    return is_old ? stpcpy(out, " old") : out;
}

static char *put_note(char *out, const struct store_op *op)
{
    *out++ = ' ';
    return op->note.size > 0 ? mempcpy(out, op->note.data, op->note.size) : out;
}

static char *put_release(char *out, const struct batch *batch, const struct store_op *op)
{
    if (op->capacity == CAPACITY_EXCLUSIVE && op->keep == 0 && op->count == 1 &&
        op->place == op->id.serial) {
        return stpcpy(out, SCRIPT_PLAIN_RELEASE);
    }
    out = put_number(put_capacity(stpcpy(out, SCRIPT_RELEASE), op), milliseconds(op->keep));
    out = put_number(put_number(out, op->token), op->count);
    out = op->quiet ? stpcpy(out, " -") : put_id(out, op, op->place);
    if (op->note.size == 0) {
        return out;
    }
    out = put_number(out, milliseconds(clock_max(batch->sent_at - op->succeeded_at, 0)));
    return put_note(put_number(out, op->restore && batch->may_spread), op);
}

static char *put_renewal(char *out, const struct batch *batch, const struct store_op *op)
{
    const struct store_config *config = &batch->primary->server->config;
    /* A server that is settling, or is one of Redlock's, may lack what was confirmed before. */
    bool tells = op->is_news || (op->note.size > 0 && (batch->settling || config->redlock));
    bool has_value = tells && op->note.size > 0 && memchr(op->note.data, '\0', op->note.size);
    if (is_plain(config, op) && op->count == 1 && !op->raise && !op->restore && !has_value) {
        out = keys_put_number(out, op->token);
        return tells ? put_note(out, op) : out;
    }
    out = put_number(put_capacity(stpcpy(out, SCRIPT_RENEW), op), key_life(config, op));
    out = put_number(put_number(put_number(out, milliseconds(op->keep)), op->token), op->count);
    out = put_number(put_number(out, op->raise), op->restore && batch->may_spread);
    return tells ? put_note(out, op) : out;
}

/* It is dated by Redis's clock, so that one which is delayed does not seem fresh. */
static char *put_blockage(char *out, const struct batch *batch, const struct store_op *op)
{
    nanos sent = trust_expected_clock(&batch->primary->trust, op->submitted_at);
    return put_note(
        put_number(stpcpy(out, SCRIPT_BLOCKED), (uint64_t)clock_max(sent / MILLISECOND, 0)), op);
}

static struct text op_words(const struct batch *batch, const struct store_op *op, char *out)
{
    char *end = out;
    switch (op->verb) {
    case STORE_ACQUIRE:
        end = put_acquire(out, batch->primary, op);
        break;
    case STORE_RENEW:
        end = put_renewal(out, batch, op);
        break;
    case STORE_RELEASE:
        end = put_release(out, batch, op);
        break;
    case STORE_INSPECT:
        end = put_number(put_number(stpcpy(out, SCRIPT_INSPECT), milliseconds(op->ttl)), op->count);
        end = put_number(end, op->count < STORE_SHOWN_MAX ? op->count * SHORT_VIEW_BYTES_EACH
                                                          : FULL_VIEW_BYTES);
        break;
    case STORE_REVOKE:
        end = put_number(stpcpy(out, SCRIPT_REVOKE), op->token);
        break;
    case STORE_BLOCKED:
        end = put_blockage(out, batch, op);
        break;
    case STORE_BLOCKAGES:
        end = stpcpy(out, SCRIPT_BLOCKED);
        break;
    }
    return (struct text){out, (size_t)(end - out)};
}

static char *room(struct arena *arena, size_t size)
{
    return must_allocate(arena_allocate(arena, size + 1));
}

static struct text number_word(struct arena *arena, uint64_t number)
{
    char *out = room(arena, 20);
    return (struct text){out, (size_t)(keys_put_number(out, number) - out)};
}

static struct text *put_settings(struct text *word, const struct batch *batch, struct arena *arena)
{
    const struct server *server = batch->primary->server;
    const struct store_config *config = &server->config;
    const struct {
        const char *letter;
        bool holds;
    } flags[] = {
        {SCRIPT_FLAG_CLUSTER, redis_topology(server->redis) == REDIS_CLUSTER},
        {SCRIPT_FLAG_SHARDED_CHANNELS, redis_sharded_pubsub(server->redis)},
        {SCRIPT_FLAG_REDISSON, config->redisson},
        {SCRIPT_FLAG_REDLOCK, config->redlock},
        {SCRIPT_FLAG_WRITE_BACKS, batch->settling && batch->may_spread},
        {SCRIPT_FLAG_CHECK_EVICTIONS,
         !config->allow_eviction && batch->primary->trust.counts_evictions},
    };
    char *letters = room(arena, sizeof flags / sizeof *flags);
    size_t size = 0;
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        if (flags[i].holds) {
            letters[size++] = flags[i].letter[0];
        }
    }
    *word++ = (struct text){letters, size};
    *word++ =
        keys_channel_prefix(config, server->redis, batch->slot, room(arena, OWN_KEY_SIZE_MAX));
    *word++ = text_of(config->identity);
    *word++ = number_word(arena, milliseconds(config->ttl));
    return word;
}

static uint64_t counter_seen(const struct batch *batch)
{
    unsigned slot = server_trust_slot(batch->primary->server, batch->slot);
    return trust_counter_seen(&batch->primary->trust, slot, batch->sent_at);
}

/* What the script checks before it does anything. */
static struct text *put_expectations(struct text *word, const struct batch *batch,
                                     struct text record, struct arena *arena)
{
    const struct trust *trust = &batch->primary->trust;
    bool checks = record.size > 0;
    *word++ = checks ? number_word(arena, batch->epoch) : text_of("");
    *word++ = number_word(arena, checks ? counter_seen(batch) : 0);
    *word++ = checks && batch->may_grant
                  ? number_word(arena, (uint64_t)(trust_expected_clock(trust, batch->sent_at) /
                                                  MICROSECOND))
                  : text_of("");
    *word++ = redis_topology(batch->primary->server->redis) == REDIS_CLUSTER ? record : text_of("");
    return word;
}

static bool is_bare_short_form(struct text words)
{
    return words.size == 1 &&
           strchr(SCRIPT_PLAIN_ACQUIRE SCRIPT_PLAIN_TRY SCRIPT_PLAIN_RELEASE, words.data[0]);
}

/* The operations' words and ids, in the runs that lua/locks/main.lua describes. */
static struct text *put_runs(struct text *word, const struct batch *batch, struct arena *arena)
{
    struct text *run = NULL; /* its letter, its size, and then its ids */
    char *digits = NULL;
    LIST_EACH (link, &batch->ops) {
        const struct store_op *op = CONTAINER_OF(link, struct store_op, link);
        struct text words = op_words(batch, op, room(arena, WORDS_SIZE_MAX + op->note.size));
        if (!run || !text_equal(words, run[0])) {
            run = is_bare_short_form(words) ? word : NULL;
            digits = run ? room(arena, 20) : NULL;
            *word = words;
            word += run ? 2 : 1;
        }
        *word++ = keys_id(op->id, room(arena, ID_SIZE_MAX));
        if (run) {
            run[1] = (struct text){
                digits, (size_t)(keys_put_number(digits, (uint64_t)(word - run - 2)) - digits)};
        }
    }
    return word;
}

static struct text *put_keys(struct text *key, const struct batch *batch, bool with_counter,
                             struct arena *arena)
{
    const struct server *server = batch->primary->server;
    size_t prefix_size = strlen(server->config.prefix);
    LIST_EACH (link, &batch->ops) {
        const struct store_op *op = CONTAINER_OF(link, struct store_op, link);
        *key++ = keys_lock(&server->config, op->name, room(arena, prefix_size + op->name.size));
    }
    if (with_counter) {
        *key++ =
            keys_state(&server->config, server->redis, batch->slot, room(arena, OWN_KEY_SIZE_MAX));
    }
    return key;
}

/* As lua/locks/main.lua describes it. */
static struct text *put_further_slot(struct text *word, const struct batch *batch,
                                     struct arena *arena)
{
    *word++ = number_word(arena, batch->size);
    *word++ = number_word(arena, counter_seen(batch));
    return put_runs(put_keys(word, batch, true, arena), batch, arena);
}

void request_send(struct batch *batch, redis_reply_fn *answered)
{
    struct primary *primary = batch->primary;
    const struct store_op *first = CONTAINER_OF(batch->ops.next, struct store_op, link);
    bool with_counter = !first->alone || request_needs_counter(first);
    struct arena arena;
    arena_init(&arena, SIZE_MAX);

    struct text words[COMMON_WORDS + WORDS_PER_OPERATION_MAX * BATCH_SIZE_MAX];
    words[0] = text_of(primary->has_lock_script ? "EVALSHA" : "EVAL");
    words[1] = text_of(primary->has_lock_script ? locks_script_sha1 : locks_script);
    /* A record in the batch's own slot may have moved ahead of the lock, as the counter may. */
    bool spreads = server_spreads_slots(primary->server);
    bool with_record = !batch->is_asked && (with_counter || spreads);
    struct text record = with_record ? record_key(primary->server, primary->trust.place,
                                                  room(&arena, OWN_KEY_SIZE_MAX))
                                     : text_of("");
    bool declares_record = with_record && !spreads && primary->trust.config->is_cluster;
    words[2] = number_word(&arena, batch->size + with_counter + declares_record);
    struct text *word = put_keys(words + 3, batch, with_counter, &arena);
    if (declares_record) {
        *word++ = record;
    }
    word = put_expectations(put_settings(word, batch, &arena), batch, record, &arena);
    *word++ = number_word(&arena, batch->size);
    word = put_runs(word, batch, &arena);
    for (const struct batch *further = batch->further; further; further = further->further) {
        word = put_further_slot(word, further, &arena);
    }

    if (batch->is_asked) {
        redis_send(primary->node, 1, &(struct text){"ASKING", 6}, NULL, NULL);
    }
    redis_send(primary->node, (size_t)(word - words), words, answered, batch);
    primary->has_lock_script = true;
    arena_reset(&arena);
}

#include "sidecar/store/answer.h"

#include <stdio.h>
#include <stdlib.h>

#include "sidecar/redis/reply.h"
#include "sidecar/store/keys.h"

/* Redis 6.2 wraps an error of a command in a script, so the code may be anywhere in the text. */
static const struct {
    const char *code, *meaning;
} errors[] = {
    {"OOM ", "Redis is out of memory; free some, or raise maxmemory"},
    {"BUSY ", "Redis is stuck in somebody's script; wait for it, or end it with SCRIPT KILL"},
    {"LOADING ", "Redis is loading its data; wait for it"},
    {"READONLY ",
     "Redis is a replica; the sidecar is looking for the primary, so --redis must lead to it"},
    {"MISCONF ", "Redis refuses writes because it cannot save; see its log and its disk"},
    {"NOREPLICAS ",
     "Redis refuses writes without its replicas; see them, or min-replicas-to-write"},
    {"CLUSTERDOWN ", "the Redis Cluster is down; see CLUSTER INFO"},
    {"TRYAGAIN ", "the lock's slot is moving between servers; try again"},
    {"non local key", "Redis wants the keys of a script in one slot; use --prefix '{sidelock}:'"},
    {"UNCHECKED ", "Redis's record keeps changing; if a proxy spreads keys over several servers, "
                   "keep them together with --prefix '{sidelock}:'"},
    {"CROSSSLOT ", "Redis wants the keys of a script in one slot; use --prefix '{sidelock}:'"},
    {"NOAUTH ", "Redis wants a password; give it in --redis or --redis-password-file"},
};

bool answer_is_denial(const char *error)
{
    return strstr(error, "NOPERM") || strcasestr(error, "unknown command") ||
           strcasestr(error, "unsupported command") || strcasestr(error, "unknown redis command") ||
           strstr(error, "user executing the script") || strstr(error, "ACL failure");
}

const char *answer_explain_error(const char *error, char out[REDIS_MESSAGE_SIZE])
{
    const char *meaning = "Redis answered with an error; see `sidelock doctor`";
    if (answer_is_denial(error)) {
        meaning =
            "Redis does not permit a command or key that locks need; allow it in the ACL or the "
            "server's configuration (`sidelock doctor` lists what is missing)";
    }
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        meaning = strstr(error, errors[i].code) ? errors[i].meaning : meaning;
    }
    /* An unknown command is echoed with its arguments, which are our whole script. */
    const char *echo = strstr(error, ", with args beginning");
    int size = (int)clock_min(echo ? echo - error : (nanos)strlen(error), 240);
    snprintf(out, REDIS_MESSAGE_SIZE, "%s (%.*s)", meaning, size, error);
    return out;
}

bool answer_shows_unrun(const char *error)
{
    static const char *const codes[] = {
        "BUSY ", "LOADING ",  "NOAUTH ",      "NOSCRIPT ",  "MOVED ",
        "ASK ",  "TRYAGAIN ", "CLUSTERDOWN ", "UNCHECKED ", "ERR unknown command"};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        if (text_starts_with(text_of(error), text_of(codes[i]))) {
            return true;
        }
    }
    return false;
}

static int64_t number_at(const redisReply *array, size_t index)
{
    return clock_max(reply_number(reply_at(array, index)), 0);
}

static nanos duration_at(const redisReply *array, size_t index)
{
    int64_t count = reply_number(reply_at(array, index));
    return count < 0 ? -1 : clock_min(count, NEVER / 2 / MILLISECOND) * MILLISECOND;
}

static struct text text_at(const redisReply *array, size_t index)
{
    return reply_text(reply_at(array, index));
}

static bool is(struct text text, const char *word)
{
    return text_equal(text, text_of(word));
}

static uint32_t capacity_at(const redisReply *array, size_t index)
{
    struct text word = text_at(array, index);
    return is(word, "s") ? CAPACITY_SHARED : (uint32_t)strtoul(word.data, NULL, 10);
}

static struct text cut_to(struct text text, size_t size)
{
    return (struct text){text.data, text.size < size ? text.size : size};
}

static struct store_holder read_holder(const redisReply *row)
{
    struct store_holder holder = {
        .identity = text_at(row, 0),
        .value = text_of(""),
        .token = (uint64_t)number_at(row, 1),
        .count = (uint32_t)number_at(row, 2),
        .age = duration_at(row, 3),
        .remaining = duration_at(row, 4),
        .succeeded_ago = duration_at(row, 8),
        .revoked = is(text_at(row, 5), "revoked"),
        .gone = is(text_at(row, 5), "gone"),
    };
    holder.done = holder.gone && holder.succeeded_ago >= 0 && holder.remaining >= 0 &&
                  keys_read_id(text_at(row, 7), &holder.id);
    struct text note = text_at(row, 6);
    size_t client_size = strnlen(note.data, note.size);
    holder.client = cut_to((struct text){note.data, client_size}, LABEL_SIZE_MAX);
    /* Followers must not be sent to the address of a leader that has gone. */
    if (client_size < note.size && !holder.gone) {
        holder.value =
            cut_to((struct text){note.data + client_size + 1, note.size - client_size - 1},
                   VALUE_SIZE_MAX);
    }
    return holder;
}

static void read_view(struct answer *answer, const redisReply *reply)
{
    struct store_view *view = &answer->view;
    *view = (struct store_view){
        .capacity = capacity_at(reply, 1),
        .foreign = number_at(reply, 2) != 0,
        .may_have_blockages = number_at(reply, 6) != 0,
        .holder_count = (uint32_t)number_at(reply, 3),
        .holders = answer->holders,
        .waiting = answer->waiting,
    };
    const redisReply *holders = reply_at(reply, 4);
    for (size_t i = 0; i < reply_count(holders) && i < STORE_SHOWN_MAX; i++) {
        answer->holders[view->holders_shown++] = read_holder(reply_at(holders, i));
    }
    const redisReply *waiting = reply_at(reply, 5);
    for (size_t i = 0; i < reply_count(waiting) && i < STORE_SHOWN_MAX; i++) {
        answer->waiting[view->waiting_shown++] = text_at(waiting, i);
    }
    answer->result.view = view;
}

static enum store_outcome read_refusal(struct answer *answer, const redisReply *reply)
{
    struct text word = text_at(reply, 0);
    if (is(word, "failed")) {
        answer->error = text_at(reply, 1).data;
        answer->result.message = answer_explain_error(answer->error, answer->message);
        return STORE_FAILED;
    }
    if (is(word, "settling")) {
        answer->result.message = "Redis is settling, and the sidecars would write this closed lock "
                                 "back; revoke it again when `sidelock status` says ready";
        return STORE_FAILED;
    }
    if (is(word, "alien")) {
        answer->result.message =
            "the Redis key of this name holds data that is not a lock, and was left "
            "as it is; use another name or --prefix";
    } else if (is(word, "foreign")) {
        answer->result.message =
            "the lock is held by Redisson, whose holders cannot be told to stop; "
            "unlock it there";
    } else {
        answer->result.message = "Redis gave an answer that is not the lock script's";
        return STORE_FAILED;
    }
    return STORE_INVALID;
}

static enum store_outcome read_outcome(struct answer *answer, const struct store_op *op,
                                       const redisReply *reply)
{
    struct store_result *result = &answer->result;
    struct text word = text_at(reply, 0);
    bool acquires = op->verb == STORE_ACQUIRE;
    bool holds = op->verb == STORE_RENEW || op->verb == STORE_RELEASE;
    if (reply->type == REDIS_REPLY_INTEGER && (acquires ? reply->integer > 0 : holds)) {
        result->token = (uint64_t)reply->integer;
        return op->verb == STORE_RELEASE ? STORE_DONE : STORE_GRANTED;
    }
    if (acquires && is(word, "granted") && number_at(reply, 1) > 0) {
        result->token = (uint64_t)number_at(reply, 1);
        result->range = (uint32_t)number_at(reply, 2);
        result->count = (uint32_t)number_at(reply, 3);
        return STORE_GRANTED;
    }
    if (acquires && is(word, "busy")) {
        result->retry_after = clock_max(duration_at(reply, 1), MILLISECOND);
        result->remaining = clock_max(duration_at(reply, 2), 0);
        result->holder = text_at(reply, 3);
        result->held_ago = duration_at(reply, 4) < 0 ? NEVER : duration_at(reply, 4);
        result->held_as = capacity_at(reply, 5);
        result->could_join = number_at(reply, 6);
        if (reply_count(reply) > 7) {
            read_view(answer, reply_at(reply, 7));
        }
        return STORE_BUSY;
    }
    if (holds && (is(word, "gone") || is(word, "revoked"))) {
        return is(word, "gone") ? STORE_GONE : STORE_REVOKED;
    }
    if (op->verb == STORE_RELEASE && is(word, "yielded")) {
        result->retry_after = STORE_FOREIGN_TURN;
        return STORE_DONE;
    }
    if (op->verb == STORE_INSPECT && is(word, "view")) {
        read_view(answer, reply);
        return STORE_DONE;
    }
    if (op->verb == STORE_REVOKE && is(word, "counted")) {
        result->count = (uint32_t)number_at(reply, 1);
        return STORE_DONE;
    }
    if ((op->verb == STORE_BLOCKED || op->verb == STORE_BLOCKAGES) && is(word, "blockages")) {
        result->blockages = text_at(reply, 1);
        return STORE_DONE;
    }
    return read_refusal(answer, reply);
}

void answer_read(struct answer *answer, const struct store_op *op, const redisReply *reply)
{
    answer->result = (struct store_result){.holder = text_of("")};
    answer->error = NULL;
    answer->result.outcome = read_outcome(answer, op, reply);
}

/* The lock that people write for themselves: SET NX, polled, and a compare-and-delete script. It
 * has no renewal, re-entry, token or queue, so it does the least work that a Redis lock can. */
#include <stdio.h>
#include <unistd.h>

#include "fatal.h"
#include "library.h"
#include "plain_redis.h"

static const char release_script[] =
    "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0";

struct pod {
    const char *address;
    char release_sha[41];
};

struct holder {
    const struct pod *pod;
    redisContext *redis;
    char value[40];
    unsigned seed, attempts;
    enum {
        LOCKING,
        UNLOCKING,
        FINISHED
    } in_flight;
};

static void *open_pod(const char *address)
{
    struct pod *pod = allocate(1, sizeof *pod);
    redisContext *redis = plain_connect(address);
    redisAppendCommand(redis, "SCRIPT LOAD %s", release_script);
    redisReply *reply = plain_reply(redis);
    pod->address = address;
    snprintf(pod->release_sha, sizeof pod->release_sha, "%s", reply->str);
    freeReplyObject(reply);
    redisFree(redis);
    return pod;
}

static void open_holder(struct caller *caller, void *pod)
{
    struct holder *holder = caller->state = allocate(1, sizeof *holder);
    holder->pod = pod;
    holder->redis = plain_connect(holder->pod->address);
    holder->seed = arc4random();
}

static void close_holder(struct caller *caller)
{
    struct holder *holder = caller->state;
    redisFree(holder->redis);
    free(holder);
}

static void append_lock(redisContext *redis, struct caller *caller)
{
    struct holder *holder = caller->state;
    snprintf(holder->value, sizeof holder->value, "%x:%x", holder->seed, holder->attempts++);
    redisAppendCommand(redis, "SET %s %s NX PX 30000", caller->names[0], holder->value);
    holder->in_flight = LOCKING;
}

static void append_unlock(redisContext *redis, struct caller *caller)
{
    struct holder *holder = caller->state;
    redisAppendCommand(redis, "EVALSHA %s 1 %s %s", holder->pod->release_sha, caller->names[0],
                       holder->value);
    holder->in_flight = UNLOCKING;
}

static bool read_granted(redisContext *redis)
{
    redisReply *reply = plain_reply(redis);
    bool granted = reply->type == REDIS_REPLY_STATUS;
    freeReplyObject(reply);
    return granted;
}

static void read_released(redisContext *redis)
{
    redisReply *reply = plain_reply(redis);
    if (reply->integer != 1) {
        fatal("hiredis: the lock was lost");
    }
    freeReplyObject(reply);
}

static void lock(struct caller *caller)
{
    const struct job *job = caller->job;
    redisContext *redis = ((struct holder *)caller->state)->redis;
    for (append_lock(redis, caller); !read_granted(redis); append_lock(redis, caller)) {
        usleep(job->retry_min_us + arc4random_uniform(job->retry_max_us - job->retry_min_us + 1));
    }
}

static void unlock(struct caller *caller)
{
    redisContext *redis = ((struct holder *)caller->state)->redis;
    append_unlock(redis, caller);
    read_released(redis);
}

static void lock_all(struct caller *callers, int count)
{
    for (int i = 0; i < count; i++) {
        lock(&callers[i]);
    }
}

/* Reads a caller's reply and appends its next command. False once the caller has finished. */
static bool step(redisContext *redis, struct caller *caller)
{
    struct holder *holder = caller->state;
    if (holder->in_flight == LOCKING) {
        if (!read_granted(redis)) {
            fatal("hiredis: style=async needs own names");
        }
        tally_granted(&caller->tally);
        append_unlock(redis, caller);
    } else if (holder->in_flight == UNLOCKING) {
        read_released(redis);
        tally_released(&caller->tally);
        holder->in_flight = FINISHED;
        if (tally_ask(&caller->tally)) {
            append_lock(redis, caller);
        }
    }
    return holder->in_flight != FINISHED;
}

/* One pipeline for all callers. Replies come in the order of the callers, round after round. */
static void run_async(struct caller *callers, int count)
{
    redisContext *redis = ((struct holder *)callers->state)->redis;
    for (int i = 0; i < count; i++) {
        tally_ask(&callers[i].tally);
        append_lock(redis, &callers[i]);
    }
    for (bool active = true; active;) {
        active = false;
        for (int i = 0; i < count; i++) {
            active |= step(redis, &callers[i]);
        }
    }
}

const struct library library_hiredis = {
    .open_pod = open_pod,
    .close_pod = free,
    .open = open_holder,
    .close = close_holder,
    .lock = lock,
    .unlock = unlock,
    .lock_all = lock_all,
    .run_async = run_async,
};

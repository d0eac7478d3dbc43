#include "sidecar/redis/look.h"

#include <stdarg.h>

#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"

enum look_state {
    LOOK_VOTING,
    LOOK_VISITING,
    LOOK_ANSWERED,
};

struct look {
    struct list link; /* in its node's list, until the visit's connection is closed */
    struct redis_node *node;
    const struct look_rules *rules;
    enum look_state state;
    ev_idle start;
    struct link *visit;
    bool held_by_vote;
    redis_looked_fn *answered;
    void *argument;
    size_t count;
    struct text words[]; /* followed by their bytes */
};

static void answer(struct look *look, struct redis_look result)
{
    if (look->state != LOOK_ANSWERED) {
        look->state = LOOK_ANSWERED;
        look->answered(look->argument, &result);
    }
}

static void answer_why_not(struct look *look, enum redis_look_outcome outcome, char *why_not)
{
    text_repair_utf8(why_not, strlen(why_not));
    answer(look, (struct redis_look){.outcome = outcome, .why_not = why_not});
}

static void close_look(struct look *look)
{
    later_cancel(look->node->profile->loop, &look->start);
    link_free(&look->visit);
    list_remove(&look->link);
    look->node = NULL;
    if (!look->held_by_vote) {
        free(look);
    }
}

/* --- The visit --- */

/* Every visit ends here, also one that has been answered. */
static void on_visit_ended(void *context, const char *why)
{
    struct look *look = context;
    char why_not[REDIS_MESSAGE_SIZE];
    snprintf(why_not, sizeof why_not, "a new connection to Redis at %s failed: %s",
             look->node->address.text, why);
    answer_why_not(look, REDIS_LOOK_FAILED, why_not);
    close_look(look);
}

/* The error may be another server's, so it says nothing about the node's own link. */
static void take_refusal(struct look *look, const redisReply *reply)
{
    if (look->rules->refused) {
        look->rules->refused(look->node, reply);
    }
    link_fail(look->visit, "it answered \"%s\"; %s", reply->str,
              strstr(reply->str, "READONLY") ? "the address must lead to the primary alone"
                                             : "run `sidelock doctor` if this goes on");
}

static void on_reply(void *argument, const redisReply *reply)
{
    struct look *look = argument;
    if (reply_error(reply)) {
        take_refusal(look, reply);
    } else if (reply) {
        link_fail(look->visit, "%s", "");
        answer(look, (struct redis_look){.outcome = REDIS_LOOK_ARRIVED, .reply = reply});
    }
}

void look_elect(struct look *look)
{
    MUST(look->state == LOOK_VOTING);
    look->state = LOOK_VISITING;
    look->visit = link_open(look->node->profile, &look->node->endpoint,
                            (struct link_events){.broken = on_visit_ended, .context = look});
    link_send(look->visit, look->count, look->words, on_reply, look);
}

/* --- The vote --- */

struct redis_node *look_node(const struct look *look)
{
    bool undecided = look->state == LOOK_VOTING && look->node->state == REDIS_NODE_READY;
    return undecided ? look->node : NULL;
}

void look_fail(struct look *look, enum redis_look_outcome outcome, const char *format, ...)
{
    MUST(look->state == LOOK_VOTING);
    char why_not[REDIS_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why_not, sizeof why_not, format, arguments);
    va_end(arguments);
    answer_why_not(look, outcome, why_not);
    close_look(look);
}

void look_release(struct look *look)
{
    look->held_by_vote = false;
    if (!look->node) {
        free(look);
    }
}

static void on_start(struct ev_loop *loop, ev_idle *start, int events)
{
    (void)loop, (void)events;
    struct look *look = start->data;
    look->held_by_vote = look->rules->vote != NULL;
    if (look->held_by_vote) {
        look->rules->vote(look);
    } else {
        look_elect(look);
    }
}

/* --- Starting and abandoning --- */

void look_begin(struct redis_node *node, const struct look_rules *rules, size_t count,
                const struct text *words, redis_looked_fn *answered, void *argument)
{
    MUST(node->state == REDIS_NODE_READY);
    size_t size = sizeof(struct look) + count * sizeof *words;
    for (size_t i = 0; i < count; i++) {
        size += words[i].size;
    }
    struct look *look = must_allocate(malloc(size));
    *look = (struct look){
        .node = node, .rules = rules, .answered = answered, .argument = argument, .count = count};
    char *bytes = (char *)&look->words[count];
    for (size_t i = 0; i < count; i++) {
        look->words[i] = (struct text){bytes, words[i].size};
        bytes = mempcpy(bytes, words[i].data, words[i].size);
    }
    list_append(&node->looks, &look->link);
    later_init(&look->start, on_start, look);
    later_schedule(node->profile->loop, &look->start);
}

void looks_abandon(struct redis_node *node)
{
    for (struct list *link; (link = list_pop(&node->looks));) {
        struct look *look = CONTAINER_OF(link, struct look, link);
        answer(look, (struct redis_look){.outcome = REDIS_LOOK_FAILED, .why_not = node->error});
        close_look(look);
    }
}

#include "sidecar/redis/confirmation.h"

#include <stdarg.h>

#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/cluster_vote.h"
#include "sidecar/redis/lookup.h"
#include "sidecar/redis/sentinel_poll.h"

struct confirmation {
    struct list link;
    struct redis_node *node;
    ev_idle start;
    struct lookup *lookup;
    bool voting; /* a vote refers to it */
    int replicas;
    redis_confirmed_fn *answered;
    void *argument;
};

static void answer(struct confirmation *confirmation, const char *why_not)
{
    struct confirmation ended = *confirmation;
    later_cancel(ended.node->redis->loop, &confirmation->start);
    lookup_free(confirmation->lookup);
    list_remove(&confirmation->link);
    confirmation->node = NULL;
    if (!confirmation->voting) {
        free(confirmation);
    }
    ended.answered(ended.argument, &(struct redis_confirmation){!why_not, ended.replicas, why_not});
}

void confirmation_deny(struct confirmation *confirmation, const char *format, ...)
{
    if (!confirmation->node) {
        return;
    }
    char why_not[REDIS_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why_not, sizeof why_not, format, arguments);
    va_end(arguments);
    text_repair_utf8(why_not, strlen(why_not));
    answer(confirmation, why_not);
}

static void on_resolved(void *argument, const struct lookup_result *result)
{
    struct confirmation *confirmation = argument;
    struct redis_node *node = confirmation->node;
    bool still_there = false;
    for (size_t i = 0; i < result->count; i++) {
        still_there |= socket_address_equal(&result->addresses[i], link_peer(node->link));
    }
    if (still_there) {
        answer(confirmation, NULL);
    } else if (result->error) {
        confirmation_deny(confirmation, "cannot resolve %s (%s); check DNS", node->endpoint.host,
                          result->error);
    } else {
        node_drop(node, "its name now leads to another server");
        confirmation_deny(confirmation, "%s now leads to another server", node->endpoint.host);
    }
}

static void check_name(struct confirmation *confirmation)
{
    struct redis_node *node = confirmation->node;
    confirmation->lookup =
        lookup_start(node->redis->loop, &node->endpoint, node->redis->server_profile.timeout,
                     on_resolved, confirmation);
}

void confirmation_grant(struct confirmation *confirmation, int replicas)
{
    if (!confirmation->node || confirmation->lookup) {
        return;
    }
    confirmation->replicas = replicas;
    if (confirmation->node->redis->sentinels) {
        /* They vote for a name, which may have passed to another server since we connected. */
        check_name(confirmation);
    } else {
        answer(confirmation, NULL);
    }
}

static void on_start(struct ev_loop *loop, ev_idle *start, int events)
{
    (void)loop, (void)events;
    struct confirmation *confirmation = start->data;
    struct redis *redis = confirmation->node->redis;
    confirmation->voting = redis->sentinels || redis->cluster;
    if (redis->sentinels) {
        sentinel_poll_confirm(confirmation);
    } else if (redis->cluster) {
        cluster_vote_start(confirmation);
    } else {
        check_name(confirmation);
    }
}

void redis_confirm_primary(struct redis_node *node, redis_confirmed_fn *answered, void *argument)
{
    MUST(node->state == REDIS_NODE_READY);
    struct confirmation *confirmation = must_allocate(malloc(sizeof *confirmation));
    *confirmation = (struct confirmation){
        .node = node, .replicas = -1, .answered = answered, .argument = argument};
    list_append(&node->confirmations, &confirmation->link);
    later_init(&confirmation->start, on_start, confirmation);
    later_schedule(node->redis->loop, &confirmation->start);
}

struct redis_node *confirmation_node(const struct confirmation *confirmation)
{
    struct redis_node *node = confirmation->node;
    return node && node->state == REDIS_NODE_READY ? node : NULL;
}

void confirmation_release(struct confirmation *confirmation)
{
    confirmation->voting = false;
    if (!confirmation->node) {
        free(confirmation);
    }
}

void confirmations_abandon(struct redis_node *node)
{
    for (struct list *link; (link = list_pop(&node->confirmations));) {
        answer(CONTAINER_OF(link, struct confirmation, link), node->error);
    }
}

#include "sidecar/redis/sentinel_poll.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/sentinel_group.h"
#include "sidecar/redis/timer.h"

/* How long a search that has an address, but no majority for it, waits for slower Sentinels. */
#define PATIENCE (300 * MILLISECOND)

/* One Sentinel's part in a poll. */
struct answer {
    struct poll *poll;
    struct sentinel *sentinel;
    bool complete;
    char error[REDIS_MESSAGE_SIZE]; /* why it does not count, or "" */
    bool name_unknown;

    struct run_id id;
    struct endpoint primary;
    struct run_id primary_id; /* unknown during a failover */
    long long epoch;
    bool doubts; /* it holds the primary to be down, or is replacing it */
};

struct poll {
    struct sentinel_group *group;
    struct redis_node *node;
    struct confirmation *confirmation; /* NULL for a search */
    bool decided;
    ev_timer patience;
    unsigned pending;
    unsigned reported_size; /* of the group: the most that any answer gave */
    int replicas;
    struct answer *answers[SENTINELS_MAX]; /* by place in the group; NULL if not asked */
    bool named[SENTINELS_MAX];             /* somebody listed it */
};

/* --- Counting --- */

static const struct answer *complete_answer(const struct poll *poll, size_t index)
{
    const struct answer *answer = poll->answers[index];
    return answer && answer->complete ? answer : NULL;
}

static unsigned group_size(const struct poll *poll)
{
    unsigned known = sentinel_group_size(poll->group);
    return known > poll->reported_size ? known : poll->reported_size;
}

static unsigned majority(const struct poll *poll)
{
    return group_size(poll) / 2 + 1;
}

/* One may know it by name and another by number. */
static bool agree(const struct answer *a, const struct answer *b)
{
    return endpoint_equal(&a->primary, &b->primary) || run_id_equal(&a->primary_id, &b->primary_id);
}

/* How many distinct Sentinels agree with `claim` and have no doubts; or for NULL, answered. */
static unsigned count_votes(const struct poll *poll, const struct answer *claim)
{
    const struct run_id *voters[SENTINELS_MAX];
    unsigned count = 0;
    for (size_t i = 0; i < poll->group->count; i++) {
        const struct answer *answer = complete_answer(poll, i);
        bool counts = answer && (!claim || (agree(answer, claim) && !answer->doubts));
        for (unsigned j = 0; counts && j < count; j++) {
            counts = !run_id_equal(voters[j], &answer->id);
        }
        if (counts) {
            voters[count++] = &answer->id;
        }
    }
    return count;
}

/* A majority decides. Failing that: not the replica just seen, the latest failover, most votes. */
static bool outranks(const struct poll *poll, const struct answer *a, const struct answer *b)
{
    const struct answer *both[] = {a, b};
    long long ranks[2][4];
    for (int i = 0; i < 2; i++) {
        unsigned votes = count_votes(poll, both[i]);
        ranks[i][0] = votes >= majority(poll);
        ranks[i][1] =
            !poll->node->found_replica || !endpoint_equal(&both[i]->primary, &poll->node->endpoint);
        ranks[i][2] = both[i]->epoch;
        ranks[i][3] = votes;
    }
    int first = 0;
    while (first < 3 && ranks[0][first] == ranks[1][first]) {
        first++;
    }
    return ranks[0][first] > ranks[1][first];
}

static const struct answer *best_answer(const struct poll *poll)
{
    const struct answer *best = NULL;
    for (size_t i = 0; i < poll->group->count; i++) {
        const struct answer *answer = complete_answer(poll, i);
        if (answer && (!best || outranks(poll, answer, best))) {
            best = answer;
        }
    }
    return best;
}

/* The failure that says most: a Sentinel that answered, before one that did not. Or NULL. */
static const struct answer *telling_failure(const struct poll *poll)
{
    const struct answer *found = NULL;
    for (size_t i = 0; i < poll->group->count; i++) {
        const struct answer *answer = poll->answers[i];
        if (answer && answer->error[0] && (!found || answer->name_unknown > found->name_unknown)) {
            found = answer;
        }
    }
    return found;
}

/* --- Deciding --- */

static void end_search(struct poll *poll)
{
    poll->decided = true;
    const struct answer *best = best_answer(poll);
    if (best) {
        node_connect(poll->node, &best->primary);
        return;
    }
    const struct answer *failure = telling_failure(poll);
    char error[REDIS_MESSAGE_SIZE];
    if (failure->name_unknown) {
        snprintf(
            error, sizeof error,
            "no Sentinel knows a primary named \"%s\"; use a name that `SENTINEL MASTERS` lists",
            poll->group->redis->url.group);
    } else {
        snprintf(error, sizeof error, "no Sentinel can be asked: %s", failure->error);
    }
    node_fail(poll->node, error);
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct poll *poll = timer->data;
    if (!poll->decided) {
        end_search(poll);
    }
}

static void judge_search(struct poll *poll)
{
    const struct answer *best = best_answer(poll);
    if (poll->pending == 0 || (best && count_votes(poll, best) >= majority(poll))) {
        end_search(poll);
    } else if (best && !ev_is_active(&poll->patience)) {
        timer_set(poll->group->redis->loop, &poll->patience, PATIENCE);
    }
}

static void judge_confirmation(struct poll *poll)
{
    struct redis_node *node = poll->node;
    struct answer ours = {.primary = node->endpoint};
    for (size_t i = 0; i < poll->group->count; i++) {
        const struct answer *answer = complete_answer(poll, i);
        if (answer && endpoint_equal(&answer->primary, &node->endpoint)) {
            ours.primary_id = answer->primary_id;
        }
    }
    unsigned votes = count_votes(poll, &ours);
    if (votes >= majority(poll)) {
        poll->decided = true;
        confirmation_grant(poll->confirmation, poll->replicas);
    } else if (votes + poll->pending < majority(poll)) {
        poll->decided = true;
        const struct answer *best = best_answer(poll);
        if (best && !agree(best, &ours)) {
            node_drop(node, "the Sentinels name another primary");
        }
        const struct answer *failure = telling_failure(poll);
        confirmation_deny(poll->confirmation,
                          "no majority of the %u Sentinels names %s as a working primary%s%s",
                          group_size(poll), node->address.text, failure ? ": " : "",
                          failure ? failure->error : "");
    }
}

/* After SENTINEL RESET nobody lists a Sentinel that was taken away. Only a majority may say so. */
static void forget_the_dismissed(struct poll *poll)
{
    if (count_votes(poll, NULL) < majority(poll)) {
        return;
    }
    for (size_t i = 0; i < poll->group->count; i++) {
        if (poll->answers[i] && !poll->answers[i]->complete && !poll->named[i]) {
            sentinel_forget(poll->group->all[i]);
        }
    }
}

static void free_poll(struct poll *poll)
{
    ev_timer_stop(poll->group->redis->loop, &poll->patience);
    if (poll->confirmation) {
        confirmation_release(poll->confirmation);
    }
    for (size_t i = 0; i < poll->group->count; i++) {
        free(poll->answers[i]);
    }
    free(poll);
}

/* --- Asking --- */

static void ask_the_unasked(struct poll *poll);

/* Whether the answer is still good after this reply. */
static bool accept_reply(struct answer *answer, const redisReply *reply)
{
    struct endpoint_text address = endpoint_format(&answer->sentinel->endpoint);
    if (answer->error[0]) {
        return false;
    }
    if (!reply) {
        snprintf(answer->error, sizeof answer->error, "Sentinel at %s: %s", address.text,
                 answer->sentinel->error);
    } else if (reply_error(reply)) {
        snprintf(
            answer->error, sizeof answer->error,
            "Sentinel at %s: it refused a question (%s); it must be a Sentinel of 6.2 or later "
            "that allows SENTINEL GET-MASTER-ADDR-BY-NAME, MASTER, MYID and SENTINELS",
            address.text, reply->str);
    } else if (reply->type == REDIS_REPLY_NIL) {
        answer->name_unknown = true;
        snprintf(answer->error, sizeof answer->error,
                 "Sentinel at %s: it does not know the primary's name", address.text);
    }
    return !answer->error[0];
}

static struct endpoint endpoint_in(const redisReply *host, const redisReply *port)
{
    struct endpoint endpoint = {0};
    endpoint_set(&endpoint, reply_text(host), reply_number(port));
    return endpoint;
}

static void on_address(void *argument, const redisReply *reply)
{
    struct answer *answer = argument;
    if (accept_reply(answer, reply)) {
        answer->primary = endpoint_in(reply_at(reply, 0), reply_at(reply, 1));
    }
}

static void on_id(void *argument, const redisReply *reply)
{
    struct answer *answer = argument;
    if (!accept_reply(answer, reply)) {
        return;
    }
    answer->id = run_id_of(reply);
    if (answer->id.text[0] && answer->primary.host[0]) {
        sentinel_identify(answer->sentinel, &answer->id);
    } else {
        link_fail(answer->sentinel->link, "it gave no usable address or id");
    }
}

static void on_details(void *argument, const redisReply *reply)
{
    struct answer *answer = argument;
    struct poll *poll = answer->poll;
    if (!accept_reply(answer, reply)) {
        return;
    }
    long long size = reply_number(reply_field(reply, "num-other-sentinels")) + 1;
    long long replicas = reply_number(reply_field(reply, "num-slaves"));
    poll->reported_size = size > poll->reported_size ? (unsigned)size : poll->reported_size;
    poll->replicas = replicas > poll->replicas ? (int)replicas : poll->replicas;
    answer->epoch = reply_number(reply_field(reply, "config-epoch"));

    /* Late in a failover its leader names the new primary, but still describes the old one. */
    struct endpoint described = endpoint_in(reply_field(reply, "ip"), reply_field(reply, "port"));
    struct text flags = reply_text(reply_field(reply, "flags"));
    bool replacing = reply_has_flag(flags, "failover_in_progress");
    if (endpoint_equal(&described, &answer->primary)) {
        answer->primary_id = run_id_of(reply_field(reply, "runid"));
        answer->doubts = replacing || reply_has_flag(flags, "s_down");
    } else {
        answer->doubts = !replacing;
    }
}

static void learn_peers(struct poll *poll, const redisReply *peers)
{
    struct sentinel_group *group = poll->group;
    for (size_t i = 0; i < reply_count(peers); i++) {
        const redisReply *peer = reply_at(peers, i);
        struct run_id id = run_id_of(reply_field(peer, "runid"));
        struct endpoint endpoint = endpoint_in(reply_field(peer, "ip"), reply_field(peer, "port"));
        sentinel_group_learn(group, &id, &endpoint);
        for (size_t j = 0; j < group->count; j++) {
            poll->named[j] |= run_id_equal(&group->all[j]->id, &id);
        }
    }
}

/* The last of an answer's replies. */
static void on_peers(void *argument, const redisReply *reply)
{
    struct answer *answer = argument;
    struct poll *poll = answer->poll;
    poll->pending--;
    answer->complete = accept_reply(answer, reply);
    if (answer->complete) {
        learn_peers(poll, reply);
    }
    poll->decided |= poll->group->redis->closing ||
                     (poll->confirmation && !confirmation_node(poll->confirmation));
    if (!poll->decided) {
        ask_the_unasked(poll);
        (poll->confirmation ? judge_confirmation : judge_search)(poll);
    }
    if (poll->pending == 0) {
        forget_the_dismissed(poll);
        free_poll(poll);
    }
}

static void ask_the_unasked(struct poll *poll)
{
    const char *name = poll->group->redis->url.group;
    for (size_t i = 0; i < poll->group->count; i++) {
        if (poll->answers[i]) {
            continue;
        }
        struct answer *answer = must_allocate(malloc(sizeof *answer));
        *answer = (struct answer){.poll = poll, .sentinel = poll->group->all[i]};
        poll->answers[i] = answer;
        struct link *link = sentinel_link(answer->sentinel);
        if (link) {
            poll->pending++;
            LINK_ASK(link, on_address, answer, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", name);
            LINK_ASK(link, on_id, answer, "SENTINEL", "MYID");
            LINK_ASK(link, on_details, answer, "SENTINEL", "MASTER", name);
            LINK_ASK(link, on_peers, answer, "SENTINEL", "SENTINELS", name);
        }
    }
}

static void start(struct redis_node *node, struct confirmation *confirmation)
{
    struct poll *poll = must_allocate(calloc(1, sizeof *poll));
    poll->group = node->redis->sentinels;
    poll->node = node;
    poll->confirmation = confirmation;
    timer_init(&poll->patience, on_patience_over, poll);
    ask_the_unasked(poll);
}

void sentinel_poll_find(struct redis_node *node)
{
    start(node, NULL);
}

void sentinel_poll_confirm(struct confirmation *confirmation)
{
    start(confirmation_node(confirmation), confirmation);
}

#include "sidecar/redis/sentinel_query.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/sentinel_group.h"
#include "sidecar/redis/timer.h"

/* How long a search that has an address, but no majority for it, waits for slower Sentinels. */
#define PATIENCE (150 * MILLISECOND)

/* One Sentinel's part in a query. */
struct answer {
    struct query *query;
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

struct query {
    struct sentinel_group *group;
    struct redis_node *node;
    struct look *look; /* NULL for a search */
    bool decided;
    ev_timer patience;
    unsigned pending;
    unsigned reported_size;                /* of the group: the most that any answer gave */
    struct answer *answers[SENTINELS_MAX]; /* by place in the group; NULL if not asked */
    bool named[SENTINELS_MAX];             /* somebody listed it */
};

/* --- Counting --- */

static const struct answer *complete_answer(const struct query *query, size_t index)
{
    const struct answer *answer = query->answers[index];
    return answer && answer->complete ? answer : NULL;
}

static unsigned group_size(const struct query *query)
{
    unsigned known = sentinel_group_size(query->group);
    return known > query->reported_size ? known : query->reported_size;
}

static unsigned majority(const struct query *query)
{
    return group_size(query) / 2 + 1;
}

/* One may know it by name and another by number. */
static bool agree(const struct answer *a, const struct answer *b)
{
    return endpoint_equal(&a->primary, &b->primary) || run_id_equal(&a->primary_id, &b->primary_id);
}

/* How many distinct Sentinels agree with `claim` and have no doubts; or for NULL, answered. */
static unsigned count_votes(const struct query *query, const struct answer *claim)
{
    const struct run_id *voters[SENTINELS_MAX];
    unsigned count = 0;
    for (size_t i = 0; i < query->group->count; i++) {
        const struct answer *answer = complete_answer(query, i);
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
static bool outranks(const struct query *query, const struct answer *a, const struct answer *b)
{
    const struct answer *both[] = {a, b};
    long long ranks[2][4];
    for (int i = 0; i < 2; i++) {
        unsigned votes = count_votes(query, both[i]);
        ranks[i][0] = votes >= majority(query);
        ranks[i][1] = !query->node->found_replica ||
                      !endpoint_equal(&both[i]->primary, &query->node->endpoint);
        ranks[i][2] = both[i]->epoch;
        ranks[i][3] = votes;
    }
    int first = 0;
    while (first < 3 && ranks[0][first] == ranks[1][first]) {
        first++;
    }
    return ranks[0][first] > ranks[1][first];
}

static const struct answer *best_answer(const struct query *query)
{
    const struct answer *best = NULL;
    for (size_t i = 0; i < query->group->count; i++) {
        const struct answer *answer = complete_answer(query, i);
        if (answer && (!best || outranks(query, answer, best))) {
            best = answer;
        }
    }
    return best;
}

/* The failure that says most: a Sentinel that answered, before one that did not. Or NULL. */
static const struct answer *telling_failure(const struct query *query)
{
    const struct answer *found = NULL;
    for (size_t i = 0; i < query->group->count; i++) {
        const struct answer *answer = query->answers[i];
        if (answer && answer->error[0] && (!found || answer->name_unknown > found->name_unknown)) {
            found = answer;
        }
    }
    return found;
}

/* --- Deciding --- */

static void end_search(struct query *query)
{
    query->decided = true;
    const struct answer *best = best_answer(query);
    if (best) {
        node_found(query->node, &best->primary, best->epoch);
        return;
    }
    const struct answer *failure = telling_failure(query);
    char error[REDIS_MESSAGE_SIZE];
    if (failure->name_unknown) {
        snprintf(
            error, sizeof error,
            "no Sentinel knows a primary named \"%s\"; use a name that `SENTINEL MASTERS` lists",
            query->group->redis->url.group);
    } else {
        snprintf(error, sizeof error, "no Sentinel can be asked: %s", failure->error);
    }
    node_not_found(query->node, error);
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct query *query = timer->data;
    if (!query->decided) {
        end_search(query);
    }
}

static void judge_search(struct query *query)
{
    const struct answer *best = best_answer(query);
    if (query->pending == 0 || (best && count_votes(query, best) >= majority(query))) {
        end_search(query);
    } else if (best && !ev_is_active(&query->patience)) {
        timer_set(query->group->redis->loop, &query->patience, PATIENCE);
    }
}

/* A minority that has not heard of the node's promotion yet names only its predecessor. */
static bool names_successor(const struct query *query, const struct answer *answer)
{
    return answer->epoch >= query->node->named_in_epoch ||
           count_votes(query, answer) >= majority(query);
}

static void judge_vote(struct query *query)
{
    struct redis_node *node = query->node;
    struct answer ours = {.primary = node->endpoint};
    for (size_t i = 0; i < query->group->count; i++) {
        const struct answer *answer = complete_answer(query, i);
        if (answer && endpoint_equal(&answer->primary, &node->endpoint)) {
            ours.primary_id = answer->primary_id;
        }
    }
    unsigned votes = count_votes(query, &ours);
    if (votes >= majority(query)) {
        query->decided = true;
        look_elect(query->look);
    } else if (votes + query->pending < majority(query)) {
        query->decided = true;
        const struct answer *best = best_answer(query);
        if (best && !agree(best, &ours) && names_successor(query, best)) {
            look_fail(query->look, REDIS_LOOK_REPLACED,
                      "the Sentinels name %s as the primary, and no longer %s",
                      endpoint_format(&best->primary).text, node->address.text);
            return;
        }
        const struct answer *failure = telling_failure(query);
        look_fail(query->look, REDIS_LOOK_FAILED,
                  "no majority of the %u Sentinels names %s as a working primary%s%s",
                  group_size(query), node->address.text, failure ? ": " : "",
                  failure ? failure->error : "");
    }
}

/* After SENTINEL RESET nobody lists a Sentinel that was taken away. Only a majority may say so. */
static void forget_the_dismissed(struct query *query)
{
    if (count_votes(query, NULL) < majority(query)) {
        return;
    }
    for (size_t i = 0; i < query->group->count; i++) {
        if (query->answers[i] && !query->answers[i]->complete && !query->named[i]) {
            sentinel_forget(query->group->all[i]);
        }
    }
}

static void free_query(struct query *query)
{
    ev_timer_stop(query->group->redis->loop, &query->patience);
    if (query->look) {
        look_release(query->look);
    }
    for (size_t i = 0; i < query->group->count; i++) {
        free(query->answers[i]);
    }
    free(query);
}

/* --- Asking --- */

static void ask_the_unasked(struct query *query);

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
    struct query *query = answer->query;
    if (!accept_reply(answer, reply)) {
        return;
    }
    long long size = reply_number(reply_field(reply, "num-other-sentinels")) + 1;
    query->reported_size = size > query->reported_size ? (unsigned)size : query->reported_size;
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

static void learn_peers(struct query *query, const redisReply *peers)
{
    struct sentinel_group *group = query->group;
    for (size_t i = 0; i < reply_count(peers); i++) {
        const redisReply *peer = reply_at(peers, i);
        struct run_id id = run_id_of(reply_field(peer, "runid"));
        struct endpoint endpoint = endpoint_in(reply_field(peer, "ip"), reply_field(peer, "port"));
        sentinel_group_learn(group, &id, &endpoint);
        for (size_t j = 0; j < group->count; j++) {
            query->named[j] |= run_id_equal(&group->all[j]->id, &id);
        }
    }
}

/* The last of an answer's replies. */
static void on_peers(void *argument, const redisReply *reply)
{
    struct answer *answer = argument;
    struct query *query = answer->query;
    query->pending--;
    answer->complete = accept_reply(answer, reply);
    if (answer->complete) {
        learn_peers(query, reply);
    }
    query->decided |= query->group->redis->closing || (query->look && !look_node(query->look));
    if (!query->decided) {
        ask_the_unasked(query);
        (query->look ? judge_vote : judge_search)(query);
    }
    if (query->pending == 0) {
        forget_the_dismissed(query);
        free_query(query);
    }
}

static void ask_the_unasked(struct query *query)
{
    const char *name = query->group->redis->url.group;
    for (size_t i = 0; i < query->group->count; i++) {
        if (query->answers[i]) {
            continue;
        }
        struct answer *answer = must_allocate(malloc(sizeof *answer));
        *answer = (struct answer){.query = query, .sentinel = query->group->all[i]};
        query->answers[i] = answer;
        struct link *link = sentinel_link(answer->sentinel);
        if (link) {
            query->pending++;
            LINK_ASK(link, on_address, answer, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", name);
            LINK_ASK(link, on_id, answer, "SENTINEL", "MYID");
            LINK_ASK(link, on_details, answer, "SENTINEL", "MASTER", name);
            LINK_ASK(link, on_peers, answer, "SENTINEL", "SENTINELS", name);
        }
    }
}

static void start(struct redis_node *node, struct look *look)
{
    struct query *query = must_allocate(calloc(1, sizeof *query));
    query->group = node->redis->sentinels;
    query->node = node;
    query->look = look;
    timer_init(&query->patience, on_patience_over, query);
    ask_the_unasked(query);
}

void sentinel_query_find(struct redis_node *node)
{
    start(node, NULL);
}

static void start_vote(struct look *look)
{
    start(look_node(look), look);
}

const struct look_rules sentinel_look_rules = {.vote = start_vote};

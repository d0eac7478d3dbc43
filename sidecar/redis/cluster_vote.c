/* A replica takes over only with the votes of most primaries, each of which holds its primary to
 * have failed. So if most of them do not, no replica had taken over when they were asked.
 *
 * The primaries cannot tell that the URL now leads to another Cluster, and the vote of a lone
 * primary is only its own word. So informants are asked as well, each on a new connection: one host
 * of the URL, or for a lone primary all of them and its replicas. They can only object. */
#include "sidecar/redis/cluster_vote.h"

#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"
#include "sidecar/redis/cluster.h"
#include "sidecar/redis/reply.h"

enum {
    /* A silent informant delays a look by this part of the timeout. */
    PATIENCE_SHARE = 4,
    REPLICAS_ASKED_MAX = 8,
};

struct informant {
    struct list link;
    struct vote *vote;
    struct endpoint endpoint;
    struct link *connection; /* NULL once it has ended */
    bool in_url, awaited;
};

struct vote {
    struct list link;
    struct look *look;
    struct redis *redis;
    struct cluster_claim subject;
    unsigned unanswered; /* questions on the nodes' own links */
    unsigned voters;     /* the most that anybody knows of */
    /* By id, as two addresses can lead to one server. The first is the subject itself. */
    struct cluster_id *supporters;
    unsigned supporter_count;
    bool replaced;

    struct list informants;
    ev_timer patience;
    bool url_leads_here, url_leads_elsewhere;
};

/* --- Counting --- */

static void count_view(struct vote *vote, const struct cluster_view *view)
{
    if (view->voters != vote->voters || !view->subject_leads) {
        cluster_refresh(vote->redis->cluster);
    }
    vote->voters = view->voters > vote->voters ? view->voters : vote->voters;
    vote->replaced |= view->subject_replaced;
    bool supports = view->speaker_votes && view->subject_leads;
    for (unsigned i = 0; i < vote->supporter_count; i++) {
        supports &= strcmp(vote->supporters[i].text, view->speaker.text) != 0;
    }
    if (supports) {
        vote->supporters[vote->supporter_count++] = view->speaker;
    }
}

static bool awaits_informants(struct vote *vote)
{
    bool awaited = false;
    LIST_EACH (link, &vote->informants) {
        awaited |= CONTAINER_OF(link, struct informant, link)->awaited;
    }
    return awaited && ev_is_active(&vote->patience);
}

static void judge(struct vote *vote, const struct redis_node *node)
{
    unsigned needed = vote->voters / 2 + 1;
    if (vote->replaced) {
        look_fail(vote->look, REDIS_LOOK_REPLACED,
                  "the Cluster has another primary in the place of %s", node->address.text);
    } else if (awaits_informants(vote)) {
        return;
    } else if (vote->url_leads_elsewhere && !vote->url_leads_here) {
        cluster_start_over(vote->redis->cluster);
        look_fail(vote->look, REDIS_LOOK_REPLACED,
                  "the --redis URL now leads to another Cluster than that of %s",
                  node->address.text);
    } else if (vote->supporter_count >= needed) {
        look_elect(vote->look);
    } else if (vote->supporter_count + vote->unanswered < needed) {
        cluster_refresh(vote->redis->cluster);
        look_fail(vote->look, REDIS_LOOK_FAILED,
                  "no majority of the Cluster's %u primaries sees %s as a working primary; "
                  "check that they run, and can reach it and be reached",
                  vote->voters, node->address.text);
    }
}

static bool is_asking(struct vote *vote)
{
    bool asking = vote->unanswered > 0;
    LIST_EACH (link, &vote->informants) {
        asking |= CONTAINER_OF(link, struct informant, link)->connection != NULL;
    }
    return asking;
}

static void free_vote(struct vote *vote)
{
    for (struct list *link; (link = list_pop(&vote->informants));) {
        free(CONTAINER_OF(link, struct informant, link));
    }
    ev_timer_stop(vote->redis->loop, &vote->patience);
    list_remove(&vote->link);
    look_release(vote->look);
    free(vote->supporters);
    free(vote);
}

/* It may free the vote. */
static void conclude(struct vote *vote)
{
    const struct redis_node *node = look_node(vote->look);
    if (node) {
        judge(vote, node);
    }
    if (!is_asking(vote)) {
        free_vote(vote);
    }
}

/* --- Informants --- */

static void ask_hosts(struct vote *vote, size_t first, size_t count);

static void on_informant_ended(void *context, const char *why)
{
    (void)why;
    struct informant *informant = context;
    informant->awaited = false;
    link_free(&informant->connection);
    conclude(informant->vote);
}

/* A deposed primary that is cut off would never give these routes itself. */
static void on_informant_routes(void *argument, const redisReply *reply)
{
    struct informant *informant = argument;
    if (reply) {
        cluster_take_routes(informant->vote->redis->cluster, reply, &informant->endpoint);
        link_fail(informant->connection, "%s", "");
    }
}

static void on_informant_view(void *argument, const redisReply *reply)
{
    struct informant *informant = argument;
    struct vote *vote = informant->vote;
    if (!reply) {
        return;
    }
    struct cluster_view view = cluster_parse_view(reply_text(reply), &vote->subject);
    bool ours = view.subject_known ||
                cluster_map_has(cluster_last_map(vote->redis->cluster), &view.speaker);
    informant->awaited = false;
    vote->replaced |= view.subject_replaced;
    vote->url_leads_here |= informant->in_url && ours;
    if (informant->in_url && !ours && view.voters > 0 && look_node(vote->look)) {
        vote->url_leads_elsewhere = true;
        ask_hosts(vote, 0, vote->redis->url.host_count);
    }
    if (view.subject_replaced) {
        LINK_ASK(informant->connection, on_informant_routes, informant, "CLUSTER", "SLOTS");
    } else {
        link_fail(informant->connection, "%s", "");
    }
    conclude(vote);
}

static void ask_informant(struct vote *vote, const struct endpoint *endpoint, bool in_url)
{
    LIST_EACH (link, &vote->informants) {
        if (endpoint_equal(&CONTAINER_OF(link, struct informant, link)->endpoint, endpoint)) {
            return;
        }
    }
    const struct link_profile *profile = &vote->redis->server_profile;
    struct informant *informant = must_allocate(malloc(sizeof *informant));
    *informant =
        (struct informant){.vote = vote, .endpoint = *endpoint, .in_url = in_url, .awaited = true};
    list_append(&vote->informants, &informant->link);
    informant->connection =
        link_open(profile, endpoint,
                  (struct link_events){.broken = on_informant_ended, .context = informant});
    LINK_ASK(informant->connection, on_informant_view, informant, "CLUSTER", "NODES");
    timer_set(profile->loop, &vote->patience, profile->timeout / PATIENCE_SHARE);
}

static void ask_hosts(struct vote *vote, size_t first, size_t count)
{
    const struct url *url = &vote->redis->url;
    for (size_t i = first; i < first + count; i++) {
        ask_informant(vote, &url->hosts[i % url->host_count], true);
    }
}

static void ask_informants(struct vote *vote, struct redis_node *subject, struct text nodes)
{
    if (vote->voters > 1) {
        ask_hosts(vote, subject->next_informant++, 1);
        return;
    }
    ask_hosts(vote, 0, vote->redis->url.host_count);
    struct endpoint replica;
    for (int i = 0; i < REPLICAS_ASKED_MAX && cluster_take_replica(&nodes, &replica); i++) {
        ask_informant(vote, &replica, false);
    }
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    conclude(timer->data);
}

/* --- Primaries --- */

static void on_peer_view(void *argument, const redisReply *reply)
{
    struct vote *vote = argument;
    vote->unanswered--;
    if (reply_text(reply).size > 0) {
        struct cluster_view view = cluster_parse_view(reply_text(reply), &vote->subject);
        count_view(vote, &view);
    }
    conclude(vote);
}

static void ask_peers(struct vote *vote, const struct redis_node *subject)
{
    for (size_t i = 0; i < cluster_node_count(vote->redis->cluster); i++) {
        struct redis_node *peer = cluster_node_at(vote->redis->cluster, i);
        if (peer != subject && peer->link) {
            vote->unanswered++;
            LINK_ASK(peer->link, on_peer_view, vote, "CLUSTER", "NODES");
        }
    }
}

static void take_own_view(struct vote *vote, struct redis_node *node, struct text nodes)
{
    size_t count = cluster_node_count(vote->redis->cluster);
    vote->supporters = must_allocate(calloc(count + 1, sizeof *vote->supporters));
    for (size_t i = 0; i < count; i++) {
        vote->voters += cluster_node_at(vote->redis->cluster, i)->first_slot >= 0;
    }
    vote->subject = cluster_parse_claim(nodes);
    vote->replaced = vote->subject.replica;
    struct cluster_view view = cluster_parse_view(nodes, &vote->subject);
    count_view(vote, &view);
    if (vote->supporter_count > 0) {
        ask_peers(vote, node);
        ask_informants(vote, node, nodes);
    }
}

/* The subject speaks first, as only it can say which server its connection leads to. */
static void on_own_view(void *argument, const redisReply *reply)
{
    struct vote *vote = argument;
    struct redis_node *node = look_node(vote->look);
    vote->unanswered--;
    if (node && reply_error(reply)) {
        look_fail(vote->look, REDIS_LOOK_FAILED,
                  "Redis at %s refused CLUSTER NODES (%s); a Cluster needs that command",
                  node->address.text, reply->str);
    } else if (node) {
        take_own_view(vote, node, reply_text(reply));
    }
    conclude(vote);
}

static void start_vote(struct look *look)
{
    struct redis_node *node = look_node(look);
    struct vote *vote = must_allocate(malloc(sizeof *vote));
    *vote = (struct vote){.look = look, .redis = node->redis, .unanswered = 1};
    list_append(&node->redis->cluster_votes, &vote->link);
    list_init(&vote->informants);
    timer_init(&vote->patience, on_patience_over, vote);
    LINK_ASK(node->link, on_own_view, vote, "CLUSTER", "NODES");
}

static void note_refusal(struct redis_node *node, const redisReply *reply)
{
    if (reply_error_starts(reply, "MOVED ") || reply_error_starts(reply, "CLUSTERDOWN")) {
        cluster_refresh(node->redis->cluster);
    }
}

const struct look_rules cluster_look_rules = {start_vote, note_refusal};

void cluster_votes_abandon(struct redis *redis)
{
    for (struct list *first; (first = list_pop(&redis->cluster_votes));) {
        struct vote *vote = CONTAINER_OF(first, struct vote, link);
        LIST_EACH (link, &vote->informants) {
            link_free(&CONTAINER_OF(link, struct informant, link)->connection);
        }
        free_vote(vote);
    }
}

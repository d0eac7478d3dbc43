/* A replica takes over only with the votes of most primaries, each of which holds its primary to
 * have failed. So if most of them do not, no replica had taken over when they were asked. */
#include "sidecar/redis/cluster_vote.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/cluster.h"
#include "sidecar/redis/reply.h"

struct vote {
    struct confirmation *confirmation;
    struct cluster *cluster;
    unsigned unanswered;
    unsigned voters; /* the most that anybody knows of */
    int replicas;
    /* By id, as two addresses can lead to one server. The first is the subject itself. */
    struct cluster_id *supporters;
    unsigned supporter_count;
};

static void count_view(struct vote *vote, const struct cluster_view *view)
{
    if (view->voters != vote->voters || !view->subject_leads) {
        cluster_refresh(vote->cluster);
    }
    vote->voters = view->voters > vote->voters ? view->voters : vote->voters;
    vote->replicas =
        view->subject_replicas > vote->replicas ? view->subject_replicas : vote->replicas;
    bool supports = view->speaker_votes && view->subject_leads;
    for (unsigned i = 0; i < vote->supporter_count; i++) {
        supports &= strcmp(vote->supporters[i].text, view->speaker.text) != 0;
    }
    if (supports) {
        vote->supporters[vote->supporter_count++] = view->speaker;
    }
}

static void conclude(struct vote *vote)
{
    struct redis_node *node = confirmation_node(vote->confirmation);
    unsigned needed = vote->voters / 2 + 1;
    if (node && vote->supporter_count >= needed) {
        confirmation_grant(vote->confirmation, vote->replicas);
    } else if (node && vote->supporter_count + vote->unanswered < needed) {
        cluster_refresh(vote->cluster);
        confirmation_deny(vote->confirmation,
                          "no majority of the Cluster's %u primaries sees %s as a working primary; "
                          "check that they run, and can reach it and be reached",
                          vote->voters, node->address.text);
    }
    if (vote->unanswered == 0) {
        confirmation_release(vote->confirmation);
        free(vote->supporters);
        free(vote);
    }
}

static void on_peer_view(void *argument, const redisReply *reply)
{
    struct vote *vote = argument;
    vote->unanswered--;
    if (reply_text(reply).size > 0) {
        struct cluster_view view = cluster_parse_view(reply_text(reply), &vote->supporters[0]);
        count_view(vote, &view);
    }
    conclude(vote);
}

static void ask_peers(struct vote *vote, const struct redis_node *subject)
{
    for (size_t i = 0; i < cluster_node_count(vote->cluster); i++) {
        struct redis_node *peer = cluster_node_at(vote->cluster, i);
        if (peer != subject && peer->link) {
            vote->unanswered++;
            LINK_ASK(peer->link, on_peer_view, vote, "CLUSTER", "NODES");
        }
    }
}

/* The subject speaks first, as only it can say which server its connection leads to. */
static void on_own_view(void *argument, const redisReply *reply)
{
    struct vote *vote = argument;
    struct redis_node *node = confirmation_node(vote->confirmation);
    vote->unanswered--;
    if (node && reply_error(reply)) {
        confirmation_deny(vote->confirmation,
                          "Redis at %s refused CLUSTER NODES (%s); a Cluster needs that command",
                          node->address.text, reply->str);
    } else if (node) {
        size_t count = cluster_node_count(vote->cluster);
        vote->supporters = must_allocate(calloc(count + 1, sizeof *vote->supporters));
        for (size_t i = 0; i < count; i++) {
            vote->voters += cluster_node_at(vote->cluster, i)->first_slot >= 0;
        }
        struct cluster_view view = cluster_parse_view(reply_text(reply), NULL);
        count_view(vote, &view);
        if (vote->supporter_count > 0) {
            ask_peers(vote, node);
        }
    }
    conclude(vote);
}

void cluster_vote_start(struct confirmation *confirmation)
{
    struct redis_node *node = confirmation_node(confirmation);
    struct vote *vote = must_allocate(malloc(sizeof *vote));
    *vote = (struct vote){
        .confirmation = confirmation, .cluster = node->redis->cluster, .unanswered = 1};
    LINK_ASK(node->link, on_own_view, vote, "CLUSTER", "NODES");
}

/* What a Cluster's nodes say about it: CLUSTER SLOTS, CLUSTER NODES and redirections. No I/O. */
#ifndef SIDELOCK_REDIS_CLUSTER_MAP_H
#define SIDELOCK_REDIS_CLUSTER_MAP_H

#include "sidecar/redis/endpoint.h"
#include "sidecar/redis/redis.h"

enum {
    CLUSTER_PRIMARIES_MAX = 1000, /* the largest Cluster that its specification suggests */
    CLUSTER_ID_SIZE = 41,
};

struct cluster_id {
    char text[CLUSTER_ID_SIZE];
};

struct cluster_map {
    int16_t owners[REDIS_SLOTS]; /* indexes into `primaries`, or -1 */
    struct endpoint *primaries;
    size_t primary_count;
    struct cluster_id *ids; /* of primaries and replicas, sorted */
    size_t id_count;
};

/* Reads the answer of `source` to CLUSTER SLOTS. NULL if it gives no slot a usable primary. */
struct cluster_map *cluster_map_parse(const redisReply *reply, const struct endpoint *source);
/* Whether they have a node in common, and so describe one Cluster. */
bool cluster_map_related(const struct cluster_map *a, const struct cluster_map *b);
bool cluster_map_has(const struct cluster_map *map, const struct cluster_id *id);
/* Accepts NULL. */
void cluster_map_free(struct cluster_map *map);

/* Reads "MOVED 3999 host:port" or the same with ASK, as sent by `source`. */
bool cluster_parse_redirection(const char *error, const struct endpoint *source, uint16_t *slot,
                               struct endpoint *target);

/* What a node says of itself. */
struct cluster_claim {
    struct cluster_id id;
    bool replica;
    long long epoch;      /* of two claims to a slot, that with the higher one wins */
    long long first_slot; /* -1 if it has none */
};

/* What one node believes of the Cluster, and of one subject in it. */
struct cluster_view {
    struct cluster_id speaker;
    bool speaker_votes; /* it is a primary with slots */
    unsigned voters;    /* such primaries, dead or alive */
    bool subject_known;
    bool subject_leads; /* it is such a primary, and not suspected of having failed */
    /* It has no slots, and a later claim than its own has the first of them. A speaker that has not
     * heard of the subject's promotion yet knows only an earlier claim. */
    bool subject_replaced;
};

/* Both read an answer to CLUSTER NODES. */
struct cluster_claim cluster_parse_claim(struct text nodes);
struct cluster_view cluster_parse_view(struct text nodes, const struct cluster_claim *subject);

/* Takes lines off the front of such an answer, up to the next replica that has an address. Unlike
 * CLUSTER SLOTS, it also lists replicas that the speaker has lost. False if there is none. */
bool cluster_take_replica(struct text *nodes, struct endpoint *replica);

#endif

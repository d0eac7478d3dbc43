/* One Redis deployment (an address, a Sentinel group or a Cluster): finds its primaries, keeps a
 * connection to each, and keeps subscriptions. It knows nothing of locks.
 *
 * No callback runs from inside a function of this header, except redis_free, and callbacks may call
 * any of them but redis_free. Commands are gathered, and written at the end of the loop's turn. */
#ifndef SIDELOCK_REDIS_REDIS_H
#define SIDELOCK_REDIS_REDIS_H

#include <ev.h>
#include <hiredis/hiredis.h>
#include <stdint.h>

#include "common/clock.h"
#include "common/text.h"

enum {
    REDIS_SLOTS = 16384,
    REDIS_MESSAGE_SIZE = 512,
};

/* Everything is copied by redis_new. Files that are not given are NULL. */
struct redis_config {
    const char *const *urls; /* several only as seeds of one Cluster */
    size_t url_count;
    const char *password_file; /* read again for each connection */
    const char *sentinel_user, *sentinel_password_file;
    const char *ca_file, *certificate_file, *key_file;
    const char *server_name; /* to expect in certificates instead of the host's, or NULL */
    /* A link that owes an answer and stays silent for this long is replaced. Idle links, those of
     * subscriptions too, are tested with PING at twice this interval. */
    nanos timeout;
};

enum redis_topology {
    REDIS_SINGLE, /* also while it is not known yet whether the address is a Cluster's */
    REDIS_SENTINEL,
    REDIS_CLUSTER,
};

/* The place of one primary. Behind an address or Sentinels there is one for good, whichever server
 * fills it; a Cluster has one for each primary's address. Valid until events.removed. */
struct redis_node;

enum redis_node_state {
    /* A first attempt is under way, at start or after a working link broke: it is worth waiting
     * for, and ends within a few timeouts. */
    REDIS_NODE_CONNECTING,
    /* Connected, authenticated, and on the right database. Each time a node becomes ready it is a
     * new connection, which may lead to another server. */
    REDIS_NODE_READY,
    /* The last attempt failed. It stays so through further attempts, which back off to a quarter of
     * a second, or to a second if the server turns them away. */
    REDIS_NODE_DOWN,
};

struct redis_events {
    /* After each change of a node's state. When it stops being ready, every command and
     * look of its connection has been answered first. */
    void (*changed)(void *context, struct redis_node *node);
    /* The node is not ready, and is about to be freed. */
    void (*removed)(void *context, struct redis_node *node);
    /* redis_route may now answer differently. */
    void (*rerouted)(void *context);
    /* The configuration can never work, as with several URLs that are not one Cluster. */
    void (*refused)(void *context, const char *message);
    void *context;
};

struct redis;

/* Starts connecting. Returns NULL for a bad URL or file, with the cause and the remedy in `error`.
 * A file that is missing or empty is waited for. */
struct redis *redis_new(struct ev_loop *loop, const struct redis_config *config,
                        const struct redis_events *events, char error[REDIS_MESSAGE_SIZE]);

/* Answers what is pending with NULL, then removes each node. Subscriptions must have been ended. */
void redis_free(struct redis *redis);

enum redis_topology redis_topology(const struct redis *redis);
/* The URLs without credentials. */
const char *redis_describe(const struct redis *redis);
int redis_database(const struct redis *redis);
/* Whether subscriptions use SSUBSCRIBE, so that scripts must use SPUBLISH: a Cluster from 7.0 on.
 * Known before any node is ready. */
bool redis_sharded_pubsub(const struct redis *redis);
/* How often a node's link was made again. */
uint64_t redis_reconnects(const struct redis *redis);

/* What became of the password file. Both are zero without one. */
struct redis_password {
    double since;    /* the Unix time when it was first read, or when a change was accepted */
    bool is_refused; /* it has changed, and new connections fail */
};

struct redis_password redis_password(const struct redis *redis);

/* --- Routing --- */

uint16_t redis_key_slot(struct text key);
/* A short text without braces that hashes to `slot`. Static. */
const char *redis_slot_tag(uint16_t slot);

/* The node that serves a slot; outside a Cluster, the only node. Never NULL: while no primary is
 * known for the slot, a node that is not ready, and whose error says why. */
struct redis_node *redis_route(struct redis *redis, uint16_t slot);

/* For a Cluster only. */
void redis_refresh_routes(struct redis *redis);

/* The primaries, in an order that changes only with the topology. At least one. */
size_t redis_node_count(const struct redis *redis);
struct redis_node *redis_node_at(struct redis *redis, size_t index);

/* Takes note of an error reply from `node`, or of one that a script passed on. MOVED updates the
 * routes. READONLY, anywhere in the text, and NOAUTH replace the link, and the primary is looked
 * for again. CLUSTERDOWN refreshes the routes. For MOVED and ASK it returns the node to send to,
 * which may not be ready yet; otherwise NULL. */
struct redis_node *redis_note_error(struct redis_node *node, const char *error);

/* --- Nodes --- */

enum redis_node_state redis_node_state(const struct redis_node *node);
/* Why it is not ready: the cause and the remedy. */
const char *redis_node_error(const struct redis_node *node);
/* As "host:port" or a socket's path. */
const char *redis_node_address(const struct redis_node *node);
/* On a Cluster, the lowest slot that it serves, or -1 if it serves none. Otherwise 0. */
int redis_node_first_slot(const struct redis_node *node);

/* One pointer for the caller's own use; NULL at first. */
void **redis_node_data(struct redis_node *node);

/* Called exactly once for each command, in the order of sending. `reply` is NULL if the link broke,
 * and then the command may or may not have run. It is freed when this returns. */
typedef void redis_reply_fn(void *argument, const redisReply *reply);

/* Sends a command to a ready node. `words` are copied. `answered` may be NULL. */
void redis_send(struct redis_node *node, size_t count, const struct text *words,
                redis_reply_fn *answered, void *argument);

/* The same on a second connection to the same address, which is opened on demand: for a command
 * that changes its connection's mode, as SUBSCRIBE does. Its failure leaves the node ready. */
void redis_send_aside(struct redis_node *node, size_t count, const struct text *words,
                      redis_reply_fn *answered, void *argument);

enum redis_look_outcome {
    REDIS_LOOK_ARRIVED,  /* a new connection carried the command, and `reply` is its answer */
    REDIS_LOOK_REPLACED, /* the Sentinels or the Cluster name another primary */
    REDIS_LOOK_FAILED,
};

struct redis_look {
    enum redis_look_outcome outcome;
    const redisReply *reply; /* never an error, which is a failure */
    const char *why_not;     /* unless it arrived: the cause and the remedy */
};

typedef void redis_looked_fn(void *argument, const struct redis_look *look);

/* Looks at a ready node from outside, as a sidecar that starts now would. First a majority of all
 * the group's Sentinels, or of all the Cluster's primaries, must name the node's address. Then a
 * new connection is made to that address, with its name resolved afresh, and carries one command.
 * It may arrive at another server than the node's own connection does: the caller finds that out
 * from the command's effect. `words` are copied. It answers exactly once, within a few timeouts,
 * and leaves the node's connection as it is. */
void redis_look(struct redis_node *node, size_t count, const struct text *words,
                redis_looked_fn *answered, void *argument);

/* Gives up a node's connection at the end of the turn, and finds the primary again. Commands that
 * were sent are still written, but their replies are not awaited. `why`
 * completes "Redis at host:port: ...". */
void redis_reconnect(struct redis_node *node, const char *why);

/* --- Subscriptions --- */

struct redis_subscription;

/* Called with each message; and with NULL each time the subscription has come into force, at first
 * or again, as messages may have been missed until then. */
typedef void redis_message_fn(void *argument, const struct text *message);

/* Subscribes until redis_unsubscribe, through reconnects, failovers and slot moves. Several
 * subscriptions may have one channel. With `sharded`, it uses SSUBSCRIBE if redis_sharded_pubsub.
 */
struct redis_subscription *redis_subscribe(struct redis *redis, struct text name, bool sharded,
                                           redis_message_fn *received, void *argument);

/* No callback follows. It may be called from any callback, for any subscription. */
void redis_unsubscribe(struct redis_subscription *subscription);

#endif

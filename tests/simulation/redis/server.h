/* One Redis server: its clock, its clients, and the commands that they send. */
#ifndef SIDELOCK_SIMULATION_REDIS_SERVER_H
#define SIDELOCK_SIMULATION_REDIS_SERVER_H

#include "sidecar/redis/redis.h"
#include "tests/simulation/redis/deployment.h"

/* The server's end of a connection. */
struct client {
    struct list link;
    struct server *server;
    bool asking;
    struct list channels;
    /* `message` is NULL when the server ends a sharded subscription, as its slot has moved. Both
     * texts last for the run. */
    void (*pushed)(struct client *client, struct text channel, const struct text *message);
    /* The server's end is gone. Unless it is `silent`, the other end is told. */
    void (*dropped)(struct client *client, bool silent);
};

/* The callbacks must be set. */
void server_accept(struct server *server, struct client *client);
void server_forget(struct client *client);
void server_drop_clients(struct server *server, bool silently);

/* The words and the reply last for the run. */
const redisReply *server_execute(struct client *client, size_t count, const struct text *words);

/* Returns how many of the server's own clients got it. */
int server_publish(struct server *server, struct text channel, struct text message, bool sharded);

/* Ends the sharded subscriptions to slots that it does not serve. */
void server_end_subscriptions(struct server *server);

/* As after a start: a new run id and replication id. */
void server_draw_identity(struct server *server);
/* As after a promotion: a new replication id that follows `former`. */
void server_draw_replid(struct server *server, const char *former);

static inline bool server_is_up(const struct server *server)
{
    return server->deployment->schedule->now >= server->started_at;
}

int64_t server_now_us(const struct server *server);

/* When its clock has passed that millisecond, on the simulation's clock. */
nanos server_moment_after(const struct server *server, int64_t milliseconds);

/* Never NULL, and empty if the key does not exist. */
struct hash *server_find(struct server *server, struct text key);

#endif

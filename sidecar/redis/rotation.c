#include "sidecar/redis/rotation.h"

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/deployment.h"
#include "sidecar/redis/node.h"
#include "sidecar/redis/timer.h"

#define INTERVAL (3 * SECOND)

struct rotation {
    struct redis *redis;
    ev_timer timer;
    char *password;    /* the file's, as last read; NULL while the file is awaited */
    bool is_on_trial;  /* it is not the first, and some primary has yet to accept it */
    size_t accepted;   /* by this many primaries */
    struct link *link; /* to the next one */
};

static void on_answered(void *argument, const redisReply *reply)
{
    struct rotation *rotation = argument;
    if (reply) {
        rotation->accepted++;
        timer_set(rotation->redis->loop, &rotation->timer, 0);
    }
}

static void on_broken(void *context, const char *why)
{
    struct rotation *rotation = context;
    struct redis *redis = rotation->redis;
    if (link_was_answered(rotation->link) && !redis->password.is_refused) {
        redis->password.is_refused = true;
        log_warning("the password file has changed, and new connections to Redis at %s fail: %s",
                    redis->description, why);
    }
    link_free(&rotation->link);
    timer_set(redis->loop, &rotation->timer, INTERVAL);
}

static void read_file(struct rotation *rotation)
{
    struct redis *redis = rotation->redis;
    char password[LOGIN_PASSWORD_SIZE];
    char error[REDIS_MESSAGE_SIZE];
    if (!login_password(&redis->server_profile.login, password, error) ||
        (rotation->password && strcmp(password, rotation->password) == 0)) {
        return;
    }
    rotation->is_on_trial = rotation->password != NULL;
    rotation->accepted = 0;
    if (!rotation->is_on_trial) {
        redis->password.since = ev_time();
    }
    free(rotation->password);
    rotation->password = must_allocate(strdup(password));
}

static void go_on_with_trial(struct rotation *rotation)
{
    struct redis *redis = rotation->redis;
    if (rotation->accepted >= redis_node_count(redis)) {
        rotation->is_on_trial = false;
        redis->password = (struct redis_password){.since = ev_time()};
        log_info("the password file has changed, and Redis at %s accepts the new password",
                 redis->description);
        return;
    }
    const struct redis_node *node = redis_node_at(redis, rotation->accepted);
    if (redis_node_state(node) == REDIS_NODE_READY) {
        rotation->link = link_open_beside(
            node->link, (struct link_events){.broken = on_broken, .context = rotation});
        LINK_ASK(rotation->link, on_answered, rotation, "PING");
    }
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct rotation *rotation = timer->data;
    link_free(&rotation->link);
    read_file(rotation);
    if (rotation->is_on_trial) {
        go_on_with_trial(rotation);
    }
    if (!rotation->link) {
        timer_set(loop, timer, INTERVAL);
    }
}

struct rotation *rotation_new(struct redis *redis)
{
    if (!redis->server_profile.login.password_file) {
        return NULL;
    }
    struct rotation *rotation = must_allocate(calloc(1, sizeof *rotation));
    rotation->redis = redis;
    read_file(rotation);
    timer_init(&rotation->timer, on_due, rotation);
    timer_set(redis->loop, &rotation->timer, INTERVAL);
    return rotation;
}

void rotation_free(struct rotation *rotation)
{
    if (rotation) {
        link_free(&rotation->link);
        ev_timer_stop(rotation->redis->loop, &rotation->timer);
        free(rotation->password);
        free(rotation);
    }
}

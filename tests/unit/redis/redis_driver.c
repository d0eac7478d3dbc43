/* sidecar/redis by itself: redis_driver TIMEOUT_MS URL...
 *
 * Each line of input is answered with one line:
 *   route KEY              the state, address and error of the key's node
 *   send KEY WORD...       the reply's text or number, or "lost"
 *   look KEY [WORD...]     "arrived REPLY", "replaced WHY" or "failed WHY"; PING by default
 *   reconnect KEY WORD...  sends the command, and gives the connection up at once
 *   subscribe PREFIX N     to PREFIX0 and so on, sharded, in place of those before
 *   heard                  how many came into force, and how many messages came */
#include <signal.h>
#include <unistd.h>

#include "sidecar/process/must.h"
#include "sidecar/redis/redis.h"
#include "sidecar/redis/reply.h"

enum {
    WORDS_MAX = 16
};

struct driver {
    struct redis *redis;
    struct redis_node *asked;
    struct redis_subscription **subscriptions;
    size_t subscription_count;
    unsigned in_force, messages;
};

static void on_reply(void *argument, const redisReply *reply)
{
    struct driver *driver = argument;
    if (!reply) {
        puts("lost");
    } else if (reply_error(reply)) {
        redis_note_error(driver->asked, reply->str);
        puts(reply->str);
    } else if (reply->type == REDIS_REPLY_INTEGER) {
        printf("%lld\n", reply->integer);
    } else {
        puts(reply_text(reply).data);
    }
}

static void on_looked(void *argument, const struct redis_look *look)
{
    if (look->outcome == REDIS_LOOK_ARRIVED) {
        printf("arrived ");
        on_reply(argument, look->reply);
    } else {
        printf("%s %s\n", look->outcome == REDIS_LOOK_REPLACED ? "replaced" : "failed",
               look->why_not);
    }
}

static void on_message(void *argument, const struct text *message)
{
    struct driver *driver = argument;
    ++*(message ? &driver->messages : &driver->in_force);
}

static void subscribe(struct driver *driver, struct text prefix, size_t count)
{
    for (size_t i = 0; i < driver->subscription_count; i++) {
        redis_unsubscribe(driver->subscriptions[i]);
    }
    free(driver->subscriptions);
    driver->subscriptions = count > 0 ? must_allocate(calloc(count, sizeof(void *))) : NULL;
    driver->subscription_count = count;
    for (size_t i = 0; i < count; i++) {
        char name[256];
        snprintf(name, sizeof name, "%.*s%zu", TEXT_ARGS(prefix), i);
        driver->subscriptions[i] =
            redis_subscribe(driver->redis, text_of(name), true, on_message, driver);
    }
}

static void send_words(struct driver *driver, struct text verb, struct text line)
{
    struct text words[WORDS_MAX];
    size_t count = 0;
    while (line.size > 0 && count < WORDS_MAX) {
        words[count++] = reply_split(&line, ' ');
    }
    if (text_equal(verb, text_of("look"))) {
        redis_look(driver->asked, count, words, on_looked, driver);
        return;
    }
    redis_send(driver->asked, count, words, on_reply, driver);
    if (text_equal(verb, text_of("reconnect"))) {
        redis_reconnect(driver->asked, "the test says so");
    }
}

static void obey(struct driver *driver, struct text line)
{
    static const char *const states[] = {"connecting", "ready", "down"};
    struct text verb = reply_split(&line, ' ');
    struct text key = reply_split(&line, ' ');
    struct redis_node *node = driver->asked = redis_route(driver->redis, redis_key_slot(key));
    enum redis_node_state state = redis_node_state(node);
    if (text_equal(verb, text_of("subscribe"))) {
        subscribe(driver, key, (size_t)reply_digits(line));
        puts("ok");
    } else if (text_equal(verb, text_of("heard"))) {
        printf("%u %u\n", driver->in_force, driver->messages);
    } else if (text_equal(verb, text_of("route")) || state != REDIS_NODE_READY) {
        printf("%s %s %s\n", states[state], redis_node_address(node),
               state == REDIS_NODE_READY ? "" : redis_node_error(node));
    } else {
        send_words(driver, verb, line.size > 0 ? line : text_of("PING"));
    }
}

/* The test writes a whole line, and waits for its answer. */
static void on_input(struct ev_loop *loop, ev_io *io, int events)
{
    (void)events;
    char line[1024];
    ssize_t size = read(io->fd, line, sizeof line);
    if (size > 0) {
        obey(io->data, (struct text){line, (size_t)size - 1});
    } else {
        ev_io_stop(loop, io);
        ev_break(loop, EVBREAK_ALL);
    }
}

static void ignore_node(void *context, struct redis_node *node)
{
    (void)context, (void)node;
}

static void ignore_routes(void *context)
{
    (void)context;
}

static void on_refused(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "refused: %s\n", message);
}

int main(int count, const char *const *arguments)
{
    MUST(count >= 3);
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    struct ev_loop *loop = ev_loop_new(0);
    struct redis_config config = {
        .urls = arguments + 2,
        .url_count = (size_t)count - 2,
        .timeout = reply_digits(text_of(arguments[1])) * MILLISECOND,
    };
    struct redis_events events = {ignore_node, ignore_node, ignore_routes, on_refused, NULL};
    char error[REDIS_MESSAGE_SIZE];
    struct driver driver = {.redis = redis_new(loop, &config, &events, error)};
    MUST(driver.redis);

    ev_io input;
    ev_io_init(&input, on_input, STDIN_FILENO, EV_READ);
    input.data = &driver;
    ev_io_start(loop, &input);
    ev_run(loop, 0);

    subscribe(&driver, text_of(""), 0);
    redis_free(driver.redis);
    MUST(!ev_run(loop, EVRUN_NOWAIT) && "a watcher is left");
    ev_loop_destroy(loop);
    return 0;
}

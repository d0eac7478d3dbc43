/* Sells stock from Redis with a plain GET and then a SET, from many threads and any number of
 * processes. Without the lock, sellers overwrite each other and sell more than there was.
 *
 *   cc stock.c -o stock -pthread $(pkg-config --cflags --libs sidelock hiredis)
 */
#include <getopt.h>
#include <hiredis/hiredis.h>
#include <pthread.h>
#include <sidelock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS_MAX = 1024,
    WAIT_MS = 60000, /* longer than a new Redis takes to settle */
    EXIT_USAGE = 64,
};

static const char usage[] =
    "usage: stock [--redis HOST:PORT] [--key KEY] [--threads N] [--no-lock] [--fill N]\n"
    "Sells until KEY is 0, under the lock KEY:lock, and prints how many it sold.\n"
    "  --redis HOST:PORT  127.0.0.1:6379 by default; the password is $REDIS_PASSWORD\n"
    "  --key KEY          stock by default\n"
    "  --threads N        8 by default, at most 1024\n"
    "  --no-lock          sell without the lock, and so oversell\n"
    "  --fill N           only set KEY to N\n";

struct shop {
    char host[256];
    int port;
    const char *key;
    char lock_name[1100];
    sidelock *locks;
    bool use_lock;
    long threads, fill;
};

struct seller {
    const struct shop *shop;
    pthread_t thread;
    long sold;
};

/* Dying with the lock held is safe: the sidecar frees it at once. */
static _Noreturn void die(const char *what, const char *cause)
{
    fprintf(stderr, "stock: %s: %s\n", what, cause);
    _Exit(EXIT_FAILURE);
}

static redisReply *checked(const redisContext *redis, redisReply *reply)
{
    if (!reply || reply->type == REDIS_REPLY_ERROR) {
        die("Redis", reply ? reply->str : redis->errstr);
    }
    return reply;
}

static redisContext *connect_to_redis(const struct shop *shop)
{
    redisContext *redis = redisConnect(shop->host, shop->port);
    if (!redis || redis->err) {
        die("cannot reach Redis; check --redis", redis ? redis->errstr : "out of memory");
    }
    const char *password = getenv("REDIS_PASSWORD");
    if (password && *password) {
        freeReplyObject(checked(redis, redisCommand(redis, "AUTH %s", password)));
    }
    return redis;
}

static long read_stock(redisContext *redis, const char *key)
{
    redisReply *reply = checked(redis, redisCommand(redis, "GET %s", key));
    long stock = reply->type == REDIS_REPLY_STRING ? strtol(reply->str, NULL, 10) : 0;
    freeReplyObject(reply);
    return stock;
}

static void write_stock(redisContext *redis, const char *key, long stock)
{
    freeReplyObject(checked(redis, redisCommand(redis, "SET %s %ld", key, stock)));
}

/* False when there is nothing left. */
static bool sell_one(const struct shop *shop, redisContext *redis)
{
    long stock = read_stock(redis, shop->key);
    if (stock > 0) {
        write_stock(redis, shop->key, stock - 1);
    }
    return stock > 0;
}

static bool sell_one_under_lock(const struct shop *shop, redisContext *redis)
{
    sidelock_lease lease;
    if (sidelock_lock(shop->locks, shop->lock_name, WAIT_MS, NULL, &lease) != SIDELOCK_OK) {
        die("cannot lock", sidelock_last_error());
    }
    bool sold = sell_one(shop, redis);
    if (sidelock_unlock(shop->locks, &lease) == SIDELOCK_LOST) {
        die("the lock was lost during a sale", sidelock_last_error());
    }
    return sold;
}

static void *sell_all(void *argument)
{
    struct seller *seller = argument;
    const struct shop *shop = seller->shop;
    redisContext *redis = connect_to_redis(shop);
    while (shop->use_lock ? sell_one_under_lock(shop, redis) : sell_one(shop, redis)) {
        seller->sold++;
    }
    redisFree(redis);
    return NULL;
}

static long run_sellers(const struct shop *shop)
{
    static struct seller sellers[THREADS_MAX];
    for (long i = 0; i < shop->threads; i++) {
        sellers[i].shop = shop;
        int error = pthread_create(&sellers[i].thread, NULL, sell_all, &sellers[i]);
        if (error) {
            die("cannot start a thread", strerror(error));
        }
    }
    long sold = 0;
    for (long i = 0; i < shop->threads; i++) {
        pthread_join(sellers[i].thread, NULL);
        sold += sellers[i].sold;
    }
    return sold;
}

static _Noreturn void refuse(const char *text)
{
    fprintf(stderr, "stock: cannot use \"%s\"\n%s", text, usage);
    exit(EXIT_USAGE);
}

static long read_number(const char *text, long least, long most)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end != '\0' || number < least || number > most) {
        refuse(text);
    }
    return number;
}

static void read_address(const char *text, struct shop *shop)
{
    const char *colon = strrchr(text, ':');
    int host_size = (int)(colon ? (size_t)(colon - text) : strlen(text));
    snprintf(shop->host, sizeof shop->host, "%.*s", host_size, text);
    shop->port = colon ? (int)read_number(colon + 1, 1, 65535) : shop->port;
}

static struct shop read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"redis", required_argument, NULL, 'r'},
        {"key", required_argument, NULL, 'k'},
        {"threads", required_argument, NULL, 't'},
        {"no-lock", no_argument, NULL, 'n'},
        {"fill", required_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct shop shop = {.host = "127.0.0.1",
                        .port = 6379,
                        .key = "stock",
                        .use_lock = true,
                        .threads = 8,
                        .fill = -1};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'r':
            read_address(optarg, &shop);
            break;
        case 'k':
            shop.key = optarg;
            break;
        case 't':
            shop.threads = read_number(optarg, 1, THREADS_MAX);
            break;
        case 'n':
            shop.use_lock = false;
            break;
        case 'f':
            shop.fill = read_number(optarg, 0, 1000000000);
            break;
        default:
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (optind < argc) {
        refuse(argv[optind]);
    }
    snprintf(shop.lock_name, sizeof shop.lock_name, "%s:lock", shop.key);
    return shop;
}

int main(int argc, char **argv)
{
    struct shop shop = read_arguments(argc, argv);
    if (shop.fill >= 0) {
        redisContext *redis = connect_to_redis(&shop);
        write_stock(redis, shop.key, shop.fill);
        redisFree(redis);
        return EXIT_SUCCESS;
    }
    if (sidelock_open(&shop.locks, NULL) != SIDELOCK_OK) {
        die("cannot open Sidelock", sidelock_last_error());
    }
    printf("sold %ld\n", run_sellers(&shop));
    sidelock_close(shop.locks);
    return EXIT_SUCCESS;
}

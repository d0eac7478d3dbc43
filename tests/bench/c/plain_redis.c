#include "plain_redis.h"

#include <stdio.h>
#include <string.h>

#include "fatal.h"

redisContext *plain_connect(const char *address)
{
    const char *colon = address ? strrchr(address, ':') : NULL;
    if (!colon) {
        fatal("give the address of Redis as HOST:PORT");
    }
    char host[256];
    snprintf(host, sizeof host, "%.*s", (int)(colon - address), address);
    redisContext *redis = redisConnect(host, (int)strtol(colon + 1, NULL, 10));
    if (!redis || redis->err) {
        fatal("%s: %s", address, redis ? redis->errstr : "out of memory");
    }
    return redis;
}

redisReply *plain_reply(redisContext *redis)
{
    void *answer;
    if (redisGetReply(redis, &answer) != REDIS_OK) {
        fatal("Redis: %s", redis->errstr);
    }
    redisReply *reply = answer;
    if (reply->type == REDIS_REPLY_ERROR) {
        fatal("Redis: %s", reply->str);
    }
    return reply;
}

/* Blocking hiredis calls on which every failure is fatal. */
#ifndef SIDELOCK_BENCH_PLAIN_REDIS_H
#define SIDELOCK_BENCH_PLAIN_REDIS_H

#include <hiredis.h>

/* `address` is HOST:PORT. */
redisContext *plain_connect(const char *address);

/* Sends what was appended, and returns the next reply, which the caller frees. */
redisReply *plain_reply(redisContext *redis);

#endif

/* Replies of Redis, from the input. */
#ifndef SIDELOCK_TESTS_FUZZ_RESP_H
#define SIDELOCK_TESTS_FUZZ_RESP_H

#include <hiredis/hiredis.h>

#include "tests/fuzz/fuzz.h"

/* The first reply in `bytes`, for freeReplyObject; or NULL. */
static inline redisReply *fuzz_reply(struct text bytes)
{
    /* hiredis allocates an array as soon as it reads its length, and it is not what is tested. */
    for (size_t at = 0, digits = 0; at < bytes.size; at++) {
        bool in_length = bytes.data[at] == '*' || (digits > 0 && bytes.data[at] != '\r');
        digits = in_length ? digits + 1 : 0;
        if (digits > 5) {
            return NULL;
        }
    }
    redisReader *reader = must_allocate(redisReaderCreate());
    void *reply = NULL;
    redisReaderFeed(reader, bytes.data, bytes.size);
    redisReaderGetReply(reader, &reply);
    redisReaderFree(reader);
    return reply;
}

#endif

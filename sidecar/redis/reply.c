#include "sidecar/redis/reply.h"

enum {
    DIGITS_MAX = 18
};

const char *reply_error(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_ERROR ? reply->str : NULL;
}

bool reply_error_starts(const redisReply *reply, const char *prefix)
{
    const char *error = reply_error(reply);
    return error && text_starts_with(text_of(error), text_of(prefix));
}

size_t reply_count(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_ARRAY ? reply->elements : 0;
}

const redisReply *reply_at(const redisReply *reply, size_t index)
{
    return index < reply_count(reply) ? reply->element[index] : NULL;
}

const redisReply *reply_field(const redisReply *reply, const char *name)
{
    for (size_t i = 0; i < reply_count(reply); i += 2) {
        if (reply_is(reply_at(reply, i), name)) {
            return reply_at(reply, i + 1);
        }
    }
    return NULL;
}

struct text reply_text(const redisReply *reply)
{
    if (!reply || (reply->type != REDIS_REPLY_STRING && reply->type != REDIS_REPLY_STATUS)) {
        return text_of("");
    }
    return (struct text){reply->str, reply->len};
}

bool reply_is(const redisReply *reply, const char *text)
{
    return text_equal(reply_text(reply), text_of(text));
}

long long reply_number(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_INTEGER ? reply->integer
                                                       : reply_digits(reply_text(reply));
}

long long reply_digits(struct text text)
{
    if (text.size == 0 || text.size > DIGITS_MAX) {
        return -1;
    }
    long long value = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9') {
            return -1;
        }
        value = value * 10 + (text.data[i] - '0');
    }
    return value;
}

struct text reply_split(struct text *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->size);
    struct text first = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = first.size + (end ? 1 : 0);
    *rest = (struct text){rest->data + taken, rest->size - taken};
    return first;
}

bool reply_has_flag(struct text flags, const char *flag)
{
    while (flags.size > 0) {
        if (text_equal(reply_split(&flags, ','), text_of(flag))) {
            return true;
        }
    }
    return false;
}

/* Reading replies of any shape. Each function accepts NULL, and a reply of the wrong type. */
#ifndef SIDELOCK_REDIS_REPLY_H
#define SIDELOCK_REDIS_REPLY_H

#include <hiredis/hiredis.h>

#include "common/text.h"

/* The text of an error, or NULL. */
const char *reply_error(const redisReply *reply);
bool reply_error_starts(const redisReply *reply, const char *prefix);

/* The length of an array, or 0. */
size_t reply_count(const redisReply *reply);
/* An element of an array, or NULL. */
const redisReply *reply_at(const redisReply *reply, size_t index);
/* The value after `name` in an array of names and values, or NULL. */
const redisReply *reply_field(const redisReply *reply, const char *name);

/* A string or a status, which is also NUL-terminated; or else "". */
struct text reply_text(const redisReply *reply);
bool reply_is(const redisReply *reply, const char *text);

/* An integer, or a string of digits; or else -1. */
long long reply_number(const redisReply *reply);
/* The value of 1 to 18 decimal digits; or else -1. */
long long reply_digits(struct text text);

/* Takes what precedes the first `separator` off the front of `rest`, and the separator too. */
struct text reply_split(struct text *rest, char separator);
/* Whether a list such as "master,s_down" holds `flag`. */
bool reply_has_flag(struct text flags, const char *flag);

#endif

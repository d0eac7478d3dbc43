/* The options of --redis, under the names that other Redis clients give them. */
#ifndef SIDELOCK_REDIS_URL_OPTIONS_H
#define SIDELOCK_REDIS_URL_OPTIONS_H

#include "sidecar/redis/url.h"

/* Whether `text` begins with the name of an option and '='. */
bool url_begins_with_option(const char *text);

/* These return as url_parse. */
const char *url_take_option(struct url *url, const char *name, const char *value);
const char *url_take_database(struct url *url, const char *text);

/* Replaces one of a URL's strings with a copy of `value`, or with NULL if that is empty or NULL. */
void url_set_string(char **field, const char *value);

#endif

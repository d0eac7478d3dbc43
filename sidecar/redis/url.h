/* The forms of --redis. No message quotes a URL, as any part of a mistyped one may be a secret. */
#ifndef SIDELOCK_REDIS_URL_H
#define SIDELOCK_REDIS_URL_H

#include "sidecar/redis/endpoint.h"

enum {
    URL_HOSTS_MAX = 32
};

#define URL_USUAL_FORM "redis://user:password@host:6379/0"

/* Strings that were not given are NULL. */
struct url {
    struct endpoint *hosts; /* Sentinels if there is a group, or else servers */
    size_t host_count;
    char *group;
    char *user, *password;
    char *sentinel_user, *sentinel_password;
    char *server_name; /* to expect in the certificate */
    int database;
    bool tls, sentinel_tls;
    bool has_sentinel_tls; /* or else it follows `tls` */
};

/* Returns NULL, or else a static message with the cause and the remedy. Either way, url_free. */
const char *url_parse(const char *text, struct url *url);

/* Adds the hosts of `other`, which must agree in all else. Returns as url_parse. */
const char *url_merge(struct url *url, const struct url *other);

/* In one spelling and without credentials. The caller frees it. */
char *url_describe(const struct url *url);

void url_free(struct url *url);

#endif

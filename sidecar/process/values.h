/* The kinds of value that the sidecar's flags take. Each function is a `read` of struct flag. */
#ifndef SIDELOCK_PROCESS_VALUES_H
#define SIDELOCK_PROCESS_VALUES_H

#include <stddef.h>

enum {
    URLS_MAX = 64,
};

struct url_list {
    const char *urls[URLS_MAX];
    size_t count;
};

struct listen_address {
    const char *host; /* NULL for every interface */
    const char *port; /* NULL if there is no address */
};

const char *value_switch(char *text, void *target);         /* bool */
const char *value_text(char *text, void *target);           /* const char * */
const char *value_urls(char *text, void *target);           /* struct url_list */
const char *value_ttl(char *text, void *target);            /* nanos */
const char *value_settle(char *text, void *target);         /* nanos */
const char *value_prefix(char *text, void *target);         /* const char * */
const char *value_identity(char *text, void *target);       /* const char * */
const char *value_socket_mode(char *text, void *target);    /* mode_t */
const char *value_max_memory(char *text, void *target);     /* size_t */
const char *value_listen_address(char *text, void *target); /* struct listen_address */
const char *value_tcp_address(char *text, void *target);    /* the same, with a host */
const char *value_groups(char *text, void *target);         /* struct group_list */
const char *value_log_level(char *text, void *target);      /* enum log_level */
const char *value_log_format(char *text, void *target);     /* enum log_format */

#endif

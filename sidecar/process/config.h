/* The sidecar's settings, from its flags and their SIDELOCK_* variables. */
#ifndef SIDELOCK_PROCESS_CONFIG_H
#define SIDELOCK_PROCESS_CONFIG_H

#include <limits.h>
#include <sys/types.h>
#include <sysexits.h>

#include "common/socket_path.h"
#include "sidecar/history/groups.h"
#include "sidecar/process/flags.h"
#include "sidecar/process/log.h"
#include "sidecar/process/values.h"
#include "sidecar/store/store.h"

/* It points into itself, so it must not be moved. */
struct config {
    /* Complete but for `instance` and, with `dev`, the URL that config_set_redis gives. */
    struct store_config store;
    bool dev;
    struct socket_path socket;
    mode_t socket_mode;
    struct listen_address listen;  /* off if its port is NULL */
    size_t max_memory;             /* 0 if it was not given */
    struct listen_address metrics; /* off if its port is NULL */
    struct group_list groups;
    bool log_leases;
    enum log_level log_level;
    enum log_format log_format;

    /* What the above is made of. */
    struct flag_values values;
    struct url_list redis;
    const char *socket_given;
    char host_name[HOST_NAME_MAX + 1];
};

/* Any but CONFIG_SERVE is the status to exit with. */
enum config_outcome {
    CONFIG_SERVE = -1,
    CONFIG_ANSWERED = EX_OK,   /* the help or the version was printed */
    CONFIG_REFUSED = EX_USAGE, /* the cause and the remedy were printed */
};

/* Overwrites the credentials in `argv`. Only CONFIG_SERVE leaves something for config_free. URLs
 * and files are not examined: store_new does that. */
enum config_outcome config_read(struct config *config, char **argv);

/* Makes this the only URL. It is borrowed. */
void config_set_redis(struct config *config, const char *url);

void config_free(struct config *config);

#endif

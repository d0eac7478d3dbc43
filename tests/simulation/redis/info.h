/* What a server says about itself, in Redis's words. Lines that nobody reads are left out. */
#ifndef SIDELOCK_SIMULATION_REDIS_INFO_H
#define SIDELOCK_SIMULATION_REDIS_INFO_H

#include "tests/simulation/redis/server.h"

enum {
    INFO_TEXT_SIZE = 2048,
};

/* One section of INFO. */
struct text info_section(const struct server *server, const char *section,
                         char out[INFO_TEXT_SIZE]);

/* CLUSTER NODES. */
struct text info_cluster_nodes(const struct server *server, char out[INFO_TEXT_SIZE]);

#endif

/* The store's own code for writing script calls and reading replies and messages, with the script
 * in place of sidecar/redis. */
#ifndef SIDELOCK_SIMULATION_PROTOCOL_H
#define SIDELOCK_SIMULATION_PROTOCOL_H

#include "sidecar/core/store.h"
#include "tests/simulation/script.h"

/* What the sidecar knew when it sent an operation. */
struct caller {
    nanos ttl;
    bool redlock, settling;
};

/* Keys have no prefix, and the primary's record must say that it has been one since 0. The texts
 * of the result last for the run. */
struct store_result protocol_run(struct script *script, const struct command_context *context,
                                 struct caller caller, struct store_op op);

struct news {
    enum store_news kind;
    uint64_t serial;
};

/* What a message on a lock's channel means to a sidecar. */
struct news protocol_read_news(const char *message, uint64_t instance);

#endif

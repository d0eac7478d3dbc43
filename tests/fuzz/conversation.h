/* One whole connection, from its first byte to its close. */
#ifndef SIDELOCK_TESTS_FUZZ_CONVERSATION_H
#define SIDELOCK_TESTS_FUZZ_CONVERSATION_H

#include "tests/fuzz/fuzz.h"
#include "tests/unit/rpc/rig.h"

enum {
    /* An input begins with a plan: how its bytes are cut into writes, and what the service and the
     * client do between them. */
    PLAN_SIZE = 4,
};

/* Sends `opening` and the input after its plan. `check` runs before the client closes. */
void converse(struct text opening, struct text input,
              void (*check)(const struct peer *peer, struct text sent));

#endif

/* redis.call, on a keyspace. A command that is not known here is an error, and fails the run. */
#ifndef SIDELOCK_SIMULATION_COMMANDS_H
#define SIDELOCK_SIMULATION_COMMANDS_H

#include "tests/simulation/keyspace.h"

#include <lua.h>

/* What one call of the script runs on. */
struct command_context {
    struct keyspace *keyspace;
    int64_t now_us;
    void (*published)(void *argument, const char *channel, const char *message);
    void *argument;
};

/* Defines `redis`. The context may change between calls, but not move. */
void commands_register(lua_State *lua, struct command_context *context);

#endif

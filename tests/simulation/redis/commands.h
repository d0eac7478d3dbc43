/* The `redis` table of a script. A command that is not known here fails the run. */
#ifndef SIDELOCK_SIMULATION_REDIS_COMMANDS_H
#define SIDELOCK_SIMULATION_REDIS_COMMANDS_H

#include "tests/simulation/redis/server.h"

#include <lua.h>

/* Defines `redis`. `*caller` is read at each command, and is the client whose script runs. */
void commands_register(lua_State *lua, struct client **caller);

#endif

/* The product's lock script, in the Lua version that Redis embeds. */
#ifndef SIDELOCK_SIMULATION_SCRIPT_H
#define SIDELOCK_SIMULATION_SCRIPT_H

#include "common/text.h"
#include "tests/simulation/commands.h"

#include <hiredis/hiredis.h>

struct script;

/* One serves many runs, as it keeps nothing between calls. */
struct script *script_new(void);
void script_free(struct script *script);

/* `words` are those of an EVALSHA. The reply is valid until the next call. */
const redisReply *script_call(struct script *script, const struct command_context *context,
                              size_t count, const struct text *words);

#endif

/* Runs whatever scripts the sidecars send, in the Lua version that Redis embeds. */
#ifndef SIDELOCK_SIMULATION_REDIS_SCRIPT_H
#define SIDELOCK_SIMULATION_REDIS_SCRIPT_H

#include "tests/simulation/redis/server.h"

/* One serves all servers and many runs, as it keeps nothing but compiled scripts. */
struct scripts *scripts_new(void);
void scripts_free(struct scripts *scripts);

/* The script's number, below 32. It is compiled if it is new. */
int scripts_add(struct scripts *scripts, struct text source);
/* The number of the script with this SHA-1, or -1. */
int scripts_find(const struct scripts *scripts, struct text digest);
/* A copy that lasts until scripts_free. */
struct text scripts_source(const struct scripts *scripts, int script);

/* `words` are the keys and then the arguments. The reply lasts for the run. A script may fail with
 * an error of Redis's, but an error of Lua's fails the run. */
const redisReply *scripts_call(struct scripts *scripts, int script, struct client *client,
                               size_t key_count, size_t count, const struct text *words);

#endif

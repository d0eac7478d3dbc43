/* Writes calls of lua/record and lua/look.lua, and reads what the record answers and announces. */
#ifndef SIDELOCK_STORE_RECORD_H
#define SIDELOCK_STORE_RECORD_H

#include "sidecar/store/primary.h"

/* The key of the record in slot `place`, which is ignored unless slots are spread. `out` has room
 * for OWN_KEY_SIZE_MAX. */
struct text record_key(const struct server *server, int place, char *out);

void record_send_check_in(struct primary *primary, const struct check_in *check_in,
                          redis_reply_fn *answered);

/* Looks at the primary, and writes the look that its trust has begun. */
void record_send_look(struct primary *primary, redis_looked_fn *answered);

/* Asks for the roster, as lua/record/roster.lua describes it. */
void record_send_listing(struct primary *primary, bool forget_old_version, redis_reply_fn *answered,
                         void *argument);

/* These are false if it makes no sense. The texts point into what was read. */
bool record_read_report(const redisReply *reply, struct report *report);
bool record_read_notice(struct text message, struct notice *notice);
/* One line of a listing, which Redis made at `listed_at` on its clock. */
bool record_read_pod(struct text line, nanos listed_at, uint64_t *instance, struct store_pod *pod);

#endif

/* A Cluster's slot may come from a primary that had forgotten its locks and not yet settled. So a
 * slot that is new to its primary, as all are to a new sidecar, is granted from the earliest of:
 *
 *   - the end of all settling, as shown by proofs of every primary that are newer than the move.
 *     A shard that has gone cannot be asked, and counts as settling from then on;
 *   - the time in its primary's record (lua/slots.lua), where sidecars share what they found;
 *   - the settling time after the move. */
#ifndef SIDELOCK_STORE_ARRIVALS_H
#define SIDELOCK_STORE_ARRIVALS_H

#include "sidecar/store/primary.h"

/* A step of a check, which is not waited for: the replies that follow it come later. */
void arrivals_share(struct primary *primary);

/* Takes in the proofs that the primaries have now. */
void arrivals_survey(struct server *server, nanos now);

/* For an acquire that primary_admit has passed, in a slot that is routed to `primary`. May start
 * checks. */
enum admission arrivals_admit(struct primary *primary, uint16_t slot, struct store_result *refusal,
                              nanos now);

#endif

/* The looks, which prove that the configured address still leads to this server. Only sidecar/trust
 * uses this file. */
#ifndef SIDELOCK_TRUST_LOOK_H
#define SIDELOCK_TRUST_LOOK_H

#include "sidecar/trust/trust.h"

/* Notes the fleet's last look. If this sidecar has just made a look, the report shows whether it
 * arrived at this server. Begins another look if the record asks for one. */
void look_take_report(struct trust *trust, const struct report *report, nanos now);

/* The same for a check-in that got an ASK redirection, because the record has migrated ahead of its
 * slot. A look then writes nothing, and consists only of the Cluster's vote on who the primary is.
 * The ASK shows that the slot was still here after that vote. */
void look_take_ask(struct trust *trust, nanos now);

#endif

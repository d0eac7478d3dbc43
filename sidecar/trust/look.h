/* A trust's looks from outside. Private to sidecar/trust. */
#ifndef SIDELOCK_TRUST_LOOK_H
#define SIDELOCK_TRUST_LOOK_H

#include "sidecar/trust/trust.h"

/* Takes in the fleet's last look, finds out whether this sidecar's own arrived here, and begins
 * another if the record asks for one. */
void look_take_report(struct trust *trust, const struct report *report, nanos now);

/* The same when the record has gone ahead of its slot. A look is then only the Cluster's vote, and
 * ASK shows that the slot was still here after it. */
void look_take_ask(struct trust *trust, nanos now);

#endif

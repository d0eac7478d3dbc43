/* Whether an operation may go to a primary now, must wait, or is refused. */
#ifndef SIDELOCK_STORE_ADMISSION_H
#define SIDELOCK_STORE_ADMISSION_H

#include "sidecar/store/primary.h"

enum admission {
    ADMIT_SEND,
    ADMIT_PARK, /* until server_unpark, and no longer than `*until` */
    ADMIT_FAIL, /* `refusal` is filled in */
};

/* `owner` serves the operation's slot. `target` is where it is to go, which differs after ASK. */
enum admission admission_judge(struct primary *owner, const struct primary *target,
                               const struct store_op *op, struct store_result *refusal,
                               nanos *until, nanos now);

/* Whether a grant or a renewal stands that Redis made in `epoch`, and that is heard of now. */
bool admission_confirms(const struct primary *owner, const struct store_op *op, uint64_t epoch,
                        nanos now);

#endif

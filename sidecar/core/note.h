/* A grant's note tells Redis which client holds it, and which value it carries. */
#ifndef SIDELOCK_CORE_NOTE_H
#define SIDELOCK_CORE_NOTE_H

#include "sidecar/core/model.h"

/* The note for a renewal; see store_op. The grant must have a claim. The note has a value only once
 * a client was given the grant, and it is the value of the newest lease that has any. */
struct text note_of_holder(const struct grant *grant, char out[STORE_NOTE_SIZE_MAX]);

/* Makes the record of a success. The caller frees it. */
struct success *note_success(struct text identity, struct text client, nanos at);

#endif

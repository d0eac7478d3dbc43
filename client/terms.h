/* What a lock call asks for: checked, and kept for as long as the lease may have to be resumed. */
#ifndef SIDELOCK_CLIENT_TERMS_H
#define SIDELOCK_CLIENT_TERMS_H

#include "client/sidelock.h"
#include "common/wire.h"

/* One allocation, texts included. */
struct terms {
    nanos max_hold, min_hold, crash_delay; /* 0 for none */
    uint32_t permits;
    bool shared;
    ProtobufCBinaryData owner;
    size_t name_count;
    ProtobufCBinaryData names[];
};

/* On OK the caller frees `*terms`. `default_owner` stands in for an owner that is NULL. These three
 * set sidelock_last_error. */
sidelock_result terms_new(const char *name, const sidelock_lock_options *options,
                          const char *default_owner, struct terms **terms);
sidelock_result terms_check_name(const char *name);
sidelock_result terms_check_wait(int64_t wait_ms);

/* Whether one lease re-enters the other, if both are granted: an owner and a name in common. */
bool terms_overlap(const struct terms *a, const struct terms *b);

/* Whether their first names are the same. */
bool terms_begin_alike(const struct terms *a, const struct terms *b);

/* An AcquireRequest with room for what it points to. Must not be moved once filled. */
struct acquire_message {
    Sidelock__V1__AcquireRequest request;
    Sidelock__V1__Resume resume;
    Google__Protobuf__Duration wait, max_hold, min_hold, crash_delay;
};

/* Fills all but the session, the lease id and the resume. It borrows the texts. */
void terms_to_wire(struct terms *terms, nanos wait, struct acquire_message *message);

#endif

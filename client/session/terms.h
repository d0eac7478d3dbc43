/* What a lock call asks for: checked, and kept for as long as the lease may have to be resumed. */
#ifndef SIDELOCK_CLIENT_SESSION_TERMS_H
#define SIDELOCK_CLIENT_SESSION_TERMS_H

#include "client/session/outcome.h"

/* One allocation, texts included. */
struct terms {
    nanos max_hold, min_hold, crash_delay, once; /* 0 for none */
    uint32_t permits;
    bool shared;
    ProtobufCBinaryData owner, value;
    size_t name_count;
    ProtobufCBinaryData names[];
};

/* On OK the caller frees `*terms`. `default_owner` stands in for an owner that is NULL. */
struct outcome terms_new(const char *name, const sidelock_lock_options *options,
                         const char *default_owner, struct terms **terms);

/* Whether one lease re-enters the other, if both are granted: an owner and a name in common. */
bool terms_overlap(const struct terms *a, const struct terms *b);

#endif

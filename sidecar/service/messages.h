/* Between the core's values and protobuf messages. A message is built in the `room` or the arena
 * that it is given, and may borrow from what it is made of. */
#ifndef SIDELOCK_SERVICE_MESSAGES_H
#define SIDELOCK_SERVICE_MESSAGES_H

#include "common/arena.h"
#include "common/wire.h"
#include "sidecar/core/core.h"
#include "sidecar/store/store.h"

/* Returns NULL, or why the request is invalid. It leaves the rest to core_acquire. */
const char *message_read_request(const struct store_config *config,
                                 const Sidelock__V1__AcquireRequest *message,
                                 struct core_request *request,
                                 struct text names[NAMES_PER_LEASE_MAX]);

enum rpc_code message_code(enum core_result result);

/* Sets the mode and the permits of a message. */
void message_capacity(uint32_t capacity, Sidelock__V1__Mode *mode, uint32_t *permits);

struct validity_message {
    Sidelock__V1__Validity validity;
    Google__Protobuf__Duration held_for, grace;
};

Sidelock__V1__Validity *message_validity(struct validity_message *room,
                                         struct core_validity validity, nanos now);

struct lease_message {
    Sidelock__V1__Lease lease;
    struct validity_message validity, limit;
    Google__Protobuf__Duration hand_over_time;
};

/* `asked_at` is when the request was read. */
Sidelock__V1__Lease *message_lease(struct lease_message *room, const struct core_answer *answer,
                                   uint64_t heartbeats, nanos asked_at);

struct busy_message {
    Sidelock__V1__Busy busy;
    Google__Protobuf__Duration remaining;
    char holder[STORE_IDENTITY_SIZE_MAX];
};

Sidelock__V1__Busy *message_busy(struct busy_message *room, const struct core_answer *answer);

struct loss_message {
    Sidelock__V1__Loss loss;
    Google__Protobuf__Duration grace;
};

/* Its text is static, and NUL-terminated. */
Sidelock__V1__Loss *message_loss(struct loss_message *room, uint64_t lease_id, enum core_loss loss,
                                 nanos ends_at);

struct core_successor message_read_successor(const Sidelock__V1__Successor *message);
Sidelock__V1__Successor *message_offer(Sidelock__V1__Successor *room,
                                       const struct core_offer *offer);

/* The response to an Acquire or a Release, or NULL if the answer is an error. */
const ProtobufCMessage *message_acquired(struct arena *arena, const struct core_answer *answer,
                                         uint64_t heartbeats, nanos asked_at);
const ProtobufCMessage *message_released(Sidelock__V1__ReleaseResponse *room,
                                         const struct core_answer *answer);

/* These borrow nothing. Text is made UTF-8, as other languages reject a string that is not. */
void *message_allocate(struct arena *arena, size_t count, size_t size);
ProtobufCBinaryData message_text(struct arena *arena, struct text text);
Google__Protobuf__Duration *message_duration(struct arena *arena, nanos duration);
Sidelock__V1__Done *message_done(struct arena *arena, const struct core_answer *answer);
Sidelock__V1__Lock *message_lock(struct arena *arena, struct text name,
                                 const struct store_view *view);

#endif

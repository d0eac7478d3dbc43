/* Between C values and the fields of the generated messages, where every string is bytes. */
#ifndef SIDELOCK_COMMON_WIRE_H
#define SIDELOCK_COMMON_WIRE_H

#include <sidelock/v1/locks.pb-c.h>

#include "common/clock.h"
#include "common/text.h"

#define WIRE_SERVICE "sidelock.v1.Locks"
#define WIRE_API_LEVEL 2

/* Those of gRPC's status codes that are in use. ttrpc shares them. */
enum rpc_code {
    RPC_OK = 0,
    RPC_CANCELLED = 1,
    RPC_INVALID_ARGUMENT = 3,
    RPC_DEADLINE_EXCEEDED = 4,
    RPC_NOT_FOUND = 5,
    RPC_RESOURCE_EXHAUSTED = 8,
    RPC_FAILED_PRECONDITION = 9,
    RPC_ABORTED = 10,
    RPC_UNIMPLEMENTED = 12,
    RPC_INTERNAL = 13,
    RPC_UNAVAILABLE = 14,
};

/* Both borrow. */
static inline struct text wire_to_text(ProtobufCBinaryData field)
{
    return (struct text){field.data ? (const char *)field.data : "", field.len};
}

static inline ProtobufCBinaryData wire_from_text(struct text text)
{
    return (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
}

/* Fills `field` and returns it. A negative duration becomes zero. */
Google__Protobuf__Duration *wire_from_duration(Google__Protobuf__Duration *field, nanos duration);

/* `absent` for NULL, -1 for a negative or malformed duration, NEVER for one too long to count. */
nanos wire_to_duration(const Google__Protobuf__Duration *field, nanos absent);

#endif

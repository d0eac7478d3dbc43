#include "client/session/outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct outcome outcome_of(sidelock_result result, const char *format, ...)
{
    char message[OUTCOME_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return (struct outcome){.result = result, .text = strdup(message)};
}

static char *copy_field(ProtobufCBinaryData field)
{
    struct text text = wire_to_text(field);
    return strndup(text.data, text.size);
}

struct outcome outcome_of_busy(const Sidelock__V1__Busy *busy)
{
    return (struct outcome){SIDELOCK_BUSY, copy_field(busy->name), copy_field(busy->holder),
                            wire_to_duration(busy->remaining_ttl, -1), -1};
}

struct outcome outcome_of_done(const Sidelock__V1__Done *done)
{
    return (struct outcome){SIDELOCK_DONE, copy_field(done->client), copy_field(done->holder),
                            wire_to_duration(done->remaining, -1), wire_to_duration(done->age, -1)};
}

struct outcome outcome_of_refusal(const struct ttrpc_response *response)
{
    sidelock_result result = SIDELOCK_UNAVAILABLE;
    if (response->code == RPC_INVALID_ARGUMENT) {
        result = SIDELOCK_INVALID;
    } else if (response->code == RPC_FAILED_PRECONDITION) {
        result = SIDELOCK_NOT_HELD;
    } else if (response->code == RPC_ABORTED) {
        result = SIDELOCK_LOST;
    } else if (response->code == RPC_CANCELLED) {
        result = SIDELOCK_CANCELLED;
    }
    if (response->message.size == 0) {
        return outcome_of(result, "the sidecar refused the call with code %d", response->code);
    }
    return outcome_of(result, "%.*s", TEXT_ARGS(response->message));
}

void outcome_free(struct outcome *outcome)
{
    free(outcome->text);
    free(outcome->holder);
    *outcome = (struct outcome){0};
}

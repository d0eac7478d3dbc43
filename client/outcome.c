#include "client/outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/duration.h"
#include "common/name.h"

static _Thread_local struct {
    char message[OUTCOME_MESSAGE_SIZE];
    char name[NAME_SIZE_MAX + 1];
    char holder[LABEL_SIZE_MAX + 1];
    sidelock_busy busy;
} latest;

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
                            wire_to_duration(busy->remaining_ttl, -1)};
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

static void publish_busy(const struct outcome *outcome)
{
    (void)snprintf(latest.name, sizeof latest.name, "%s", outcome->text ? outcome->text : "");
    (void)snprintf(latest.holder, sizeof latest.holder, "%s",
                   outcome->holder ? outcome->holder : "");
    latest.busy.remaining_ttl_ms = to_milliseconds(outcome->remaining_ttl);

    char name[256];
    char holder[256];
    (void)snprintf(latest.message, sizeof latest.message,
                   "\"%s\" is held by %s, for %s more unless it is renewed",
                   text_escape(text_of(latest.name), name, sizeof name),
                   text_escape(text_of(latest.holder), holder, sizeof holder),
                   duration_format(clock_max(outcome->remaining_ttl, 0)).text);
}

sidelock_result outcome_publish(struct outcome outcome)
{
    sidelock_result result = outcome.result;
    if (result == SIDELOCK_BUSY) {
        publish_busy(&outcome);
    } else if (result != SIDELOCK_OK) {
        text_escape(text_of(outcome.text ? outcome.text : OUT_OF_MEMORY), latest.message,
                    sizeof latest.message);
    }
    outcome_free(&outcome);
    return result;
}

const char *sidelock_last_error(void)
{
    return latest.message;
}

const sidelock_busy *sidelock_last_busy(void)
{
    latest.busy.name = latest.name;
    latest.busy.holder = latest.holder;
    return &latest.busy;
}

const char *sidelock_result_name(sidelock_result result)
{
    static const char *const names[] = {
        [SIDELOCK_OK] = "ok",
        [SIDELOCK_BUSY] = "busy",
        [SIDELOCK_UNAVAILABLE] = "unavailable",
        [SIDELOCK_LOST] = "lost",
        [SIDELOCK_NOT_HELD] = "not held",
        [SIDELOCK_INVALID] = "invalid",
        [SIDELOCK_CANCELLED] = "cancelled",
    };
    return (size_t)result < sizeof names / sizeof *names ? names[result] : "unknown";
}

#include "client/thread.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "common/duration.h"

static _Thread_local struct {
    uint64_t number;
    char owner[32];
    char message[OUTCOME_MESSAGE_SIZE];
    struct party {
        char text[NAME_SIZE_MAX + 1], holder[LABEL_SIZE_MAX + 1];
    } busy_party, done_party;
    sidelock_busy busy;
    sidelock_done done;
} self;

uint64_t thread_number(void)
{
    static _Atomic uint64_t threads;
    return self.number = self.number ? self.number : ++threads;
}

const char *thread_owner(void)
{
    if (self.owner[0] == '\0') {
        (void)snprintf(self.owner, sizeof self.owner, "<thread %" PRIu64 ">", thread_number());
    }
    return self.owner;
}

sidelock_result sidelock_internal_publish(struct outcome outcome)
{
    sidelock_result result = outcome.result;
    if (result == SIDELOCK_OK) {
        return result;
    }
    char words[OUTCOME_MESSAGE_SIZE];
    (void)snprintf(words, sizeof words, "%s", outcome.text ? outcome.text : OUT_OF_MEMORY);
    struct party *party = result == SIDELOCK_BUSY ? &self.busy_party : &self.done_party;
    if (result == SIDELOCK_BUSY || result == SIDELOCK_DONE) {
        (void)snprintf(party->text, sizeof party->text, "%s", outcome.text ? outcome.text : "");
        (void)snprintf(party->holder, sizeof party->holder, "%s",
                       outcome.holder ? outcome.holder : "");
    }
    if (result == SIDELOCK_BUSY) {
        self.busy.remaining_ttl_ms = to_milliseconds(outcome.remaining);
        (void)snprintf(words, sizeof words,
                       "\"%.255s\" is held by %s, for %s more unless it is renewed", party->text,
                       party->holder, duration_format(clock_max(outcome.remaining, 0)).text);
    } else if (result == SIDELOCK_DONE) {
        self.done.remaining_ms = to_milliseconds(outcome.remaining);
        self.done.age_ms = to_milliseconds(outcome.age);
        (void)snprintf(words, sizeof words, "the job succeeded on %s, %s ago", party->holder,
                       duration_format(clock_max(outcome.age, 0)).text);
    }
    text_escape(text_of(words), self.message, sizeof self.message);
    outcome_free(&outcome);
    return result;
}

const char *sidelock_last_error(void)
{
    return self.message;
}

const sidelock_busy *sidelock_last_busy(void)
{
    self.busy.name = self.busy_party.text;
    self.busy.holder = self.busy_party.holder;
    return &self.busy;
}

const sidelock_done *sidelock_last_done(void)
{
    self.done.client = self.done_party.text;
    self.done.holder = self.done_party.holder;
    return &self.done;
}

const char *sidelock_result_name(sidelock_result result)
{
    static const char *const names[] = {"ok",       "busy",    "unavailable", "lost",
                                        "not held", "invalid", "cancelled",   "done"};
    return (size_t)result < sizeof names / sizeof *names ? names[result] : "unknown";
}

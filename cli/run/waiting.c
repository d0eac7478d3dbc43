#include "cli/run/waiting.h"

#include <poll.h>
#include <stdlib.h>

#include "cli/run/notes.h"
#include "cli/words.h"

enum stage {
    STAGE_DUE, /* a request is to be made */
    STAGE_ASKING,
    STAGE_GRANTED,
    STAGE_OVER, /* with no lock */
};

struct waiter {
    const struct run *run;
    sidelock *handle;
    enum stage stage;
    nanos deadline;
    /* The first request only tries, to learn what the wait is for. */
    bool has_tried;
    /* As by Ctrl-Z. A stopped job gives up its place in the queue, and starts nothing. */
    bool paused;
    uint64_t request;
    sidelock_lease lease;
    int exit_status;
};

void waiting_for_input(const struct run *run, sidelock *handle, nanos until)
{
    struct pollfd inputs[] = {{.fd = run->signals.descriptor, .events = POLLIN},
                              {.fd = run->front_died ? -1 : run->channel, .events = POLLIN},
                              {.fd = sidelock_fd(handle), .events = POLLIN}};
    nanos left = clock_max(until - clock_now(), 0);
    struct timespec timeout = {left / SECOND, left % SECOND};
    ppoll(inputs, sizeof inputs / sizeof *inputs, until == NEVER ? NULL : &timeout, NULL);
}

static void give_up(struct waiter *waiter, int exit_status)
{
    waiter->stage = STAGE_OVER;
    waiter->exit_status = exit_status;
}

static int64_t milliseconds_left(const struct waiter *waiter)
{
    if (waiter->deadline == NEVER) {
        return SIDELOCK_FOREVER;
    }
    return (clock_max(waiter->deadline - clock_now(), 0) + MILLISECOND - 1) / MILLISECOND;
}

static void skip_job(struct waiter *waiter)
{
    const struct arguments *arguments = waiter->run->arguments;
    const sidelock_done *done = sidelock_last_done();
    if (!arguments->quiet) {
        notes_say(waiter->run->channel,
                  "'%s' is done: %s%s%s succeeded at %s, %s ago; it may run again in %s",
                  arguments->operands[0], done->client, *done->client ? " on " : "", done->holder,
                  words_moment(done->age_ms).text, words_duration(done->age_ms).text,
                  words_duration(done->remaining_ms).text);
    }
    give_up(waiter, EXIT_SUCCESS);
}

static void follow_refusal(struct waiter *waiter, sidelock_result result)
{
    const struct arguments *arguments = waiter->run->arguments;
    bool may_pass = result == SIDELOCK_BUSY || result == SIDELOCK_UNAVAILABLE;
    bool goes_on = may_pass && !waiter->has_tried && milliseconds_left(waiter) > 0;
    if (result != SIDELOCK_BUSY || !arguments->quiet) {
        notes_say(waiter->run->channel, "%s%s", goes_on ? "waiting: " : "", sidelock_last_error());
    }
    waiter->has_tried = true;
    if (goes_on) {
        waiter->stage = STAGE_DUE;
    } else {
        give_up(waiter,
                result == SIDELOCK_BUSY ? arguments->busy_status : output_status_of(result));
    }
}

static void ask(struct waiter *waiter)
{
    const struct arguments *arguments = waiter->run->arguments;
    sidelock_lock_options options = arguments->lock;
    options.more_names = arguments->operands + 1;
    options.more_name_count = arguments->operand_count - 1;
    int64_t wait_ms = waiter->has_tried ? milliseconds_left(waiter) : 0;
    sidelock_result result = sidelock_lock_async(waiter->handle, arguments->operands[0], wait_ms,
                                                 &options, NULL, &waiter->request);
    waiter->stage = STAGE_ASKING;
    if (result != SIDELOCK_OK) {
        waiter->has_tried = true;
        follow_refusal(waiter, result);
    }
}

static void read_events(struct waiter *waiter)
{
    sidelock_event event;
    while (sidelock_next_event(waiter->handle, &event)) {
        if (event.type != SIDELOCK_EVENT_LOCK) {
            continue;
        }
        if (event.result == SIDELOCK_OK) {
            waiter->stage = STAGE_GRANTED;
            waiter->lease = event.lease;
        } else if (event.result == SIDELOCK_DONE) {
            skip_job(waiter);
        } else if (event.result == SIDELOCK_CANCELLED) {
            waiter->stage = STAGE_DUE;
        } else {
            follow_refusal(waiter, event.result);
        }
    }
}

static void read_signals(struct waiter *waiter)
{
    struct signalfd_siginfo signal;
    while (signals_next(&waiter->run->signals, &signal)) {
        int number = (int)signal.ssi_signo;
        if (signals_is_fatal(number)) {
            give_up(waiter, EXIT_SIGNAL_BASE + number);
        } else if (number == SIGCONT) {
            waiter->paused = false;
        } else if (signals_is_stop(number)) {
            waiter->paused = true;
            sidelock_cancel(waiter->handle, waiter->request);
            notes_tell(waiter->run->channel, NOTE_STOPPED, number);
        }
    }
}

static void read_notes(struct waiter *waiter)
{
    struct note note;
    enum notes_state state;
    while ((state = notes_receive(waiter->run->channel, &note)) == NOTES_RECEIVED) {
        waiter->paused = false; /* the front's only note is that it cannot stop */
    }
    if (state == NOTES_CLOSED) {
        give_up(waiter, EXIT_SIGNAL_BASE + SIGKILL);
    }
}

bool waiting_for_lock(const struct run *run, sidelock *handle, sidelock_lease *lease,
                      int *exit_status)
{
    int64_t wait_ms = run->arguments->wait_ms;
    struct waiter waiter = {
        .run = run,
        .handle = handle,
        .deadline = wait_ms == SIDELOCK_FOREVER ? NEVER : clock_now() + wait_ms * MILLISECOND,
    };
    while (waiter.stage != STAGE_OVER && (waiter.stage != STAGE_GRANTED || waiter.paused)) {
        if (waiter.stage == STAGE_DUE && !waiter.paused) {
            ask(&waiter);
        } else {
            waiting_for_input(run, handle, NEVER);
            read_events(&waiter);
            read_signals(&waiter);
            read_notes(&waiter);
        }
    }
    *lease = waiter.lease;
    *exit_status = waiter.exit_status;
    return waiter.stage == STAGE_GRANTED;
}

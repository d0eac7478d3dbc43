#include "cli/run/once.h"

#include <stdlib.h>

#include "cli/run/notes.h"
#include "cli/run/waiting.h"

/* Twice what a failover and the longest pause after it take with the usual settings. */
#define PATIENCE (120 * SECOND)

/* Asks for the job as anybody would. If it is granted, the success was lost and is stated again. */
static bool is_known(const struct run *run, sidelock *handle, nanos until, nanos done_until)
{
    struct arguments again = *run->arguments;
    struct run asking = *run;
    asking.arguments = &again;
    again.quiet = true;
    again.busy_status = EXIT_BUSY;
    for (nanos now; (now = clock_now()) < until;) {
        again.wait_ms = (until - now) / MILLISECOND;
        again.lock = (sidelock_lock_options)SIDELOCK_LOCK_OPTIONS_INIT;
        again.lock.once_ms = (done_until - now) / MILLISECOND + 1;
        sidelock_lease lease;
        int status;
        if (!waiting_for_lock(&asking, handle, &lease, &status)) {
            return status == EXIT_SUCCESS;
        }
        sidelock_mark_done(handle, &lease);
        if (sidelock_unlock(handle, &lease) == SIDELOCK_OK) {
            return true;
        }
    }
    return false;
}

void once_confirm(const struct run *run, sidelock *handle, nanos granted_at)
{
    nanos done_until = granted_at + run->arguments->lock.once_ms * MILLISECOND;
    notes_say(run->channel, "the job has succeeded, but Redis has not confirmed that yet");
    if (is_known(run, handle, clock_min(done_until, clock_now() + PATIENCE), done_until)) {
        notes_say(run->channel, "its success is recorded");
    } else {
        notes_say(run->channel, "its success may not be recorded, so the job may be run again");
    }
}

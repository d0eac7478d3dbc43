/* The guard: keeps the job within the lease. See run.h.
 *
 * The time to stop, from the loss of the lease until somebody else may be granted, is spent so:
 *
 *   0      TERM to the job
 *   3/4    KILL to the job
 *   7/8    the tripwire's deadline, in case the guard has not got that far */
#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/descendants.h"
#include "cli/run/job.h"
#include "cli/run/label.h"
#include "cli/run/notes.h"
#include "cli/run/once.h"
#include "cli/run/waiting.h"
#include "cli/words.h"
#include "client/sharing.h"

/* For processes that outlive the command: to end by themselves, as a `tee` of its output does; and
 * then to obey TERM. */
#define LEFTOVERS_LINGER (500 * MILLISECOND)
#define LEFTOVERS_STOP (5 * SECOND)
#define SHORTEST_SLEEP (10 * MILLISECOND)

struct guard {
    struct run *run;
    sidelock *handle;
    sidelock_lease lease;
    struct tripwire tripwire;
    struct job job;
    nanos granted_at;
    nanos term_at, kill_at; /* they only ever come closer */
    bool sent_term, lost;
};

static int system_failure(const struct run *run, const char *action)
{
    notes_say(run->channel, "cannot %s: %s; check the limits on processes and open files", action,
              strerror(errno));
    return EXIT_SYSTEM;
}

static void stop_job_by(struct guard *guard, nanos term_at, nanos kill_at)
{
    guard->term_at = clock_min(guard->term_at, term_at);
    guard->kill_at = clock_min(guard->kill_at, kill_at);
}

/* Call it just after the library reported the loss. */
static void note_loss(struct guard *guard)
{
    if (!guard->lost) {
        notes_say(guard->run->channel, "lost the lock: %s", sidelock_last_error());
    }
    guard->lost = true;
}

/* Returns when to look again: renewals raise no event, and the tripwire must be moved along. */
static nanos follow_lease(struct guard *guard, nanos now)
{
    struct sharing_times times;
    bool held = sharing_lease_times(guard->handle, &guard->lease, &times) == SIDELOCK_OK;
    nanos time_to_stop = times.ends_at - times.held_until;
    if (!held) {
        note_loss(guard);
        stop_job_by(guard, now, times.ends_at - time_to_stop / 4);
    }
    if (guard->kill_at > now) {
        tripwire_set_deadline(&guard->tripwire, times.ends_at - time_to_stop / 8);
    }
    return held ? clock_min(times.held_until, now + clock_max(time_to_stop, SHORTEST_SLEEP))
                : NEVER;
}

/* Sends what is due, and returns when the next signal is. */
static nanos enforce_stop(struct guard *guard, nanos now)
{
    if (now >= guard->kill_at) {
        job_kill(&guard->job);
        tripwire_set_deadline(&guard->tripwire, NEVER);
        return now + DESCENDANTS_SEARCH_INTERVAL;
    }
    if (now >= guard->term_at && !guard->sent_term) {
        guard->sent_term = true;
        job_terminate(&guard->job);
        if (!guard->lost) {
            notes_say(guard->run->channel, "stopping the processes that the command left behind");
        }
    }
    return guard->sent_term ? guard->kill_at : clock_min(guard->term_at, guard->kill_at);
}

static void read_input(struct guard *guard)
{
    sidelock_event event; /* a loss, which follow_lease sees too */
    while (sidelock_next_event(guard->handle, &event)) {
    }
    struct signalfd_siginfo signal;
    while (signals_next(&guard->run->signals, &signal)) {
        if (signal.ssi_signo != SIGCHLD) {
            job_pass_signal(&guard->job, (int)signal.ssi_signo);
        }
    }
    struct note note;
    enum notes_state state;
    while ((state = notes_receive(guard->run->channel, &note)) == NOTES_RECEIVED) {
        job_cannot_stop(&guard->job, note.signal);
    }
    if (state == NOTES_CLOSED) {
        guard->run->front_died = true;
        stop_job_by(guard, 0, 0);
    }
}

/* A job that is being stopped is stopped whole. */
static bool lets_go(const struct guard *guard)
{
    return guard->run->arguments->spares_leftovers && !guard->job.command && !guard->lost &&
           !guard->run->front_died;
}

static void guard_job(struct guard *guard)
{
    while (job_reap(&guard->job)) {
        nanos now = clock_now();
        if (!guard->job.command) {
            stop_job_by(guard, now + LEFTOVERS_LINGER, now + LEFTOVERS_LINGER + LEFTOVERS_STOP);
        }
        nanos next_look = follow_lease(guard, now);
        if (lets_go(guard)) {
            tripwire_take_down(&guard->tripwire);
            break;
        }
        nanos next_signal = enforce_stop(guard, now);
        nanos next_survey = job_survey(&guard->job, &guard->tripwire, now);
        waiting_for_input(guard->run, guard->handle,
                          clock_min(next_look, clock_min(next_signal, next_survey)));
        read_input(guard);
    }
    tripwire_set_deadline(&guard->tripwire, NEVER);
    job_finish(&guard->job);
}

static void release(struct guard *guard)
{
    bool is_done = guard->run->arguments->lock.once_ms > 0 && guard->job.status == 0 &&
                   !guard->lost && sidelock_mark_done(guard->handle, &guard->lease) == SIDELOCK_OK;
    sidelock_result result = sidelock_unlock(guard->handle, &guard->lease);
    if (result == SIDELOCK_LOST) {
        note_loss(guard);
    } else if (result != SIDELOCK_OK && is_done) {
        once_confirm(guard->run, guard->handle, guard->granted_at);
    } else if (result != SIDELOCK_OK && !guard->lost) {
        notes_say(guard->run->channel, "%s", sidelock_last_error());
    }
}

static bool export_lease(const struct guard *guard)
{
    const struct arguments *arguments = guard->run->arguments;
    char *names = words_join(arguments->operands, arguments->operand_count, "\n");
    bool exported = setenv("SIDELOCK_NAME", names, 1) == 0 &&
                    setenv("SIDELOCK_FENCING_TOKEN", words_token(guard->lease.token).text, 1) == 0;
    free(names);
    return exported;
}

static int work_under_lease(struct guard *guard)
{
    guard->granted_at = clock_now();
    follow_lease(guard, guard->granted_at);
    bool started =
        !guard->lost && export_lease(guard) && job_start(&guard->job, guard->run, &guard->tripwire);
    if (!started) {
        int status = guard->lost ? EXIT_LOST : system_failure(guard->run, "start the command");
        tripwire_set_deadline(&guard->tripwire, NEVER);
        sharing_give_back(guard->handle, &guard->lease);
        return status;
    }
    guard_job(guard);

    /* To the sidecar, a crash is a hang-up with no release. With no crash delay, a command that
     * was killed gets a release all the same, so that the lock is free by the time `run` ends. */
    int status = guard->job.status;
    bool delays = WIFSIGNALED(status) && !guard->lost && guard->run->arguments->lock.crash_delay_ms;
    if (!guard->run->front_died && !delays) {
        release(guard);
    }
    if (guard->lost) {
        return EXIT_LOST;
    }
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool keep_connection(int descriptor, void *anchor)
{
    return anchor_keep(anchor, descriptor);
}

int guard_main(struct run *run)
{
    struct guard guard = {.run = run, .term_at = NEVER, .kill_at = NEVER};
    prctl(PR_SET_NAME, "sidelock-guard");
    if (setpgid(0, 0) != 0 || !descendants_adopt() || !tripwire_open(&guard.tripwire)) {
        return system_failure(run, "guard a command");
    }
    sidelock_result result = sidelock_open(&guard.handle, run->arguments->socket);
    if (result != SIDELOCK_OK) {
        notes_say(run->channel, "%s", sidelock_last_error());
        return output_status_of(result);
    }
    sharing_set_hook(guard.handle, keep_connection, &run->anchor);
    char label[LABEL_SIZE_MAX];
    label_describe(run, label);
    sharing_set_label(guard.handle, label);
    if (sidelock_fd(guard.handle) < 0) {
        return system_failure(run, "wait for the sidecar");
    }
    int status;
    if (waiting_for_lock(run, guard.handle, &guard.lease, &status)) {
        status = work_under_lease(&guard);
    } else {
        /* A signal may have come together with the grant. */
        sharing_give_back(guard.handle, &guard.lease);
    }
    /* This waits a moment for a sidecar that is restarting. */
    sidelock_close(guard.handle);
    anchor_empty(&run->anchor);
    return status;
}

/* The front: to whoever started `run`, it behaves as the command would. See run.h. */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/descendants.h"
#include "cli/run/notes.h"
#include "cli/run/run.h"

struct front {
    struct run *run;
    pid_t guard;
    int asked_to_stop; /* by this signal, and not continued since; or 0 */
    bool saw_ctrl_c;   /* it came to the front's group */
    bool owes_ctrl_c;  /* it came to the command's group instead */
};

static void pass_on_signals(struct front *front)
{
    struct signalfd_siginfo signal;
    while (signals_next(&front->run->signals, &signal)) {
        int number = (int)signal.ssi_signo;
        if (signals_is_stop(number) || number == SIGCONT) {
            front->asked_to_stop = number == SIGCONT ? 0 : number;
        }
        front->saw_ctrl_c |= number == SIGINT && signal.ssi_code == SI_KERNEL;
        if (number != SIGCHLD) {
            kill(front->guard, number);
        }
    }
}

/* The kernel stops neither PID 1 nor a group that has no shell above it. */
static void stop(struct front *front, int signal, bool whole_group)
{
    signals_suffer(signal, whole_group);
    sigset_t pending;
    sigpending(&pending);
    if (!sigismember(&pending, SIGCONT)) {
        notes_tell(front->run->channel, NOTE_CANNOT_STOP, signal);
    }
    front->asked_to_stop = 0;
}

static void follow_note(struct front *front, const struct note *note, bool guard_lives)
{
    if (note->kind == NOTE_SAY) {
        output_say("%s", note->text);
    } else if (note->kind == NOTE_INTERRUPTED) {
        front->owes_ctrl_c = true;
    } else if (guard_lives && note->kind == NOTE_STOP_GROUP) {
        stop(front, note->signal, true);
    } else if (guard_lives && note->kind == NOTE_STOPPED && front->asked_to_stop) {
        stop(front, front->asked_to_stop, false);
    }
}

/* Returns whether more may come. */
static bool follow_notes(struct front *front, bool guard_lives)
{
    struct note note;
    enum notes_state state;
    while ((state = notes_receive(front->run->channel, &note)) == NOTES_RECEIVED) {
        follow_note(front, &note, guard_lives);
    }
    return state != NOTES_CLOSED;
}

/* Reaps the other children too: PID 1 inherits every orphan. */
static bool reap_guard(const struct front *front, int *status)
{
    pid_t child;
    while ((child = waitpid(-1, status, WNOHANG | __WALL)) > 0 && child != front->guard) {
    }
    return child > 0;
}

static int wait_for_guard(struct front *front)
{
    struct pollfd inputs[] = {{.fd = front->run->signals.descriptor, .events = POLLIN},
                              {.fd = front->run->channel, .events = POLLIN}};
    for (;;) {
        poll(inputs, 2, -1);
        pass_on_signals(front);
        int status;
        if (reap_guard(front, &status)) {
            return status;
        }
        if (!follow_notes(front, true)) {
            inputs[1].fd = -1;
        }
    }
}

static bool has_children(void)
{
    pid_t child;
    while ((child = waitpid(-1, NULL, WNOHANG | __WALL)) > 0) {
    }
    return child == 0;
}

static void kill_orphaned_job(const struct front *front)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    struct descendants job = {0};
    while (has_children()) {
        descendants_search(&job);
        descendants_signal(&job, SIGKILL, 0);
        sigtimedwait(&child_ended, NULL, &(struct timespec){0, DESCENDANTS_SEARCH_INTERVAL});
    }
    descendants_free(&job);
    terminal_take_back(&front->run->terminal, 0);
}

int front_main(struct run *run, pid_t guard)
{
    struct front front = {.run = run, .guard = guard};
    int status = wait_for_guard(&front);
    if (WIFSIGNALED(status)) {
        kill_orphaned_job(&front);
    }
    /* Hang up before printing, which may block. */
    anchor_close(&run->anchor);
    follow_notes(&front, false);
    if (WIFSIGNALED(status)) {
        output_say("lost the lock: the process that guards it was killed, or frozen until the "
                   "lease ran out, so the command was killed too");
        return EXIT_LOST;
    }
    /* A shell leaves its loop or script only if Ctrl-C reached it, and also ended its child. */
    if (WEXITSTATUS(status) == EXIT_SIGNAL_BASE + SIGINT &&
        (front.saw_ctrl_c || front.owes_ctrl_c)) {
        signals_suffer(SIGINT, front.owes_ctrl_c);
    }
    return WEXITSTATUS(status);
}

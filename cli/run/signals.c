#include "cli/run/signals.h"

#include <unistd.h>

bool signals_capture(struct signals *signals)
{
    /* Where CHLD is ignored, children leave no exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->first_child_action);

    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigset_t captured;
    sigfillset(&captured);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        sigdelset(&captured, faults[i]);
    }
    sigprocmask(SIG_BLOCK, &captured, &signals->first_mask);

    /* These come from our own writes to stderr, and are not for the command. */
    sigdelset(&captured, SIGPIPE);
    sigdelset(&captured, SIGXFSZ);
    signals->descriptor = signalfd(-1, &captured, SFD_NONBLOCK | SFD_CLOEXEC);
    return signals->descriptor >= 0;
}

void signals_restore(const struct signals *signals)
{
    sigaction(SIGCHLD, &signals->first_child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals->first_mask, NULL);
}

bool signals_next(const struct signals *signals, struct signalfd_siginfo *signal)
{
    return read(signals->descriptor, signal, sizeof *signal) == sizeof *signal;
}

bool signals_is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

bool signals_is_fatal(int number)
{
    struct sigaction action;
    sigaction(number, NULL, &action);
    bool harmless =
        number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
    return action.sa_handler != SIG_IGN && !harmless && !signals_is_stop(number);
}

void signals_suffer(int number, bool whole_group)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    kill(whole_group ? 0 : getpid(), number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

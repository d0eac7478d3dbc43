/* Signals as input: both processes of `run` block them, and read them from a descriptor. */
#ifndef SIDELOCK_CLI_RUN_SIGNALS_H
#define SIDELOCK_CLI_RUN_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

struct signals {
    int descriptor; /* after fork, each process reads its own signals from it */
    sigset_t first_mask;
    struct sigaction first_child_action;
};

/* False with errno set. */
bool signals_capture(struct signals *signals);

/* Puts back what this program was started with, for the command to inherit. */
void signals_restore(const struct signals *signals);

/* Never blocks. False if none is pending. */
bool signals_next(const struct signals *signals, struct signalfd_siginfo *signal);

/* TSTP, TTIN or TTOU. */
bool signals_is_stop(int number);

/* Whether it would have ended this process, had it not been blocked. */
bool signals_is_fatal(int number);

/* Sends it to this process, or to its whole group, and lets it take effect here. */
void signals_suffer(int number, bool whole_group);

#endif

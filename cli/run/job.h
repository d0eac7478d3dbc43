/* The command and all that it starts, as the guard's children: signals, job control and reaping. */
#ifndef SIDELOCK_CLI_RUN_JOB_H
#define SIDELOCK_CLI_RUN_JOB_H

#include "cli/run/descendants.h"
#include "cli/run/run.h"
#include "cli/run/tripwire.h"

struct job {
    struct run *run;
    pid_t command; /* 0 once it has ended */
    pid_t group;   /* 0 once it is empty, as the number may then be used again */
    int status;    /* the command's, as from wait */
    struct descendants descendants;
    nanos survey_at;
    bool has_terminal;
    bool passed_interrupt; /* INT came through the front */
    bool was_hung_up;
};

/* Starts the command in a group of its own. False with errno set. */
bool job_start(struct job *job, struct run *run, const struct tripwire *tripwire);

/* Reaps, and deals with a command that stopped. Returns whether any process of the job is left. */
bool job_reap(struct job *job);

/* Adds to the tripwire the process groups that the job has made, if it is time to look for them.
 * Returns when it next is. */
nanos job_survey(struct job *job, struct tripwire *tripwire, nanos now);

/* Passes on a signal that was sent to `run`. */
void job_pass_signal(struct job *job, int signal);

/* For NOTE_CANNOT_STOP. */
void job_cannot_stop(struct job *job, int signal);

/* TERM or KILL to every process of the job, also those that left its group. */
void job_terminate(struct job *job);
void job_kill(struct job *job);

/* Once no process is left, or the rest are let go. Gives the terminal back. */
void job_finish(struct job *job);

#endif

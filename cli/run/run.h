/* `sidelock run` is two processes above the command, each in a process group of its own:
 *
 *   front       The process that was started. It passes signals down, prints, and stops when the
 *     |         command stops.
 *   guard       Takes the lock, starts the command and ends it in time. No terminal stops it, and
 *     |         it writes to nothing that could block.
 *   command     With all that it starts, "the job". Its orphans go to the guard, or else the front.
 *
 * The sidecar frees the lock when the guard releases it, which it does only when no process of the
 * job is left, or when the front, the guard and the job have all hung up (anchor.h). With --close,
 * what the command leaves behind stops being part of the job when the command ends.
 *
 *   the front is killed     the guard kills the job
 *   the front is frozen     the guard needs nothing from it
 *   the guard is killed     the kernel kills the job's groups (tripwire.h), the front the rest
 *   both are killed         the kernel as above; a group too new for that keeps the lock held
 *   the guard is frozen     the kernel kills the guard before the lease ends; then as above
 */
#ifndef SIDELOCK_CLI_RUN_RUN_H
#define SIDELOCK_CLI_RUN_RUN_H

#include <sys/resource.h>
#include <sys/types.h>

#include "cli/arguments.h"
#include "cli/run/anchor.h"
#include "cli/run/signals.h"
#include "cli/run/terminal.h"

/* What the front prepares, and the guard inherits. */
struct run {
    const struct arguments *arguments;
    char **program;
    pid_t front;
    struct signals signals;
    struct terminal terminal;
    struct anchor anchor;
    struct rlimit open_files; /* as it was, for the command to inherit */
    int channel;              /* this process's end */
    bool front_died;
};

/* Each is the rest of its process's life, and returns the exit status. */
int front_main(struct run *run, pid_t guard);
int guard_main(struct run *run);

#endif

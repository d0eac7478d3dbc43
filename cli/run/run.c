#include "cli/run/run.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/run/descendants.h"
#include "cli/run/notes.h"

static int cannot_begin(void)
{
    output_say("cannot start: %s; check the limits on processes and open files", strerror(errno));
    return EXIT_SYSTEM;
}

/* The tripwire takes two for each process group. The same limit bounds the descriptors that lie in
 * messages, as the anchor's does, counted over all of this user's processes. */
static void raise_limit_on_open_files(struct run *run)
{
    getrlimit(RLIMIT_NOFILE, &run->open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){run->open_files.rlim_max, run->open_files.rlim_max});
}

int command_run(const struct arguments *arguments)
{
    char *shell[] = {"/bin/sh", "-c", "--", arguments->script, NULL};
    struct run run = {
        .arguments = arguments,
        .program = arguments->script ? shell : arguments->program,
        .front = getpid(),
        .terminal = terminal_open(),
    };
    int ends[2];
    if (!signals_capture(&run.signals) || !descendants_adopt() || !notes_open(ends) ||
        !anchor_open(&run.anchor)) {
        return cannot_begin();
    }
    raise_limit_on_open_files(&run);
    pid_t guard = fork();
    if (guard < 0) {
        return cannot_begin();
    }
    run.channel = ends[guard == 0];
    close(ends[guard != 0]);
    if (guard == 0) {
        _exit(guard_main(&run));
    }
    return front_main(&run, guard);
}

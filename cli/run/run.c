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
    if (!signals_capture(&run.signals) || !descendants_adopt() || !notes_open(ends)) {
        return cannot_begin();
    }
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

#include "cli/run/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static bool leads_to_a_process(int descriptor)
{
    struct stat file;
    return fstat(descriptor, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

struct terminal terminal_open(void)
{
    bool in_pipeline = leads_to_a_process(STDOUT_FILENO) || leads_to_a_process(STDERR_FILENO);
    return (struct terminal){
        .descriptor = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC),
        .front_group = getpgrp(),
        .lends_at_once = tcgetpgrp(STDIN_FILENO) > 0 && !in_pipeline,
    };
}

bool terminal_lend(const struct terminal *terminal, pid_t group)
{
    if (terminal->descriptor < 0) {
        return false;
    }
    pid_t owner = tcgetpgrp(terminal->descriptor);
    return owner == group ||
           (owner == terminal->front_group && tcsetpgrp(terminal->descriptor, group) == 0);
}

bool terminal_take_back(const struct terminal *terminal, pid_t group)
{
    pid_t owner = terminal->descriptor < 0 ? -1 : tcgetpgrp(terminal->descriptor);
    if (owner <= 1 || (owner != group && (kill(-owner, 0) == 0 || errno != ESRCH))) {
        return false;
    }
    tcsetpgrp(terminal->descriptor, terminal->front_group);
    return true;
}

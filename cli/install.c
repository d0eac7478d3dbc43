/* install: copies the running program into a directory, for an image that lacks it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"

#define SELF "/proc/self/exe"
#define MODE_FOR_ALL 0755 /* the application may run as another user */

static bool make_directories(const char *directory)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", directory);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, MODE_FOR_ALL) != 0 && errno != EEXIST) {
            return false;
        }
        *slash = '/';
    }
    return true;
}

static bool copy_contents(int from, int to)
{
    ssize_t copied;
    while ((copied = sendfile(to, from, NULL, INT_MAX)) > 0) {
    }
    return copied == 0 && fchmod(to, MODE_FOR_ALL) == 0 && fsync(to) == 0;
}

/* By rename, so that nobody runs half a copy, and a copy that is running can be replaced. Leaves
 * the cause of a failure in errno. */
static bool place_copy(int program, const char *directory)
{
    char draft[PATH_MAX];
    char target[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s/.sidelock-XXXXXX", directory) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    snprintf(target, sizeof target, "%s/sidelock", directory);
    int copy = make_directories(directory) ? mkostemp(draft, O_CLOEXEC) : -1;
    if (copy < 0) {
        return false;
    }
    bool written = copy_contents(program, copy);
    /* A file that is open for writing cannot be run. */
    if (close(copy) == 0 && written && rename(draft, target) == 0) {
        return true;
    }
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

int command_install(const struct arguments *arguments)
{
    const char *directory = arguments->operands[0];
    if (*directory == '\0') {
        output_say("the directory's name is empty; give one, as in: sidelock install /shared");
        return EXIT_USAGE;
    }
    int program = open(SELF, O_RDONLY | O_CLOEXEC);
    if (program < 0) {
        output_say("cannot read this program as " SELF ": %s; mount /proc", strerror(errno));
        return EXIT_SYSTEM;
    }
    umask(S_IWGRP | S_IWOTH);
    bool placed = place_copy(program, directory);
    if (placed) {
        output_line("installed %s/sidelock", directory);
    } else {
        output_say("cannot write %.512s/sidelock: %s; name a directory that user %u can write to",
                   directory, strerror(errno), (unsigned)geteuid());
    }
    close(program);
    return placed ? EXIT_SUCCESS : EX_CANTCREAT;
}

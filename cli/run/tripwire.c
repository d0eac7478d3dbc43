/* When one end of a pipe is closed for good, Linux signals the owner of the other end if that has
 * O_ASYNC, and both the signal and the owner, a process group, can be chosen (fcntl(2), pipe(7)).
 * The guard alone has both ends, so its death closes one of them first. */
#include "cli/run/tripwire.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* The kernel closes a dead process's descriptors in their order, upwards or downwards. With an end
 * on either side of the connection, KILL is sent before the sidecar can see a hang-up. */
static int move_above_connections(int descriptor)
{
    enum {
        ROOM_FOR_CONNECTIONS = 32
    };
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, descriptor + ROOM_FOR_CONNECTIONS);
    if (moved >= 0) {
        close(descriptor);
    }
    return moved;
}

bool tripwire_open(struct tripwire *tripwire)
{
    if (pipe2(tripwire->ends, O_CLOEXEC) != 0) {
        return false;
    }
    tripwire->ends[1] = move_above_connections(tripwire->ends[1]);
    struct sigevent kill_guard = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    return tripwire->ends[1] >= 0 &&
           timer_create(CLOCK_BOOTTIME, &kill_guard, &tripwire->timer) == 0;
}

static bool aim_end(int end, pid_t group)
{
    return fcntl(end, F_SETOWN, -group) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(end, F_SETFL, O_ASYNC) == 0;
}

bool tripwire_aim(const struct tripwire *tripwire, pid_t group)
{
    return aim_end(tripwire->ends[0], group) && aim_end(tripwire->ends[1], group);
}

void tripwire_set_deadline(const struct tripwire *tripwire, nanos deadline)
{
    struct itimerspec setting = {0};
    if (deadline != NEVER) {
        setting.it_value = (struct timespec){deadline / SECOND, deadline % SECOND};
    }
    timer_settime(tripwire->timer, TIMER_ABSTIME, &setting, NULL);
}

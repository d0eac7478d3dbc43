/* When one end of a pipe is closed for good, Linux signals the owner of the other end if that has
 * O_ASYNC, and both the signal and the owner, a process group, can be chosen (fcntl(2), pipe(7)).
 * The guard alone has both ends, so its death closes one of them first. */
#include "cli/run/tripwire.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

bool tripwire_open(struct tripwire *tripwire)
{
    struct sigevent kill_guard = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    return pipe2(tripwire->command.ends, O_CLOEXEC) == 0 &&
           timer_create(CLOCK_BOOTTIME, &kill_guard, &tripwire->timer) == 0;
}

static bool aim_end(int end, pid_t group)
{
    return fcntl(end, F_SETOWN, -group) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(end, F_SETFL, O_ASYNC) == 0;
}

static bool aim(const struct wire *wire, pid_t group)
{
    return aim_end(wire->ends[0], group) && aim_end(wire->ends[1], group);
}

static void take_down(const struct wire *wire)
{
    fcntl(wire->ends[0], F_SETFL, 0);
    fcntl(wire->ends[1], F_SETFL, 0);
    close(wire->ends[0]);
    close(wire->ends[1]);
}

bool tripwire_aim(const struct tripwire *tripwire, pid_t group)
{
    return aim(&tripwire->command, group);
}

void tripwire_add_group(struct tripwire *tripwire, pid_t group)
{
    for (size_t i = 0; i < tripwire->other_count; i++) {
        if (tripwire->others[i].group == group) {
            return;
        }
    }
    struct wire wire = {.group = group};
    if (tripwire->other_count == TRIPWIRE_GROUPS_MAX || pipe2(wire.ends, O_CLOEXEC) != 0) {
        return;
    }
    if (aim(&wire, group)) {
        tripwire->others[tripwire->other_count++] = wire;
    } else {
        take_down(&wire);
    }
}

/* The kernel remembers the group itself and not its number, so a late wire harms no stranger. */
void tripwire_forget_empty_groups(struct tripwire *tripwire)
{
    size_t kept = 0;
    for (size_t i = 0; i < tripwire->other_count; i++) {
        struct wire wire = tripwire->others[i];
        if (kill(-wire.group, 0) != 0 && errno == ESRCH) {
            take_down(&wire);
        } else {
            tripwire->others[kept++] = wire;
        }
    }
    tripwire->other_count = kept;
}

void tripwire_take_down(struct tripwire *tripwire)
{
    take_down(&tripwire->command);
    while (tripwire->other_count > 0) {
        take_down(&tripwire->others[--tripwire->other_count]);
    }
}

void tripwire_set_deadline(const struct tripwire *tripwire, nanos deadline)
{
    struct itimerspec setting = {0};
    if (deadline != NEVER) {
        setting.it_value = (struct timespec){deadline / SECOND, deadline % SECOND};
    }
    timer_settime(tripwire->timer, TIMER_ABSTIME, &setting, NULL);
}

/* Takes each lock named on the command line, all at once, from one thread that never blocks on a
 * lock.
 *
 *   cc event_loop.c -o event_loop $(pkg-config --cflags --libs sidelock)
 */
#include <inttypes.h>
#include <poll.h>
#include <sidelock.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WAIT_MS = 5000
};

struct jobs {
    int open, failed;
};

static void finish(struct jobs *jobs, const char *name, sidelock_result result)
{
    jobs->open--;
    if (result != SIDELOCK_OK) {
        fprintf(stderr, "%s: %s\n", name, sidelock_last_error());
        jobs->failed++;
    }
}

static void handle(sidelock *locks, struct jobs *jobs, const sidelock_event *event)
{
    char *name = event->context;
    if (event->type == SIDELOCK_EVENT_LOSS) {
        /* A job that is still at work would stop here, within event->stop_within_ms. */
        return;
    }
    if (event->type == SIDELOCK_EVENT_UNLOCK || event->result != SIDELOCK_OK) {
        finish(jobs, name, event->result);
        return;
    }
    printf("%s: working with token %" PRIu64 "\n", name, event->lease.token);
    sidelock_result result = sidelock_unlock_async(locks, &event->lease, true, name);
    if (result != SIDELOCK_OK) {
        finish(jobs, name, result);
    }
}

int main(int argc, char **argv)
{
    sidelock *locks;
    struct pollfd watched = {.events = POLLIN};
    if (sidelock_open(&locks, NULL) != SIDELOCK_OK || (watched.fd = sidelock_fd(locks)) < 0) {
        fprintf(stderr, "%s\n", sidelock_last_error());
        return EXIT_FAILURE;
    }
    struct jobs jobs = {.open = argc - 1};
    for (int i = 1; i < argc; i++) {
        sidelock_result result = sidelock_lock_async(locks, argv[i], WAIT_MS, NULL, argv[i], NULL);
        if (result != SIDELOCK_OK) {
            finish(&jobs, argv[i], result);
        }
    }
    while (jobs.open > 0) {
        poll(&watched, 1, -1);
        for (sidelock_event event; sidelock_next_event(locks, &event);) {
            handle(locks, &jobs, &event);
        }
    }
    sidelock_close(locks);
    return jobs.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

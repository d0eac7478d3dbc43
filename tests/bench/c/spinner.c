/* Keeps cores from going idle, and takes no time from anything else that wants them.
 *
 *     bench-spinner CORE...
 *
 * Waking an idle core is slow on a virtual machine, and how slow depends on the host. */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static void *spin(void *core)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(strtol(core, NULL, 10), &cores);
    if (sched_setaffinity(0, sizeof cores, &cores) ||
        sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0})) {
        err(EXIT_FAILURE, "cannot spin on core %s", (char *)core);
    }
    /* Without the yield, a process of another scheduling group could wait for a whole slice. */
    while (sched_yield() == 0) {
    }
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, spin, argv[i])) {
            errx(EXIT_FAILURE, "cannot start a thread");
        }
    }
    pause();
}

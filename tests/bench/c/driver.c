/* Runs the benchmark's jobs (job.h) with Sidelock's C library or with bare hiredis.
 *
 * With arguments it runs that one job, which suits a profiler:
 *
 *     bench-driver pods=/tmp/pod.sock callers=64 seconds=5
 *
 * Without, it takes three lines from its input for each job, so that the benchmark can read the CPU
 * clocks around the run alone. The other drivers do the same.
 *
 *     the job    it connects, and takes the standing leases    then prints "ready"
 *     any line   it runs                                       "done"
 *     any line   it disconnects                                the tally, as JSON
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "fatal.h"
#include "library.h"
#include "plain_redis.h"
#include "referee.h"

struct worker {
    struct run *run;
    struct caller *caller;
    redisContext *shop; /* NULL unless it sells */
    pthread_t thread;
};

struct run {
    struct job job;
    const struct library *library;
    void *pods[JOB_MAX_PODS], *standing_pod;
    struct caller *callers; /* the standing ones come last */
    struct worker *workers;
    struct referee referee;
};

static const struct library *find_library(const char *name)
{
    if (strcmp(name, "sidelock") == 0) {
        return &library_sidelock;
    }
    if (strcmp(name, "hiredis") == 0) {
        return &library_hiredis;
    }
    fatal("lock=%s: choose sidelock or hiredis", name);
}

static void open_caller(struct run *run, int number, void *pod)
{
    run->callers[number] =
        (struct caller){.job = &run->job, .number = number, .names = job_names(&run->job, number)};
    run->library->open(&run->callers[number], pod);
}

static void set_up(struct run *run)
{
    const struct job *job = &run->job;
    run->library = find_library(job->lock);
    run->referee.capacity = job->capacity;
    run->callers = allocate(job->callers + job->standing, sizeof *run->callers);
    run->workers = allocate(job->callers, sizeof *run->workers);
    for (int i = 0; i < job->pod_count; i++) {
        run->pods[i] = run->library->open_pod(job->pods[i]);
    }
    for (int i = 0; i < job->callers; i++) {
        open_caller(run, i, run->pods[i % job->pod_count]);
        run->workers[i] = (struct worker){.run = run,
                                          .caller = &run->callers[i],
                                          .shop = job->stock ? plain_connect(job->stock) : NULL};
    }
    run->standing_pod = run->library->open_pod(job->pods[0]);
    for (int i = 0; i < job->standing; i++) {
        open_caller(run, job->callers + i, run->standing_pod);
    }
    run->library->lock_all(run->callers + job->callers, job->standing);
}

static void sell(redisContext *shop, const char *name)
{
    redisAppendCommand(shop, "GET %s:sold", name);
    redisReply *sold = plain_reply(shop);
    redisAppendCommand(shop, "SET %s:sold %ld", name,
                       sold->str ? strtol(sold->str, NULL, 10) + 1 : 1);
    freeReplyObject(sold);
    freeReplyObject(plain_reply(shop));
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct run *run = worker->run;
    struct tally *tally = &worker->caller->tally;
    while (tally_ask(tally)) {
        run->library->lock(worker->caller);
        tally_granted(tally);
        referee_enter(&run->referee);
        if (worker->shop) {
            sell(worker->shop, run->job.name);
        }
        referee_leave(&run->referee);
        run->library->unlock(worker->caller);
        tally_released(tally);
        if (run->job.pause_us) {
            usleep(run->job.pause_us);
        }
    }
    return NULL;
}

static void measure(struct run *run)
{
    int count = run->job.callers;
    run->referee.lingered = clock_now();
    nanos end = clock_now() + (nanos)(run->job.seconds * SECOND);
    for (int i = 0; i < count; i++) {
        run->callers[i].tally.end = end;
    }
    if (strcmp(run->job.style, "async") == 0) {
        run->library->run_async(run->callers, count);
        return;
    }
    for (int i = 0; i < count; i++) {
        if (pthread_create(&run->workers[i].thread, NULL, work, &run->workers[i])) {
            fatal("cannot start thread %d", i);
        }
    }
    for (int i = 0; i < count; i++) {
        pthread_join(run->workers[i].thread, NULL);
    }
}

static void tear_down_and_report(struct run *run)
{
    struct tally sum = {0};
    for (int i = 0; i < run->job.callers + run->job.standing; i++) {
        tally_merge(&sum, &run->callers[i].tally);
        run->library->close(&run->callers[i]);
        job_free_names(&run->job, run->callers[i].names);
    }
    for (int i = 0; i < run->job.callers; i++) {
        redisFree(run->workers[i].shop);
    }
    for (int i = 0; i < run->job.pod_count; i++) {
        run->library->close_pod(run->pods[i]);
    }
    run->library->close_pod(run->standing_pod);
    free(run->workers);
    free(run->callers);
    tally_report(&sum, run->referee.overlaps);
}

static void say_and_await_line(const char *word)
{
    puts(word);
    for (int next = 0; next != '\n' && next != EOF;) {
        next = getchar();
    }
}

static void serve(void)
{
    char line[8192];
    setvbuf(stdout, NULL, _IOLBF, 0);
    while (fgets(line, sizeof line, stdin)) {
        struct run run = {.job = job_default()};
        job_parse(&run.job, line);
        set_up(&run);
        say_and_await_line("ready");
        measure(&run);
        say_and_await_line("done");
        tear_down_and_report(&run);
    }
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        serve();
        return EXIT_SUCCESS;
    }
    struct run run = {.job = job_default()};
    for (int i = 1; i < argc; i++) {
        job_parse(&run.job, argv[i]);
    }
    set_up(&run);
    measure(&run);
    tear_down_and_report(&run);
    return run.referee.overlaps ? EXIT_FAILURE : EXIT_SUCCESS;
}

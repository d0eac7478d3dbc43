/* The application of the torture run. Its threads take every kind of lock, and append what they
 * were told to a history, whose records history.py lists. SIGTERM ends it cleanly.
 *
 * Usage: torture_worker HISTORY LABEL SEED TTL_MS REST_MS PERMITS */
#include "client/sidelock.h"
#include "common/clock.h"
#include "sidecar/process/must.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    POLL_MS = 20,
    RECORD_SIZE = 1024
};

struct worker {
    sidelock *handle;
    int history;
    const char *label;
    int64_t ttl_ms, rest_ms;
    uint32_t permits;
    atomic_uint calls;
    atomic_bool stopping;
};

/* One lock call, and what to do with its lease. */
struct job {
    const char *names[2];
    sidelock_lock_options options;
    int64_t wait_ms, work_ms;
    bool reenter, downgrade, revoke;
    unsigned number;
    sidelock_lease lease;
    nanos recorded_until;
};

struct thread {
    struct worker *worker;
    void (*plan)(struct thread *thread, struct job *job);
    unsigned short random[3];
    pthread_t id;
};

static int64_t below(struct thread *thread, int64_t bound)
{
    return nrand48(thread->random) % bound;
}

static bool percent(struct thread *thread, int chance)
{
    return below(thread, 100) < chance;
}

static void sleep_ms(int64_t duration)
{
    if (duration > 0) {
        usleep((useconds_t)duration * 1000);
    }
}

/* One write to a file opened for appending, so that records never mix and survive kill -9. */
__attribute__((format(printf, 4, 5))) static void record(struct worker *worker, struct job *job,
                                                         const char *kind, const char *format, ...)
{
    char details[RECORD_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(details, sizeof details, format, arguments);
    va_end(arguments);

    char line[RECORD_SIZE];
    int size = snprintf(line, sizeof line, "%" PRId64 " %s %s/%u %s\n", clock_now(), kind,
                        worker->label, job->number, details);
    MUST(write(worker->history, line, (size_t)size) == size);
}

static void mark(struct worker *worker, struct job *job, const char *kind)
{
    record(worker, job, kind, "-");
}

/* --- What the threads ask for --- */

/* Mostly brief, and now and then across renewals. */
static int64_t some_work(struct thread *thread)
{
    return percent(thread, 1) ? below(thread, thread->worker->ttl_ms) : below(thread, 8);
}

/* Always held and always wanted, so that every fault meets a holder and its rivals. */
static void plan_leader(struct thread *thread, struct job *job)
{
    job->names[0] = "leader";
    job->wait_ms = 2 * thread->worker->ttl_ms;
    job->work_ms = below(thread, thread->worker->ttl_ms * 3 / 2);
    job->revoke = percent(thread, 10);
}

static void plan_stock(struct thread *thread, struct job *job)
{
    static const char *const names[] = {"stock:a", "stock:b", "stock:{c}"};
    int64_t first = below(thread, 3);
    job->names[0] = names[first];
    if (percent(thread, 15)) {
        job->names[1] = names[(first + 1 + below(thread, 2)) % 3];
    }
    job->reenter = percent(thread, 10);
    job->revoke = percent(thread, 2);
    if (percent(thread, 8)) {
        job->options.max_hold_ms = 100 + below(thread, 200);
        job->work_ms = below(thread, 300);
    }
}

static void plan_table(struct thread *thread, struct job *job)
{
    job->names[0] = "table";
    job->options.shared = percent(thread, 70);
    job->downgrade = !job->options.shared && percent(thread, 50);
    job->reenter = percent(thread, 10);
    job->work_ms += below(thread, 40);
}

static void plan_pool(struct thread *thread, struct job *job)
{
    job->names[0] = "pool";
    job->options.permits = thread->worker->permits;
    job->work_ms += below(thread, 100);
}

static void plan_cron(struct thread *thread, struct job *job)
{
    if (percent(thread, 50)) {
        job->names[0] = "cron";
        job->options.min_hold_ms = 1 + below(thread, thread->worker->ttl_ms / 4);
    } else {
        job->names[0] = "fragile";
        job->options.crash_delay_ms = 1 + below(thread, thread->worker->ttl_ms / 2);
        job->work_ms += below(thread, 300);
    }
}

/* --- What they do with a lease --- */

/* Records how long the library says that the work may go on, with its time to stop after a loss.
 * The clock is read first, so the record never claims more than the library did. */
static bool may_work(struct worker *worker, struct job *job)
{
    nanos now = clock_now();
    int64_t left_ms = sidelock_valid_for(worker->handle, &job->lease);
    if (left_ms == 0) {
        sidelock_lost(worker->handle, &job->lease, &left_ms);
    }
    nanos until = now + left_ms * MILLISECOND;
    if (left_ms > 0 && until > job->recorded_until + 2 * MILLISECOND) {
        job->recorded_until = until;
        record(worker, job, "valid", "%" PRId64, until);
    }
    return left_ms > 0;
}

static void work(struct worker *worker, struct job *job)
{
    nanos end = clock_now() + job->work_ms * MILLISECOND;
    while (may_work(worker, job) && !worker->stopping && clock_now() < end) {
        sleep_ms(clock_min(POLL_MS, (end - clock_now()) / MILLISECOND + 1));
    }
}

static void reenter(struct worker *worker, struct job *job)
{
    sidelock_lease inner;
    if (sidelock_lock(worker->handle, job->names[0], 0, &job->options, &inner) != SIDELOCK_OK) {
        return;
    }
    if (inner.token != job->lease.token && sidelock_held(worker->handle, &job->lease)) {
        record(worker, job, "wrong", "a re-entry got the token %" PRIu64, inner.token);
    }
    sidelock_unlock(worker->handle, &inner);
    if (sidelock_unlock(worker->handle, &inner) != SIDELOCK_NOT_HELD) {
        record(worker, job, "wrong", "a second unlock did not say NOT_HELD");
    }
    mark(worker, job, "reentered");
}

/* Reads the fenced resource, works, and writes it: even with a lease that is lost by then, as a
 * paused application would. */
static void use(struct thread *thread, struct job *job)
{
    struct worker *worker = thread->worker;
    bool writer = !job->options.shared && job->options.permits == 0;
    may_work(worker, job);
    if (writer) {
        mark(worker, job, "read");
    }
    if (job->reenter) {
        reenter(worker, job);
    }
    if (job->revoke) {
        sidelock_revoke(worker->handle, job->names[0], job->lease.token, NULL);
    }
    work(worker, job);
    sidelock_loss loss = sidelock_lost(worker->handle, &job->lease, NULL);
    if (loss != SIDELOCK_LOSS_NONE) {
        record(worker, job, "lost", "%d", (int)loss);
    }
    if (loss == SIDELOCK_LOSS_UNCONFIRMED && percent(thread, 50)) {
        sleep_ms(below(thread, worker->ttl_ms));
    }
    if (writer) {
        mark(worker, job, "write");
    }
    if (job->downgrade) {
        mark(worker, job, "downgrade");
        sidelock_downgrade(worker->handle, &job->lease);
        work(worker, job);
    }
}

static void run_job(struct thread *thread, struct job *job)
{
    struct worker *worker = thread->worker;
    sidelock_lock_options *options = &job->options;
    options->more_names = &job->names[1];
    options->more_name_count = job->names[1] != NULL;

    nanos called = clock_now();
    sidelock_result result =
        sidelock_lock(worker->handle, job->names[0], job->wait_ms, options, &job->lease);
    if (result != SIDELOCK_OK) {
        record(worker, job, "refused", "%" PRId64 " %" PRId64 " %s %s", called, job->wait_ms,
               sidelock_result_name(result), sidelock_last_error());
        return;
    }
    int capacity = options->shared ? -1 : (int)options->permits;
    record(worker, job, "grant",
           "%" PRId64 " %" PRId64 " %d %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 " %s %s",
           called, job->wait_ms, capacity, job->lease.token, options->max_hold_ms,
           options->min_hold_ms, options->crash_delay_ms, job->names[0],
           job->names[1] ? job->names[1] : "");
    use(thread, job);
    mark(worker, job, "release");
    sidelock_unlock(worker->handle, &job->lease);
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    struct worker *worker = thread->worker;
    while (!worker->stopping) {
        struct job job = {.options = SIDELOCK_LOCK_OPTIONS_INIT, .number = ++worker->calls};
        job.wait_ms = percent(thread, 20) ? 0 : below(thread, 2 * worker->ttl_ms);
        job.work_ms = some_work(thread);
        thread->plan(thread, &job);
        run_job(thread, &job);
        /* Locking again at once is what brings about hand-overs within a pod. */
        if (percent(thread, 50)) {
            sleep_ms(below(thread, 4 * worker->rest_ms + 1));
        }
    }
    return NULL;
}

int main(int count, char **words)
{
    MUST(count == 7);
    struct worker worker = {
        .history = open(words[1], O_WRONLY | O_APPEND | O_CLOEXEC),
        .label = words[2],
        .ttl_ms = strtoll(words[4], NULL, 10),
        .rest_ms = strtoll(words[5], NULL, 10),
        .permits = (uint32_t)strtoul(words[6], NULL, 10),
    };
    unsigned long seed = strtoul(words[3], NULL, 10);
    MUST(worker.history >= 0);
    MUST(sidelock_open(&worker.handle, NULL) == SIDELOCK_OK);

    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);

    struct thread threads[] = {{.plan = plan_leader}, {.plan = plan_stock}, {.plan = plan_stock},
                               {.plan = plan_table},  {.plan = plan_pool},  {.plan = plan_cron}};
    size_t thread_count = sizeof threads / sizeof threads[0];
    for (size_t i = 0; i < thread_count; i++) {
        threads[i].worker = &worker;
        threads[i].random[0] = (unsigned short)i;
        threads[i].random[1] = (unsigned short)seed;
        threads[i].random[2] = (unsigned short)(seed >> 16);
        MUST(pthread_create(&threads[i].id, NULL, run_thread, &threads[i]) == 0);
    }

    int received;
    sigwait(&term, &received);
    worker.stopping = true;
    sidelock_shutdown(worker.handle);
    for (size_t i = 0; i < thread_count; i++) {
        pthread_join(threads[i].id, NULL);
    }
    sidelock_close(worker.handle);
    return close(worker.history);
}

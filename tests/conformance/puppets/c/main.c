/* A call that may block gets a thread. An endless wait goes through the library's events instead,
 * where it can be cancelled. So the suite covers both halves of the API. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/conformance/puppets/c/puppet.h"

static sidelock *handle;
static pthread_t event_thread;
static int stop_events;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t call_ended = PTHREAD_COND_INITIALIZER;
static int calls_in_progress;

struct job {
    call_fn *call;
    json_t *order;
};

static void count_calls(int change)
{
    pthread_mutex_lock(&mutex);
    calls_in_progress += change;
    pthread_cond_signal(&call_ended);
    pthread_mutex_unlock(&mutex);
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    job->call(handle, job->order);
    json_decref(job->order);
    free(job);
    count_calls(-1);
    return NULL;
}

static void start_job(call_fn *call, const json_t *order)
{
    struct job *job = malloc(sizeof(*job));
    if (!job) {
        abort();
    }
    *job = (struct job){call, json_deep_copy(order)};
    count_calls(1);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_job, job) != 0) {
        abort();
    }
    pthread_detach(thread);
}

static void *run_events(void *unused)
{
    struct pollfd watched[] = {{stop_events, POLLIN, 0}, {sidelock_fd(handle), POLLIN, 0}};
    while (!watched[0].revents) {
        poll(watched, 2, -1);
        report_events(handle);
    }
    return unused;
}

static sidelock_result open_client(const char *address)
{
    sidelock_result result = sidelock_open(&handle, address);
    if (result == SIDELOCK_OK) {
        stop_events = eventfd(0, 0);
        if (pthread_create(&event_thread, NULL, run_events, NULL) != 0) {
            abort();
        }
    }
    return result;
}

static void close_client(void)
{
    if (!handle) {
        return;
    }
    sidelock_shutdown(handle);
    pthread_mutex_lock(&mutex);
    while (calls_in_progress > 0) {
        pthread_cond_wait(&call_ended, &mutex);
    }
    pthread_mutex_unlock(&mutex);
    eventfd_write(stop_events, 1);
    pthread_join(event_thread, NULL);
    close(stop_events);
    sidelock_close(handle);
    handle = NULL;
    forget_leases();
}

static call_fn *blocking_call(const char *name)
{
    static const struct {
        const char *name;
        call_fn *call;
    } calls[] = {
        {"lock", call_lock},     {"unlock", call_unlock},   {"downgrade", call_downgrade},
        {"status", call_status}, {"inspect", call_inspect}, {"watch", call_watch},
    };
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++) {
        if (strcmp(name, calls[i].name) == 0) {
            return calls[i].call;
        }
    }
    abort();
}

static void obey(const json_t *order)
{
    const char *call = string_in(order, "call");
    json_int_t id = number_in(order, "id");
    if (strcmp(call, "open") == 0) {
        answer(id, open_client(string_in(order, "address")), NULL);
    } else if (strcmp(call, "close") == 0) {
        close_client();
        answer(id, SIDELOCK_OK, NULL);
    } else if (strcmp(call, "shutdown") == 0) {
        sidelock_shutdown(handle);
        answer(id, SIDELOCK_OK, NULL);
    } else if (strcmp(call, "cancel") == 0) {
        cancel_lock(handle, number_in(order, "target"));
        cancel_watch(number_in(order, "target"));
        answer(id, SIDELOCK_OK, NULL);
    } else if (strcmp(call, "state") == 0) {
        call_state(handle, order);
    } else if (strcmp(call, "lock") == 0 && !json_object_get(order, "wait_ms")) {
        call_lock_async(handle, order);
    } else {
        start_job(blocking_call(call), order);
    }
}

int main(void)
{
    for (json_t *order; (order = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL));) {
        obey(order);
        json_decref(order);
    }
    close_client();
    return EXIT_SUCCESS;
}

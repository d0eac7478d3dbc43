#include "client/handle.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/thread.h"

/* fork's handlers take no argument, so they find the handles here. */
static struct {
    pthread_once_t once;
    int error;
    pthread_mutex_t mutex;
    struct list handles;
} registry = {
    PTHREAD_ONCE_INIT, 0, PTHREAD_MUTEX_INITIALIZER, {&registry.handles, &registry.handles}};

static void init_parts(sidelock *sl)
{
    leases_init(&sl->leases);
    calls_init(&sl->calls);
    link_init(&sl->link);
    waiters_init(&sl->waiters);
    events_init(&sl->events);
    keeper_init(&sl->keeper);
}

/* Only closes: a child shares its parent's epoll sets and socket, and must not change them. */
static void close_descriptors(sidelock *sl)
{
    link_close_descriptors(&sl->link);
    waiters_close_descriptors(&sl->waiters);
    events_close_descriptors(&sl->events);
    keeper_close_descriptors(&sl->keeper);
}

static void free_parts(sidelock *sl)
{
    events_free(sl);
    calls_free(sl);
    leases_free(sl);
    link_free(&sl->link);
}

static void before_fork(void)
{
    pthread_mutex_lock(&registry.mutex);
    LIST_EACH (link, &registry.handles) {
        pthread_mutex_lock(&CONTAINER_OF(link, sidelock, every_handle)->mutex);
    }
}

static void after_fork(void)
{
    LIST_EACH (link, &registry.handles) {
        pthread_mutex_unlock(&CONTAINER_OF(link, sidelock, every_handle)->mutex);
    }
    pthread_mutex_unlock(&registry.mutex);
}

/* Most children only exec, so the memory is left until the handle's next use. */
static void after_fork_in_child(void)
{
    LIST_EACH (link, &registry.handles) {
        sidelock *sl = CONTAINER_OF(link, sidelock, every_handle);
        close_descriptors(sl);
        sl->inherited = true;
    }
    after_fork();
}

static void watch_forks(void)
{
    registry.error = pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

sidelock_result handle_check(const sidelock *sl)
{
    return sl ? SIDELOCK_OK
              : FAIL(SIDELOCK_INVALID, "the handle is NULL; get one from sidelock_open");
}

void handle_lock(sidelock *sl)
{
    pthread_mutex_lock(&sl->mutex);
}

void handle_unlock(sidelock *sl)
{
    keeper_update_timer(sl);
    events_update_signal(sl);
    waiters_unlock_and_wake(sl);
}

void handle_enter(sidelock *sl)
{
    thread_suspend_cancellation();
    handle_lock(sl);
    if (sl->inherited) {
        free_parts(sl);
        init_parts(sl);
        sl->inherited = false;
    }
}

void handle_leave(sidelock *sl)
{
    if (!events_defer_output(sl)) {
        waiters_flush(sl);
    }
    handle_unlock(sl);
    thread_restore_cancellation();
}

sidelock_result handle_start(sidelock *sl)
{
    if (sl->keeper.running || (waiters_start(&sl->waiters) && keeper_start(sl))) {
        return SIDELOCK_OK;
    }
    const char *cause = strerror(errno);
    close_descriptors(sl);
    return FAIL(SIDELOCK_UNAVAILABLE,
                "cannot make the library's descriptors and thread: %s; raise the process's limits",
                cause);
}

/* A later chdir must not cut the way back to a restarted sidecar. */
static void make_absolute(struct sockaddr_un *address)
{
    struct sockaddr_un absolute = {.sun_family = AF_UNIX};
    char directory[sizeof absolute.sun_path];
    if (address->sun_path[0] != '/' && getcwd(directory, sizeof directory) &&
        (size_t)snprintf(absolute.sun_path, sizeof absolute.sun_path, "%s/%s", directory,
                         address->sun_path) < sizeof absolute.sun_path) {
        *address = absolute;
    }
}

sidelock_result sidelock_open(sidelock **handle, const char *socket_path)
{
    if (!handle) {
        return FAIL(SIDELOCK_INVALID, "the place for the handle is NULL");
    }
    *handle = NULL;
    struct socket_path path;
    const char *fault = socket_path_resolve(socket_path, &path);
    if (fault) {
        return FAIL(SIDELOCK_INVALID, "%s", fault);
    }
    make_absolute(&path.address);

    pthread_once(&registry.once, watch_forks);
    sidelock *sl = registry.error ? NULL : calloc(1, sizeof *sl);
    if (!sl) {
        return FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY);
    }
    sl->path = path;
    pthread_mutex_init(&sl->mutex, NULL);
    init_parts(sl);
    pthread_mutex_lock(&registry.mutex);
    list_append(&registry.handles, &sl->every_handle);
    pthread_mutex_unlock(&registry.mutex);
    *handle = sl;
    return SIDELOCK_OK;
}

void sidelock_shutdown(sidelock *handle)
{
    if (handle) {
        atomic_store(&handle->shut_down, true);
        keeper_signal_shutdown(&handle->keeper);
    }
}

void sidelock_close(sidelock *handle)
{
    if (!handle) {
        return;
    }
    handle_enter(handle);
    keeper_stop(handle);
    calls_end_waits(handle, SIDELOCK_CANCELLED, SHUT_DOWN);
    events_give_back_grants(handle);
    link_finish(handle);
    close_descriptors(handle);
    free_parts(handle);
    pthread_mutex_unlock(&handle->mutex);

    pthread_mutex_lock(&registry.mutex);
    list_remove(&handle->every_handle);
    pthread_mutex_unlock(&registry.mutex);
    pthread_mutex_destroy(&handle->mutex);
    free(handle);
    thread_restore_cancellation();
}

const char *sidelock_version(void)
{
    return SIDELOCK_VERSION;
}

void sharing_set_hook(sidelock *handle, sharing_hook *hook, void *context)
{
    handle_enter(handle);
    handle->hook = hook;
    handle->hook_context = context;
    handle_leave(handle);
}

void sharing_set_label(sidelock *handle, const char *label)
{
    handle_enter(handle);
    (void)snprintf(handle->label, sizeof handle->label, "%s", label);
    handle_leave(handle);
}

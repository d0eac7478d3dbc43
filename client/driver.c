#include "client/driver.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "client/socket.h"

/* How long the socket may be left unread, or a request unsent, in the hope of another call. */
#define TICK (5 * MILLISECOND)

/* Long enough for a supervisor to start a sidecar again, and short enough for a process to exit. */
#define CLOSE_PATIENCE (3 * SECOND)

enum {
    SMALL_OUTPUT_MAX = 2048,
    /* More than a socket holds, and yet a bound on a caller's work for the others. */
    TRANSFERS_PER_TURN = 64,
};

/* --- The socket --- */

static bool watch(int loop, int operation, int descriptor)
{
    return epoll_ctl(loop, operation, descriptor, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static void set_timer(struct driver *driver, nanos at)
{
    driver->timer_at = at = clock_max(at, 1); /* 0 would stop the timer */
    struct itimerspec setting = {.it_value = {at / SECOND, at % SECOND}};
    timerfd_settime(driver->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

/* Whoever sleeps on a socket keeps it open, and so does a child's copy in an epoll set. */
static void drop_socket(struct driver *driver)
{
    if (driver->loop_has_socket) {
        watch(driver->loop, EPOLL_CTL_DEL, driver->socket);
    }
    descriptor_close(&driver->socket);
    driver->loop_has_socket = driver->is_congested = false;
    eventfd_write(driver->nudge, 1);
    set_timer(driver, 0);
}

static void connect_session(sidelock *sl, nanos now)
{
    struct socket_fault fault = {false, "cannot share the connection with the other processes"};
    int socket = socket_connect(&sl->path, &fault);
    if (socket < 0 || (sl->hook && !sl->hook(socket, sl->hook_context))) {
        descriptor_close(&socket);
        session_disconnected(&sl->session, fault.message, fault.forbidden, now);
        return;
    }
    char label[sizeof sl->label];
    memcpy(label, sl->label, sizeof label);
    if (label[0] == '\0') {
        (void)snprintf(label, sizeof label, "%.200s[%d]", program_invocation_short_name, getpid());
    }
    text_repair_utf8(label, strlen(label));
    sl->driver.socket = socket;
    eventfd_write(sl->driver.nudge, 1);
    session_connected(&sl->session, label, now);
}

/* Connects or hangs up as the session wishes, and sends its output. */
static void flush(sidelock *sl)
{
    struct driver *driver = &sl->driver;
    nanos now = clock_now();
    if (sl->session.link == LINK_CLOSED && driver->socket >= 0) {
        drop_socket(driver);
    }
    if (session_wants_connection(&sl->session, now)) {
        connect_session(sl, now);
    }
    struct buffer *out = session_output(&sl->session, now);
    for (int writes = 1; buffer_size(out) > 0 && !driver->is_congested; writes++) {
        ssize_t size = (ssize_t)buffer_size(out);
        ssize_t sent = send(driver->socket, buffer_data(out), (size_t)size, MSG_NOSIGNAL);
        /* When the peer is gone, the reader disconnects, after the answers that came before. */
        sent = sent < 0 && (errno == EPIPE || errno == ECONNRESET) ? size : sent;
        buffer_consume(out, sent > 0 ? (size_t)sent : 0);
        driver->is_congested = sent < size || writes == TRANSFERS_PER_TURN;
        session_output(&sl->session, now);
    }
}

static void receive(sidelock *sl)
{
    enum socket_input input = SOCKET_MORE;
    for (int reads = 0;
         reads < TRANSFERS_PER_TURN && input == SOCKET_MORE && sl->session.link != LINK_CLOSED;
         reads++) {
        /* A pause just after the read must not pass for a fresh look. */
        sl->driver.read_at = clock_now();
        input = socket_read(sl->driver.socket, &sl->session.in);
        if (input == SOCKET_CLOSED) {
            session_disconnected(&sl->session, SIDECAR_GONE, false, clock_now());
        } else {
            session_hear(&sl->session, clock_now());
        }
    }
}

/* --- Letting go of the mutex --- */

void driver_expect_call(sidelock *sl, nanos now)
{
    struct driver *driver = &sl->driver;
    driver->was_called = true;
    driver->tick_at = driver->tick_at == NEVER ? now + TICK : driver->tick_at;
    driver->reader = driver->reader == READER_KEEPER ? READER_NEXT_CALL : driver->reader;
}

static short keeper_events(const struct driver *driver)
{
    int events =
        (driver->reader == READER_KEEPER ? POLLIN : 0) | (driver->is_congested ? POLLOUT : 0);
    return (short)(driver->socket < 0 ? 0 : events);
}

/* The timer is never put back: firing in vain now and then is cheaper than a system call for each
 * request. */
static void update_keeper(sidelock *sl)
{
    struct driver *driver = &sl->driver;
    nanos due = clock_min(session_deadline(&sl->session), driver->tick_at);
    due = keeper_events(driver) & ~driver->keeper_events ? 1 : due;
    if (due < driver->timer_at) {
        set_timer(driver, due);
    }
}

static void update_loop(sidelock *sl)
{
    struct driver *driver = &sl->driver;
    bool wants_socket = driver->socket >= 0 && driver->reader != READER_KEEPER &&
                        (driver->loop_has_socket || sl->events_owed > 0);
    if (wants_socket != driver->loop_has_socket &&
        watch(driver->loop, wants_socket ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, driver->socket)) {
        driver->loop_has_socket = wants_socket;
    }
    bool has_work = !list_empty(&sl->session.events) ||
                    (driver->is_draining && buffer_size(&sl->session.out) > 0);
    eventfd_t count;
    if (has_work != driver->loop_is_signalled) {
        has_work ? eventfd_write(driver->loop_signal, 1)
                 : eventfd_read(driver->loop_signal, &count);
        driver->loop_is_signalled = has_work;
    }
}

/* The waiter's memory may be gone once it has its new state. */
static void wake(struct driver *driver, struct waiter *waiter, enum waiter_state state,
                 uint32_t to_ring[BELLS])
{
    if (waiter->state == WAITER_SLEEPING) {
        list_remove(&waiter->link);
        to_ring[waiter->bell] |= waiter->bit;
        driver->waking++;
    } else if (waiter->state == WAITER_READING) {
        eventfd_write(driver->nudge, 1);
    }
    waiter->state = state;
}

static void complete_calls(sidelock *sl, uint32_t to_ring[BELLS])
{
    for (struct list *link; (link = list_pop(&sl->session.finished));) {
        wake(&sl->driver, CONTAINER_OF(link, struct waiter, call.event.link), WAITER_COMPLETE,
             to_ring);
    }
}

/* Sends what is due, lets go of the mutex, and tells all who must know what changed under it. `me`
 * is the calling thread's waiter, if it has one. Unless that is complete, the thread becomes the
 * reader or a sleeper. Returns its state. */
static enum waiter_state let_go(sidelock *sl, struct waiter *me)
{
    struct driver *driver = &sl->driver;
    uint32_t to_ring[BELLS] = {0};
    complete_calls(sl, to_ring);
    /* Threads that are about to run, and events that are about to be read, bring more requests. */
    bool expects_more = driver->waking > 0 || (driver->is_draining && !me);
    size_t size = buffer_size(&sl->session.out);
    if (expects_more && size > 0 && size < SMALL_OUTPUT_MAX) {
        driver_expect_call(sl, clock_now());
    } else {
        flush(sl);
        complete_calls(sl, to_ring);
    }

    if (me && me->state != WAITER_COMPLETE) {
        me->state = driver->reader == READER_CALLER ? WAITER_SLEEPING : WAITER_READING;
        list_append(me->state == WAITER_SLEEPING ? &driver->sleepers : &me->link, &me->link);
        driver->reader = READER_CALLER;
    } else if (driver->reader == READER_NEXT_CALL && driver->waking == 0 &&
               !list_empty(&driver->sleepers)) {
        /* The answer to the latest is likely to come last. */
        wake(driver, CONTAINER_OF(driver->sleepers.prev, struct waiter, link), WAITER_AWAKE,
             to_ring);
    }
    enum waiter_state state = me ? me->state : WAITER_COMPLETE;
    update_keeper(sl);
    if (driver->loop >= 0) {
        update_loop(sl);
    }
    pthread_mutex_unlock(&sl->mutex);
    /* Any sooner, and they would only queue for the mutex. */
    for (size_t i = 0; i < BELLS; i++) {
        if (to_ring[i]) {
            driver->bells[i]++;
            syscall(SYS_futex, &driver->bells[i], FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL,
                    to_ring[i]);
        }
    }
    return state;
}

/* --- Callers --- */

void driver_catch_up(sidelock *sl, nanos now)
{
    if (now - sl->driver.read_at > TICK) {
        receive(sl);
    }
}

/* One read for each round of events: the descriptor announces what has come since, and the loop
 * gets to its other work. */
void driver_gather_events(sidelock *sl, nanos now)
{
    if (list_empty(&sl->session.events) && !sl->driver.is_draining) {
        flush(sl);
        receive(sl);
    } else {
        driver_catch_up(sl, now);
    }
    sl->driver.is_draining = !list_empty(&sl->session.events);
}

void driver_leave(sidelock *sl, int entry)
{
    let_go(sl, NULL);
    thread_restore_cancellation(entry);
}

static void read_for_all(sidelock *sl, struct waiter *me, int socket)
{
    struct driver *driver = &sl->driver;
    struct pollfd watched[] = {{.fd = socket, .events = POLLIN},
                               {.fd = driver->nudge, .events = POLLIN}};
    poll(watched, 2, -1);
    eventfd_t count;
    if (watched[1].revents) {
        eventfd_read(driver->nudge, &count);
    }
    pthread_mutex_lock(&sl->mutex);
    driver->reader = READER_NEXT_CALL;
    me->state = me->state == WAITER_READING ? WAITER_AWAKE : me->state;
    if (watched[0].revents) {
        receive(sl);
    }
}

/* Returns whether it has the mutex. The last of those that were woken takes it in any case, to send
 * the others' requests and to find a reader. */
static bool sleep_on_bell(sidelock *sl, struct waiter *me)
{
    _Atomic uint32_t *bell = &sl->driver.bells[me->bell];
    for (uint32_t rung = *bell; me->state == WAITER_SLEEPING; rung = *bell) {
        syscall(SYS_futex, bell, FUTEX_WAIT_BITSET_PRIVATE, rung, NULL, NULL, me->bit);
    }
    if (--sl->driver.waking > 0 && me->state == WAITER_COMPLETE) {
        return false;
    }
    pthread_mutex_lock(&sl->mutex);
    return true;
}

void driver_await(sidelock *sl, struct waiter *waiter, int entry)
{
    uint64_t number = thread_number() - 1;
    waiter->bell = number / BITS_PER_BELL % BELLS;
    waiter->bit = 1U << number % BITS_PER_BELL;
    list_init(&waiter->link);
    for (;;) {
        driver_expect_call(sl, clock_now());
        int socket = sl->driver.socket; /* a change is followed by a nudge */
        enum waiter_state state = let_go(sl, waiter);
        if (state == WAITER_READING) {
            read_for_all(sl, waiter, socket);
        } else if (state == WAITER_COMPLETE || !sleep_on_bell(sl, waiter)) {
            break;
        }
    }
    thread_restore_cancellation(entry);
}

/* --- The keeper --- */

static void tick(struct driver *driver, nanos now)
{
    driver->tick_at = driver->was_called ? now + TICK : NEVER;
    if (!driver->was_called && driver->reader == READER_NEXT_CALL) {
        driver->reader = READER_KEEPER;
    }
    driver->was_called = false;
}

static void *keep(void *handle)
{
    sidelock *sl = handle;
    struct driver *driver = &sl->driver;
    pthread_setname_np(pthread_self(), "sidelock");
    pthread_mutex_lock(&sl->mutex);
    for (nanos stop_by = NEVER;;) {
        nanos now = clock_now();
        bool is_shut_down = sl->is_shut_down;
        receive(sl);
        if (is_shut_down) {
            session_end_waits(&sl->session, SIDELOCK_CANCELLED, SHUT_DOWN);
        }
        session_tick(&sl->session, now);
        if (driver->is_stopping) {
            driver->reader = READER_KEEPER;
            driver->tick_at = stop_by = clock_min(stop_by, now + CLOSE_PATIENCE);
        } else if (now >= driver->tick_at) {
            tick(driver, now);
        }
        driver->is_congested = false;
        flush(sl);
        if (driver->is_stopping && (now >= stop_by || session_may_hang_up(&sl->session))) {
            break;
        }
        driver->keeper_events = keeper_events(driver);
        struct pollfd watched[] = {
            {.fd = driver->timer, .events = POLLIN},
            {.fd = driver->keeper_events ? driver->socket : -1, .events = driver->keeper_events},
            {.fd = is_shut_down ? -1 : driver->shutdown_signal, .events = POLLIN}};
        let_go(sl, NULL);
        poll(watched, 3, -1);
        pthread_mutex_lock(&sl->mutex);
        uint64_t expirations;
        if (watched[0].revents && read(driver->timer, &expirations, sizeof expirations) > 0) {
            driver->timer_at = NEVER;
        }
    }
    pthread_mutex_unlock(&sl->mutex);
    return NULL;
}

/* --- Starting and ending --- */

static void init_parts(sidelock *sl)
{
    session_init(&sl->session);
    sl->events_owed = 0;
    sl->driver = (struct driver){.socket = -1,
                                 .timer = -1,
                                 .nudge = -1,
                                 .shutdown_signal = -1,
                                 .loop = -1,
                                 .loop_signal = -1,
                                 .timer_at = NEVER,
                                 .tick_at = NEVER};
    list_init(&sl->driver.sleepers);
}

/* Only closes: a child shares its parent's epoll set and socket, and must not change them. */
static void close_descriptors(struct driver *driver)
{
    int shutdown_signal = atomic_exchange(&driver->shutdown_signal, -1);
    int *all[] = {&shutdown_signal, &driver->socket, &driver->timer,
                  &driver->nudge,   &driver->loop,   &driver->loop_signal};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        descriptor_close(all[i]);
    }
}

int driver_enter(sidelock *sl)
{
    int entry = thread_suspend_cancellation();
    pthread_mutex_lock(&sl->mutex);
    if (sl->is_inherited) {
        session_free(&sl->session);
        init_parts(sl);
        sl->is_inherited = false;
    }
    return entry;
}

sidelock_result driver_start(sidelock *sl)
{
    struct driver *driver = &sl->driver;
    if (driver->timer >= 0) {
        return SIDELOCK_OK;
    }
    driver->nudge = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    driver->shutdown_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    driver->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    int error = errno;
    if (driver->nudge >= 0 && driver->shutdown_signal >= 0 && driver->timer >= 0) {
        sigset_t all;
        sigset_t callers;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &callers);
        error = pthread_create(&driver->keeper, NULL, keep, sl);
        pthread_sigmask(SIG_SETMASK, &callers, NULL);
        if (error == 0) {
            return SIDELOCK_OK;
        }
    }
    close_descriptors(driver);
    return FAIL(SIDELOCK_UNAVAILABLE,
                "cannot make the library's descriptors and thread: %s; raise the process's limits",
                strerror(error));
}

int sidelock_internal_start(sidelock *sl)
{
    int entry = driver_enter(sl);
    (void)driver_start(sl);
    driver_leave(sl, entry);
    return sl->driver.shutdown_signal;
}

int sidelock_fd(sidelock *handle)
{
    if (driver_check(handle) != SIDELOCK_OK) {
        return -1;
    }
    struct driver *driver = &handle->driver;
    int entry = driver_enter(handle);
    if (driver_start(handle) == SIDELOCK_OK && driver->loop < 0) {
        driver->loop = epoll_create1(EPOLL_CLOEXEC);
        driver->loop_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (driver->loop < 0 || driver->loop_signal < 0 ||
            !watch(driver->loop, EPOLL_CTL_ADD, driver->loop_signal)) {
            (void)FAIL(SIDELOCK_UNAVAILABLE,
                       "cannot make a descriptor: %s; raise the process's limits", strerror(errno));
            descriptor_close(&driver->loop);
            descriptor_close(&driver->loop_signal);
        }
    }
    int loop = driver->loop;
    driver_leave(handle, entry);
    return loop;
}

/* fork's handlers take no argument, so they find the handles here. */
static struct {
    pthread_once_t once;
    int error;
    pthread_mutex_t mutex;
    struct list handles;
} registry = {
    PTHREAD_ONCE_INIT, 0, PTHREAD_MUTEX_INITIALIZER, {&registry.handles, &registry.handles}};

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
        close_descriptors(&sl->driver);
        sl->is_inherited = true;
    }
    after_fork();
}

static void watch_forks(void)
{
    registry.error = pthread_atfork(before_fork, after_fork, after_fork_in_child);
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
        int error = errno;
        handle->is_shut_down = true;
        int cancellation = thread_suspend_cancellation();
        eventfd_write(handle->driver.shutdown_signal, 1);
        thread_restore_cancellation(cancellation);
        errno = error;
    }
}

void sidelock_close(sidelock *handle)
{
    if (!handle) {
        return;
    }
    int entry = driver_enter(handle);
    session_end_waits(&handle->session, SIDELOCK_CANCELLED, SHUT_DOWN);
    session_give_back_unread(&handle->session, clock_now());
    handle->driver.is_stopping = true;
    set_timer(&handle->driver, 0);
    pthread_mutex_unlock(&handle->mutex);
    if (handle->driver.timer >= 0) {
        pthread_join(handle->driver.keeper, NULL);
    }
    /* A child that is forked from here on must not keep the socket open. */
    pthread_mutex_lock(&registry.mutex);
    close_descriptors(&handle->driver);
    list_remove(&handle->every_handle);
    pthread_mutex_unlock(&registry.mutex);
    session_free(&handle->session);
    pthread_mutex_destroy(&handle->mutex);
    free(handle);
    thread_restore_cancellation(entry);
}

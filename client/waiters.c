#include <limits.h>
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/handle.h"
#include "client/poller.h"
#include "client/thread.h"

enum {
    BITS_PER_BELL = 32
};

void waiters_init(struct waiters *waiters)
{
    *waiters = (struct waiters){.epoll = -1, .interrupt = -1};
    list_init(&waiters->in_line);
    list_init(&waiters->sleeping);
}

bool waiters_start(struct waiters *waiters)
{
    /* Edge-triggered, so that the eventfd never needs reading. */
    return poller_open(&waiters->epoll, &waiters->interrupt, EPOLLIN | EPOLLET);
}

void waiters_close_descriptors(struct waiters *waiters)
{
    transport_close(&waiters->epoll);
    transport_close(&waiters->interrupt);
}

bool waiters_add_socket(sidelock *sl)
{
    return poller_control(sl->waiters.epoll, EPOLL_CTL_ADD, sl->link.socket, EPOLLIN);
}

void waiters_remove_socket(sidelock *sl)
{
    poller_control(sl->waiters.epoll, EPOLL_CTL_DEL, sl->link.socket, 0);
}

static void wake(struct waiters *waiters, struct waiter *waiter, enum waiter_state state)
{
    list_remove(&waiter->link);
    waiters->bells_to_ring |= 1U << waiter->bell;
    waiters->bits_to_ring[waiter->bell] |= waiter->bit;
    atomic_store(&waiter->state, state);
}

void waiters_unlock_and_wake(sidelock *sl)
{
    struct waiters *waiters = &sl->waiters;
    struct {
        _Atomic uint32_t *bell;
        uint32_t bits;
    } rings[WAITER_BELLS];
    size_t count = 0;
    for (; waiters->bells_to_ring != 0; waiters->bells_to_ring &= waiters->bells_to_ring - 1) {
        int bell = __builtin_ctz(waiters->bells_to_ring);
        rings[count].bell = &waiters->bells[bell];
        rings[count++].bits = waiters->bits_to_ring[bell];
        waiters->bits_to_ring[bell] = 0;
    }
    pthread_mutex_unlock(&sl->mutex);
    for (size_t i = 0; i < count; i++) {
        atomic_fetch_add(rings[i].bell, 1);
        syscall(SYS_futex, rings[i].bell, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL,
                rings[i].bits);
    }
}

void waiters_complete(sidelock *sl, struct waiter *waiter)
{
    struct waiters *waiters = &sl->waiters;
    enum waiter_state state = atomic_load(&waiter->state);
    if (state == WAITER_SLEEPING) {
        atomic_fetch_add(&waiters->waking, 1);
        wake(waiters, waiter, WAITER_WOKEN);
        return;
    }
    atomic_store(&waiter->state, WAITER_COMPLETE);
    if (state == WAITER_POLLING) {
        eventfd_write(waiters->interrupt, 1);
    }
}

static struct waiter *waiter_of(struct list *link)
{
    return CONTAINER_OF(link, struct waiter, link);
}

/* Whether it may wait long, as far as can be told: a re-entry is answered at once. */
static bool may_wait_long(const sidelock *sl, const struct waiter *waiter)
{
    const struct lease *latest = sl->leases.latest;
    return waiter->terms && !(latest && terms_overlap(latest->terms, waiter->terms));
}

bool waiters_can_idle(const sidelock *sl, const struct waiter *waiter)
{
    const struct lease *latest = sl->leases.latest;
    return sl->waiters.unlocks_block && latest && lease_is_exclusive(latest) &&
           may_wait_long(sl, waiter) && terms_begin_alike(latest->terms, waiter->terms);
}

static struct list *place_to_sleep(sidelock *sl, const struct waiter *waiter)
{
    struct list *line = &sl->waiters.in_line;
    bool joins =
        may_wait_long(sl, waiter) &&
        (list_empty(line) || terms_begin_alike(waiter_of(line->next)->terms, waiter->terms));
    return joins ? line : &sl->waiters.sleeping;
}

/* NULL if no sleeper expects an answer. Otherwise the latest, whose answer is likely to come last.
 */
static struct waiter *next_reader(const sidelock *sl)
{
    const struct waiters *waiters = &sl->waiters;
    if (!list_empty(&waiters->sleeping)) {
        return waiter_of(waiters->sleeping.prev);
    }
    struct waiter *last = list_empty(&waiters->in_line) ? NULL : waiter_of(waiters->in_line.prev);
    return last && !waiters_can_idle(sl, last) ? last : NULL;
}

static void find_reader(sidelock *sl)
{
    struct waiters *waiters = &sl->waiters;
    if (waiters->reader) {
        return;
    }
    keeper_stand_by(sl);
    struct waiter *next = atomic_load(&waiters->waking) == 0 ? next_reader(sl) : NULL;
    if (next) {
        wake(waiters, next, WAITER_AWAKE);
    }
}

void waiters_note_unlock(sidelock *sl, bool blocks)
{
    bool line_was_idle = sl->waiters.unlocks_block && !blocks;
    sl->waiters.unlocks_block = blocks;
    if (line_was_idle) {
        find_reader(sl);
    }
}

void waiters_flush(sidelock *sl)
{
    struct link *link = &sl->link;
    if (link_output_is_small(link) &&
        (atomic_load(&sl->waiters.waking) > 0 || link->unhurried == buffer_size(&link->out))) {
        keeper_stand_by(sl);
    } else {
        link_flush(sl);
    }
}

static void read_for_all(sidelock *sl, struct waiter *waiter)
{
    struct waiters *waiters = &sl->waiters;
    int epoll = waiters->epoll;
    waiters->reader = waiter;
    atomic_store(&waiter->state, WAITER_POLLING);
    handle_unlock(sl);
    struct epoll_event event;
    epoll_wait(epoll, &event, 1, -1);
    handle_lock(sl);
    waiters->reader = NULL;
    if (atomic_load(&waiter->state) == WAITER_POLLING) {
        atomic_store(&waiter->state, WAITER_AWAKE);
        link_read(sl);
    }
}

/* Returns without the mutex. Threads beyond 1,024 share a bit, and then wake each other in vain. */
static enum waiter_state sleep_on_bell(sidelock *sl, struct waiter *waiter)
{
    uint64_t number = thread_number() - 1;
    waiter->bell = (uint32_t)(number / BITS_PER_BELL % WAITER_BELLS);
    waiter->bit = 1U << number % BITS_PER_BELL;
    list_append(place_to_sleep(sl, waiter), &waiter->link);
    atomic_store(&waiter->state, WAITER_SLEEPING);
    handle_unlock(sl);

    _Atomic uint32_t *bell = &sl->waiters.bells[waiter->bell];
    for (;;) {
        uint32_t rung = atomic_load(bell);
        enum waiter_state state = atomic_load(&waiter->state);
        if (state != WAITER_SLEEPING) {
            return state;
        }
        syscall(SYS_futex, bell, FUTEX_WAIT_BITSET_PRIVATE, rung, NULL, NULL, waiter->bit);
    }
}

void waiters_block(sidelock *sl, struct waiter *waiter)
{
    struct waiters *waiters = &sl->waiters;
    while (atomic_load(&waiter->state) != WAITER_COMPLETE) {
        keeper_stand_by(sl);
        waiters_flush(sl);
        if (atomic_load(&waiter->state) == WAITER_COMPLETE) {
            break;
        }
        if (!waiters->reader && (!waiters_can_idle(sl, waiter) || next_reader(sl))) {
            read_for_all(sl, waiter);
            continue;
        }
        bool woken = sleep_on_bell(sl, waiter) == WAITER_WOKEN;
        if (woken && atomic_fetch_sub(&waiters->waking, 1) > 1) {
            return;
        }
        handle_lock(sl);
        if (woken) {
            break;
        }
    }
    waiters_flush(sl);
    find_reader(sl);
    handle_unlock(sl);
}

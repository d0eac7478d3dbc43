#include "sidecar/rpc/send_queue.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sidecar/process/must.h"

enum {
    WIDE_SETTING = 104 * 1024, /* the kernel doubles it, which gives its usual default */
    WIDE_COST = 256 * 1024,    /* the last write may go past the setting */
    WIDE_COUNT_MAX = 64,
};

#define SWEEP_INTERVAL (10 * MILLISECOND)

struct wide_queue {
    struct list link;
    struct wide_queue **owner; /* NULL once the connection has ended, and the socket is ours */
    int fd;
};

static void set_room(int fd, int size)
{
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

static bool is_empty(int fd)
{
    int unread = 0;
    return ioctl(fd, SIOCOUTQ, &unread) != 0 || unread == 0;
}

static void set_count(struct send_queues *queues, size_t count)
{
    queues->wide_count = count;
    budget_promise(queues->budget, &queues->promise, count * WIDE_COST);
}

static void take_back(struct send_queues *queues, struct wide_queue *wide)
{
    if (wide->owner) {
        *wide->owner = NULL;
        send_queue_narrow(wide->fd);
    } else {
        close(wide->fd);
    }
    list_remove(&wide->link);
    free(wide);
    set_count(queues, queues->wide_count - 1);
}

static bool has_room(struct send_queues *queues, nanos now)
{
    return queues->wide_count < WIDE_COUNT_MAX &&
           queues->promise + WIDE_COST <= queues->budget->limit / 32 &&
           budget_level(queues->budget, WIDE_COST, now) == MEMORY_AMPLE;
}

bool send_queues_sweep(struct send_queues *queues, nanos now)
{
    if (now < queues->next_sweep) {
        return false;
    }
    queues->next_sweep = now + SWEEP_INTERVAL;
    size_t before = queues->wide_count;
    LIST_EACH (link, &queues->wide) {
        struct wide_queue *wide = CONTAINER_OF(link, struct wide_queue, link);
        if (is_empty(wide->fd)) {
            take_back(queues, wide);
        }
    }
    return queues->wide_count < before;
}

void send_queues_init(struct send_queues *queues, struct budget *budget)
{
    *queues = (struct send_queues){.budget = budget};
    list_init(&queues->wide);
}

void send_queues_end(struct send_queues *queues)
{
    LIST_EACH (link, &queues->wide) {
        take_back(queues, CONTAINER_OF(link, struct wide_queue, link));
    }
}

void send_queue_narrow(int fd)
{
    set_room(fd, 0);
}

void send_queue_widen(struct send_queues *queues, int fd, struct wide_queue **wide)
{
    if (*wide) {
        return;
    }
    nanos now = clock_now();
    send_queues_sweep(queues, now);
    if (!has_room(queues, now)) {
        return;
    }
    *wide = must_allocate(malloc(sizeof **wide));
    **wide = (struct wide_queue){.owner = wide, .fd = fd};
    list_append(&queues->wide, &(*wide)->link);
    set_count(queues, queues->wide_count + 1);
    set_room(fd, WIDE_SETTING);
}

void send_queue_close(struct send_queues *queues, int fd, struct wide_queue *wide)
{
    if (!wide) {
        close(fd);
        return;
    }
    wide->owner = NULL;
    if (is_empty(fd)) {
        take_back(queues, wide);
    } else {
        shutdown(fd, SHUT_RDWR);
    }
}

/* The kernel's memory for answers that clients have not read.
 *
 * It counts against the sidecar's container, and closing the socket does not free it. So a socket
 * starts with the least room that the kernel allows, and only so many at once get more. */
#ifndef SIDELOCK_RPC_SEND_QUEUE_H
#define SIDELOCK_RPC_SEND_QUEUE_H

#include "common/list.h"
#include "sidecar/memory/budget.h"

/* What the kernel can hold for a narrow socket, with the socket itself. */
#define SEND_QUEUE_NARROW_COST (11 * KIBIBYTE)

struct send_queues {
    struct budget *budget;
    struct list wide;
    size_t wide_count, promise;
    nanos next_sweep;
};

struct wide_queue;

void send_queues_init(struct send_queues *queues, struct budget *budget);

/* Every socket must have been given to send_queue_close. */
void send_queues_end(struct send_queues *queues);

/* Takes back the room of sockets that are empty, unless that was just done. Returns whether it got
 * any. */
bool send_queues_sweep(struct send_queues *queues, nanos now);

/* For a new socket. */
void send_queue_narrow(int fd);

/* For a socket that is full. `*wide` starts as NULL and must not move. It is set while the socket
 * has more room, which may be taken back whenever the socket is empty. */
void send_queue_widen(struct send_queues *queues, int fd, struct wide_queue **wide);

/* Closes the socket, as far as its client can tell. A wide one stays counted until it is read. */
void send_queue_close(struct send_queues *queues, int fd, struct wide_queue *wide);

#endif

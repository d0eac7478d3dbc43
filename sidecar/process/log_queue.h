/* Lines on their way to standard error, which a thread of their own writes in batches. However that
 * stream blocks, whether it is a pipe, a terminal or a file, only that thread waits. */
#ifndef SIDELOCK_PROCESS_LOG_QUEUE_H
#define SIDELOCK_PROCESS_LOG_QUEUE_H

#include "common/text.h"

enum {
    LOG_QUEUE_SIZE = 1048576,
};

struct log_queue;

/* NULL if no thread can be started. The process must not fork afterwards. */
struct log_queue *log_queue_start(void);

/* A whole line of at most PIPE_BUF bytes. False if there is no room. The last part of the room is
 * kept for lines that are `urgent`. */
bool log_queue_add(struct log_queue *queue, struct text line, bool urgent);

/* Waits for up to a second until all is written. The process must then exit. */
void log_queue_finish(struct log_queue *queue);

#endif

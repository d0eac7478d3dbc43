#include "sidecar/process/log_queue.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sidecar/process/must.h"

enum {
    URGENT_ROOM = 64 * 1024,
    GATHERING_MICROSECONDS = 5000,
};

struct batch {
    size_t size;
    char data[LOG_QUEUE_SIZE];
};

struct log_queue {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    struct batch *filling; /* the thread has the other one */
    bool is_finishing;
    struct batch batches[2];
};

/* A pipe keeps a write of up to PIPE_BUF in one piece, so no other writer splits a line. */
static void write_batch(const struct batch *batch, size_t write_size_max)
{
    for (const char *at = batch->data, *end = at + batch->size; at < end;) {
        size_t size = (size_t)(end - at);
        if (size > write_size_max) {
            size = (size_t)((const char *)memrchr(at, '\n', write_size_max) + 1 - at);
        }
        ssize_t written = write(STDERR_FILENO, at, size);
        if (written > 0) {
            at += written;
        } else if (written < 0 && errno == EAGAIN) {
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else {
            return;
        }
    }
}

/* NULL once it is finishing, and nothing is left. */
static struct batch *take_batch(struct log_queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    while (queue->filling->size == 0 && !queue->is_finishing) {
        pthread_cond_wait(&queue->has_work, &queue->mutex);
    }
    struct batch *full = queue->filling;
    queue->filling = &queue->batches[full == &queue->batches[0]];
    pthread_mutex_unlock(&queue->mutex);
    return full->size > 0 ? full : NULL;
}

static void *run(void *argument)
{
    struct stat stream;
    bool is_file = fstat(STDERR_FILENO, &stream) == 0 && S_ISREG(stream.st_mode);
    for (struct batch *batch; (batch = take_batch(argument));) {
        write_batch(batch, is_file ? LOG_QUEUE_SIZE : PIPE_BUF);
        if (batch->size < LOG_QUEUE_SIZE / 4) {
            usleep(GATHERING_MICROSECONDS);
        }
        batch->size = 0;
    }
    return NULL;
}

struct log_queue *log_queue_start(void)
{
    struct log_queue *queue = must_allocate(malloc(sizeof *queue));
    explicit_bzero(queue, sizeof *queue); /* so that --max-memory counts it from the start */
    queue->filling = queue->batches;
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_cond_init(&queue->has_work, NULL);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure = pthread_create(&queue->thread, NULL, run, queue);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        free(queue);
        return NULL;
    }
    return queue;
}

bool log_queue_add(struct log_queue *queue, struct text line, bool urgent)
{
    pthread_mutex_lock(&queue->mutex);
    struct batch *batch = queue->filling;
    bool fits = batch->size + line.size + (urgent ? 0 : URGENT_ROOM) <= LOG_QUEUE_SIZE;
    if (batch->size == 0) {
        pthread_cond_signal(&queue->has_work);
    }
    if (fits) {
        memcpy(batch->data + batch->size, line.data, line.size);
        batch->size += line.size;
    }
    pthread_mutex_unlock(&queue->mutex);
    return fits;
}

void log_queue_finish(struct log_queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->is_finishing = true;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->mutex);

    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    if (pthread_timedjoin_np(queue->thread, NULL, &limit) == 0) {
        free(queue);
    }
}

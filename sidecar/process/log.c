#include "sidecar/process/log.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "sidecar/process/log_line.h"
#include "sidecar/process/log_queue.h"

const char *const log_format_names[] = {"text", "json", NULL};

static struct {
    enum log_level least;
    enum log_format format;
    unsigned long dropped;
    struct log_queue *queue; /* NULL while lines are written at once */
} state = {.least = LOG_LEVEL_INFO};

/* Otherwise the next socket would get a closed stream's number, and the log with it. */
static void occupy_closed_streams(void)
{
    int fd;
    do {
        fd = open("/dev/null", O_RDWR);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0) {
        close(fd);
    }
}

void log_configure(enum log_level least, enum log_format format)
{
    state.least = least;
    state.format = format;
    occupy_closed_streams();
    signal(SIGPIPE, SIG_IGN); /* the reader has gone */
    signal(SIGXFSZ, SIG_IGN); /* the file has reached its size limit */
    signal(SIGTTOU, SIG_IGN); /* the terminal stops background jobs that write */
}

/* It asks first, as O_NONBLOCK would also change the stream for each process that shares it. */
static bool try_to_write(struct text line)
{
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&stream, 1, 0) == 1 && stream.revents == POLLOUT &&
           write(STDERR_FILENO, line.data, line.size) == (ssize_t)line.size;
}

static bool try_to_send(struct text line, bool urgent)
{
    return state.queue ? log_queue_add(state.queue, line, urgent) : try_to_write(line);
}

static void report_dropped_lines(bool urgent)
{
    if (state.dropped == 0) {
        return;
    }
    char message[96], room[PIPE_BUF];
    snprintf(message, sizeof message, "dropped %lu log lines, as standard error was not being read",
             state.dropped);
    if (try_to_send(log_line_format(room, state.format, LOG_LEVEL_WARNING, message, NULL, 0),
                    urgent)) {
        state.dropped = 0;
    }
}

void log_fields(enum log_level level, const char *message, const struct log_field *fields,
                size_t count)
{
    if (level < state.least) {
        return;
    }
    /* Lines with fields are the ones that come in floods. */
    bool urgent = count == 0;
    report_dropped_lines(urgent);
    char room[PIPE_BUF];
    if (state.dropped > 0 ||
        !try_to_send(log_line_format(room, state.format, level, message, fields, count), urgent)) {
        state.dropped++;
    }
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level < state.least) {
        return;
    }
    char raw[LOG_MESSAGE_SIZE], message[LOG_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    log_fields(level, text_escape(text_of(raw), message, sizeof message), NULL, 0);
}

void log_in_background(void)
{
    state.queue = log_queue_start();
    if (!state.queue) {
        log_warning("cannot start a thread for the log, so locks will be slower; raise the limit "
                    "on processes");
    }
}

void log_finish(void)
{
    report_dropped_lines(true);
    if (state.queue) {
        log_queue_finish(state.queue);
    }
}

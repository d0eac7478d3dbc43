#include "sidecar/process/log.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"

/* Even with each byte doubled for JSON, a line fits PIPE_BUF, which a ready pipe takes whole. */
enum {
    MESSAGE_SIZE = (PIPE_BUF - 128) / 2,
};

const char *const log_level_names[] = {"debug", "info", "warning", "error", NULL};
const char *const log_format_names[] = {"text", "json", NULL};

static struct {
    enum log_level least;
    enum log_format format;
    unsigned long dropped;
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

static void format_time(char *out, size_t size)
{
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(out, size, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(out + length, size - length, ".%03dZ", (int)(now.tv_nsec / MILLISECOND));
}

/* The message has been escaped, so it is UTF-8 without control characters. */
static void quote_for_json(const char *message, char *out)
{
    for (; *message; message++) {
        if (*message == '"' || *message == '\\') {
            *out++ = '\\';
        }
        *out++ = *message;
    }
    *out = '\0';
}

static int format_line(enum log_level level, const char *message, char line[PIPE_BUF])
{
    char time[32];
    format_time(time, sizeof time);
    if (state.format == LOG_FORMAT_TEXT) {
        return snprintf(line, PIPE_BUF, "%s %s: %s\n", time, log_level_names[level], message);
    }
    char quoted[2 * MESSAGE_SIZE];
    quote_for_json(message, quoted);
    return snprintf(line, PIPE_BUF, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":\"%s\"}\n", time,
                    log_level_names[level], quoted);
}

/* It asks first, as O_NONBLOCK would also change the stream for each process that shares it. */
static bool try_to_write(enum log_level level, const char *message)
{
    char line[PIPE_BUF];
    int size = format_line(level, message, line);
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&stream, 1, 0) == 1 && stream.revents == POLLOUT &&
           write(STDERR_FILENO, line, (size_t)size) == size;
}

static void report_dropped_lines(void)
{
    char message[96];
    snprintf(message, sizeof message, "dropped %lu log lines, as standard error was not being read",
             state.dropped);
    if (try_to_write(LOG_LEVEL_WARNING, message)) {
        state.dropped = 0;
    }
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level < state.least) {
        return;
    }
    char raw[MESSAGE_SIZE], message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(text_of(raw), message, sizeof message);

    if (state.dropped > 0) {
        report_dropped_lines();
    }
    if (!try_to_write(level, message)) {
        state.dropped++;
    }
}

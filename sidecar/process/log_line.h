/* One line of the log, as text or as JSON. There may be one for every lock, so it does without
 * printf. */
#ifndef SIDELOCK_PROCESS_LOG_LINE_H
#define SIDELOCK_PROCESS_LOG_LINE_H

#include <limits.h>

#include "sidecar/process/log.h"

enum {
    /* Even with each byte doubled for JSON, a line fits PIPE_BUF, which a ready pipe takes whole.
     */
    LOG_MESSAGE_SIZE = (PIPE_BUF - 128) / 2,
};

/* The message is shorter than LOG_MESSAGE_SIZE, and has been escaped. Returns the line, which ends
 * with a newline. */
struct text log_line_format(char out[PIPE_BUF], enum log_format format, enum log_level level,
                            const char *message, const struct log_field *fields, size_t count);

#endif

/* One line on standard error for each event worth knowing. */
#ifndef SIDELOCK_PROCESS_LOG_H
#define SIDELOCK_PROCESS_LOG_H

#include <stdint.h>

#include "common/text.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

/* Indexed by the enums, and ended by NULL. */
extern const char *const log_level_names[], *const log_format_names[];

/* Until this is called: text, from LOG_LEVEL_INFO up. Call it before opening any socket. It also
 * ignores, for the whole process, the signals that a write can raise, SIGPIPE among them. */
void log_configure(enum log_level least, enum log_format format);

/* The whole message is escaped, so peers' text may be passed as it is. Never pass a secret.
 * It waits for no reader: a line that standard error has no room for is dropped, and counted in a
 * later one. For the main thread only. */
void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

enum {
    LOG_TEXTS_SIZE_MAX = 1200, /* of one field's value, as it is written */
};

/* It shows as key=value in text, and as a further key in JSON. */
struct log_field {
    const char *key;
    enum {
        LOG_WORD, /* ours, so it needs no escaping */
        LOG_NUMBER,
        LOG_MILLISECONDS, /* `number` is in nanoseconds */
        LOG_TEXT,         /* anybody's */
        LOG_TEXTS,        /* `number` of them */
    } kind;
    const char *word;
    uint64_t number;
    const struct text *texts;
};

/* As log_write, but quick. The message is a few words of ours. So that the line fits, there may be
 * eight fields with short keys, and three of them may have texts. */
void log_fields(enum log_level level, const char *message, const struct log_field *fields,
                size_t count);

/* For a log with very many lines: from now on, a thread writes them some milliseconds later. The
 * process must not fork afterwards, and must call log_finish just before it exits. */
void log_in_background(void);
void log_finish(void);

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

#endif

/* One line on standard error for each event worth knowing. */
#ifndef SIDELOCK_PROCESS_LOG_H
#define SIDELOCK_PROCESS_LOG_H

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

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

#endif

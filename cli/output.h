/* What the command says on stderr, and how it ends. */
#ifndef SIDELOCK_CLI_OUTPUT_H
#define SIDELOCK_CLI_OUTPUT_H

#include <stdarg.h>
#include <sysexits.h>

#include "client/sidelock.h"

enum exit_status {
    EXIT_USAGE = EX_USAGE,
    EXIT_UNAVAILABLE = EX_UNAVAILABLE,
    EXIT_SYSTEM = EX_OSERR,
    EXIT_LOST = EX_IOERR,
    EXIT_BUSY = EX_TEMPFAIL,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

enum {
    MESSAGE_SIZE = 2048
};

/* Writes "sidelock: " and one escaped line to stderr. It takes no lock and allocates nothing, so a
 * child may call it between fork and exec. */
void output_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The exit status for a call of the library that failed. */
int output_status_of(sidelock_result result);

/* Says why that call failed, and returns its exit status. */
int output_failure(sidelock_result result);

/* Flushes stdout. Ends the program if it could not be written. */
void output_flush(void);

/* Passes on an allocation that succeeded, or ends the program. */
void *output_need(void *memory);

/* As printf, with the result escaped and a newline added. */
void output_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As vsprintf, escaped, to be freed. */
char *output_format(const char *format, va_list values) __attribute__((format(printf, 1, 0)));

#endif

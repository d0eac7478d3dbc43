/* Settings from a command line and the environment, and the help for them, all from one table. */
#ifndef SIDELOCK_PROCESS_FLAGS_H
#define SIDELOCK_PROCESS_FLAGS_H

#include <stdbool.h>
#include <stddef.h>

/* "--redis-ca" is also the variable SIDELOCK_REDIS_CA. No name may end in "-port" or "-host", as
 * Kubernetes sets such variables for each Service whose name begins with "sidelock". */
struct flag {
    const char *name;
    const char *argument; /* what the help calls its value; NULL for a switch */
    const char *fallback; /* the default, as it would be typed, or NULL */
    const char *help;
    /* Checks a value and stores it at `target`, which is `offset` bytes into the settings. It may
     * change the text and keep pointers into it. Returns NULL, or the cause and the remedy. */
    const char *(*read)(char *text, void *target);
    size_t offset;
    bool urls;        /* it may be repeated, and credentials in it are wiped from argv */
    bool takes_empty; /* otherwise an empty value stands for the default */
};

enum {
    FLAGS_MAX = 32,
};

/* What was given for each flag of the table, without surrounding spaces, or NULL. */
struct flag_values {
    char *texts[FLAGS_MAX];
    char *defaults[FLAGS_MAX]; /* copies of the fallbacks that were used */
};

enum flags_outcome {
    FLAGS_READ,
    FLAGS_HELP,
    FLAGS_VERSION,
    FLAGS_REFUSED, /* after saying why */
};

/* The table ends with a NULL name. A flag wins over its variable. `values` must start as zeroes,
 * and the settings point into it until flags_free, which is due whatever the outcome. */
enum flags_outcome flags_read(const struct flag *table, char **argv, struct flag_values *values,
                              void *settings);

void flags_free(struct flag_values *values);

void flags_print_help(const struct flag *table);

/* Says on standard error what is wrong with the settings. Returns false. */
bool flags_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

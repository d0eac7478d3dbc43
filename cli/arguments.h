/* The command line: which commands and options there are, their help, and what was typed. */
#ifndef SIDELOCK_CLI_ARGUMENTS_H
#define SIDELOCK_CLI_ARGUMENTS_H

#include "client/sidelock.h"
#include "common/name.h"

/* The sets of options that a command may take, besides those that all take. */
enum option_set {
    OPTIONS_SOCKET = 1 << 0,
    OPTIONS_JSON = 1 << 1,
    OPTIONS_RUN = 1 << 2,
    OPTIONS_STATUS = 1 << 3,
    OPTIONS_REVOKE = 1 << 4,
    OPTIONS_HEALTH = 1 << 5,
    OPTIONS_PODS = 1 << 6,
    OPTIONS_TOP = 1 << 7,
};

/* All strings are argv's. */
struct arguments {
    const char *operands[NAMES_PER_LEASE_MAX];
    size_t operand_count;
    const char *socket;
    bool json, watch, redis, quiet, forget_old_version;
    uint64_t if_token;
    uint32_t limit;

    int64_t wait_ms;
    int busy_status;
    bool spares_leftovers;
    sidelock_lock_options lock; /* without the names */
    char **program;             /* what follows `--`; NULL-terminated */
    char *script;               /* of --command */
};

struct command {
    const char *name;
    const char *operands; /* as in its synopsis */
    size_t fewest, most;  /* operands */
    unsigned options;     /* of enum option_set */
    const char *summary;
    const char *notes; /* the end of its help */
    /* Each returns the exit status. One of the two is set. */
    int (*ask)(sidelock *handle, const struct arguments *arguments);
    int (*act)(const struct arguments *arguments);
};

/* Reads the words after the command's name, which is argv[0]. For help, the version or a mistake,
 * it prints what is due and ends the program. */
void arguments_parse(const struct command *command, int argc, char **argv,
                     struct arguments *arguments);

/* Respells a command's name or a long option in place: in lower case, with '-' for '_', and without
 * the carriage return of a script's CRLF. A value after '=' is left as it is. */
void arguments_tidy(char *word);

_Noreturn void arguments_show_help(const struct command *command);
_Noreturn void arguments_show_version(void);

#endif

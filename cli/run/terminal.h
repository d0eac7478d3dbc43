/* The controlling terminal. The shell gives it to the front's process group, which may hold a whole
 * pipeline or script, and the command has another group, so the terminal is lent to it. */
#ifndef SIDELOCK_CLI_RUN_TERMINAL_H
#define SIDELOCK_CLI_RUN_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

struct terminal {
    int descriptor; /* -1 if there is none; then nothing below does anything */
    pid_t front_group;
    /* The command gets it whenever the front has it. Otherwise, as in a pipeline that ends in a
     * pager, the command gets it only on touching it. */
    bool lends_at_once;
};

/* Call it in the front. All callers must block TTOU. */
struct terminal terminal_open(void);

/* Gives it to `group` if the front's group has it. Returns whether `group` has it now. */
bool terminal_lend(const struct terminal *terminal, pid_t group);

/* Gives it back to the front's group if `group` has it, or a group that is no more. Returns whether
 * that was so. */
bool terminal_take_back(const struct terminal *terminal, pid_t group);

#endif

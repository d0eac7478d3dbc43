/* Every process below this one, whatever group or session it has moved to. */
#ifndef SIDELOCK_CLI_RUN_DESCENDANTS_H
#define SIDELOCK_CLI_RUN_DESCENDANTS_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/clock.h"

/* One that forks during a search is missed, so search again this often until none is left. */
#define DESCENDANTS_SEARCH_INTERVAL (100 * MILLISECOND)

/* Makes their orphans children of this process, so that having no child means having no descendant.
 * A fork does not inherit that. False with errno set. */
bool descendants_adopt(void);

/* Those that the last search found. Zero is none. */
struct descendants {
    struct buffer processes;
};

/* Takes as long as the machine has processes. Without a /proc of this PID namespace it finds none.
 */
void descendants_search(struct descendants *found);

/* As a search, but its time depends on their number alone where the kernel lists each process's
 * children. It may miss one whose sibling ends meanwhile. */
void descendants_walk(struct descendants *found);

size_t descendants_count(const struct descendants *found);
/* 0 past the end, or for a group of another PID namespace. */
pid_t descendants_group(const struct descendants *found, size_t index);

/* Signals those that are still descendants, and outside `spared_group`, which may be 0. Its time
 * depends on their number alone. */
void descendants_signal(struct descendants *found, int signal, pid_t spared_group);

void descendants_free(struct descendants *found);

#endif

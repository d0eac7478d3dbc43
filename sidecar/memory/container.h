/* How much memory this process may use before the kernel kills it. */
#ifndef SIDELOCK_MEMORY_CONTAINER_H
#define SIDELOCK_MEMORY_CONTAINER_H

#include <stddef.h>

/* The lowest limit of its cgroups, of either version, and of those above them. At most the
 * machine's memory. `root` goes before /proc and /sys, and is "" except in tests. */
size_t container_memory(const char *root);

#endif

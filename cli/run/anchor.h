/* Keeps the connection to the sidecar open for as long as any process of `run` or of its job lives.
 *
 * They all inherit one end of a socket pair, in which the connection lies as an unread message. The
 * kernel closes it with the last copy of that end, and after the other descriptors of a process
 * that dies. Unlike an inherited connection, it can be replaced when the sidecar restarts, and the
 * job cannot write to it by mistake. */
#ifndef SIDELOCK_CLI_RUN_ANCHOR_H
#define SIDELOCK_CLI_RUN_ANCHOR_H

#include <stdbool.h>

struct anchor {
    int held;  /* the end that everybody keeps */
    int inlet; /* the end that the guard sends from */
};

/* False with errno set. */
bool anchor_open(struct anchor *anchor);

/* Call it in the guard. Keeps this connection in place of the last, unless it returns false. */
bool anchor_keep(const struct anchor *anchor, int connection);

/* Call it in the guard. The connection is kept no longer, whoever has inherited the anchor. */
void anchor_empty(const struct anchor *anchor);

/* Call it in the command's process, before exec. False with errno set. */
bool anchor_bequeath(const struct anchor *anchor);

void anchor_close(const struct anchor *anchor);

#endif

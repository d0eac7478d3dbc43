/* Connecting to the sidecar, and reading from it. Nothing here blocks. */
#ifndef SIDELOCK_CLIENT_SOCKET_H
#define SIDELOCK_CLIENT_SOCKET_H

#include "client/session/outcome.h"
#include "common/socket_path.h"

struct socket_fault {
    bool forbidden; /* waiting will not cure it */
    char message[OUTCOME_MESSAGE_SIZE];
};

/* Returns a non-blocking socket, or -1 and the cause with its remedy. */
int socket_connect(const struct socket_path *path, struct socket_fault *fault);

enum socket_input {
    SOCKET_DRAINED, /* all that had arrived is read */
    SOCKET_MORE,
    SOCKET_CLOSED,
    SOCKET_NO_MEMORY,
};

enum socket_input socket_read(int socket, struct buffer *in);

/* Closes `*descriptor` unless it is -1, and makes it -1. */
void descriptor_close(int *descriptor);

#endif

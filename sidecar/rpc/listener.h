/* The socket file: claiming its path, and giving it up. */
#ifndef SIDELOCK_RPC_LISTENER_H
#define SIDELOCK_RPC_LISTENER_H

#include <sys/stat.h>

#include "common/socket_path.h"

struct listener {
    int fd; /* listening, non-blocking */
    struct socket_path path;
    struct stat file;
};

/* As rpc_server_new describes. False after logging the cause and the remedy. */
bool listener_open(struct listener *listener, const struct socket_path *path, mode_t mode);

/* Removes the socket file, unless it has become somebody else's. */
void listener_close(struct listener *listener);

#endif

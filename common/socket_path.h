/* Where the sidecar and its clients meet. */
#ifndef SIDELOCK_COMMON_SOCKET_PATH_H
#define SIDELOCK_COMMON_SOCKET_PATH_H

#include <stdbool.h>
#include <sys/un.h>

#define SOCKET_DIRECTORY "/run/sidelock"
#define SOCKET_DEFAULT SOCKET_DIRECTORY "/sidelock.sock"

struct socket_path {
    struct sockaddr_un address;
    /* It is the fallback, which may lie in /tmp. Its directory must be private to this user, and a
     * client must check that the peer is this user too. */
    bool per_user;
};

/* Chooses the first of: `given`, if not NULL or blank; $SIDELOCK_SOCKET; SOCKET_DEFAULT, if its
 * directory exists or this is root; sidelock/sidelock.sock in $XDG_RUNTIME_DIR; and
 * /tmp/sidelock-<uid>/sidelock.sock. Surrounding spaces and a leading "unix:" or "unix://" are
 * dropped. Returns NULL, or else a static message with the cause and the remedy. */
const char *socket_path_resolve(const char *given, struct socket_path *path);

#endif

#include "common/socket_path.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/text.h"

static struct text clean(const char *path)
{
    if (!path) {
        return text_of("");
    }
    while (isspace((unsigned char)*path)) {
        path++;
    }
    if (strncasecmp(path, "unix:", 5) == 0) {
        path += strncmp(path + 5, "//", 2) == 0 ? 7 : 5;
    }
    struct text text = text_of(path);
    while (text.size > 0 && isspace((unsigned char)path[text.size - 1])) {
        text.size--;
    }
    return text;
}

/* As in "tcp://host:9000" or "host:9000". It would be taken for a relative path. */
static bool is_network_address(struct text text)
{
    const char *slash = memchr(text.data, '/', text.size);
    const char *colon = memrchr(text.data, ':', slash ? (size_t)(slash - text.data) : text.size);
    if (!colon) {
        return false;
    }
    return slash ? colon + 1 == slash : isdigit((unsigned char)colon[1]);
}

const char *socket_path_resolve(const char *given, struct socket_path *path)
{
    *path = (struct socket_path){.address.sun_family = AF_UNIX};
    struct text chosen = clean(given);
    if (chosen.size == 0) {
        chosen = clean(secure_getenv("SIDELOCK_SOCKET"));
    }
    if (chosen.size == 0 && (geteuid() == 0 || access(SOCKET_DIRECTORY, F_OK) == 0)) {
        chosen = text_of(SOCKET_DEFAULT);
    }
    path->per_user = chosen.size == 0;
    if (is_network_address(chosen) || (chosen.size > 0 && strchr("\"'", chosen.data[0]))) {
        return "the socket is a file, so it takes no host, port or quotes; write a path such "
               "as " SOCKET_DEFAULT " (the tcp:// address of `sidelockd --dev --listen` is only "
               "for the Python, Go, Java and Node packages)";
    }

    char *out = path->address.sun_path;
    const size_t room = sizeof path->address.sun_path;
    const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
    int size;
    if (!path->per_user) {
        size = snprintf(out, room, "%.*s", TEXT_ARGS(chosen));
    } else if (runtime && runtime[0] == '/') {
        size = snprintf(out, room, "%s/sidelock/sidelock.sock", runtime);
    } else {
        size = snprintf(out, room, "/tmp/sidelock-%u/sidelock.sock", (unsigned)geteuid());
    }
    return (size_t)size < room
               ? NULL
               : "the socket path is over the system's 107 bytes; use a shorter one";
}

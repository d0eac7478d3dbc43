#include "sidecar/rpc/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sidecar/process/log.h"

enum {
    LOCK_ATTEMPTS = 500,
    LOCK_PAUSE_MICROSECONDS = 10000,
};

#define ANOTHER_PATH "choose another path with --socket"

static bool fail(const char *action, const char *path)
{
    bool forbidden = errno == EACCES || errno == EPERM || errno == EROFS;
    log_error("cannot %s %s: %s; %s" ANOTHER_PATH, action, path, strerror(errno),
              forbidden ? "give this user access to it, or " : "");
    return false;
}

static bool make_directories(char *path, mode_t mode)
{
    for (char *end = path; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, mode) != 0 && errno != EEXIST) {
            return fail("make the socket's directory", path);
        }
        *end = separator;
    }
    return true;
}

/* Whoever else can write to the directory can put a false sidecar in it. */
static bool check_private(const char *directory)
{
    struct stat found;
    if (lstat(directory, &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid() &&
        (found.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
        return true;
    }
    log_error("%s is not a directory that only this user can write to; remove it, or " ANOTHER_PATH,
              directory);
    return false;
}

/* Between bind and listen a live socket looks stale, so sidecars that start together take turns.
 * Returns the descriptor that holds the lock, or -1. */
static int lock_directory(const char *directory)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        fail("open the socket's directory", directory);
        return -1;
    }
    for (int attempt = 1; flock(fd, LOCK_EX | LOCK_NB) != 0; attempt++) {
        if (errno != EWOULDBLOCK || attempt == LOCK_ATTEMPTS) {
            fail("flock the socket's directory", directory);
            close(fd);
            return -1;
        }
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return fd;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* 0, or why a connection fails. */
static int probe(const struct sockaddr_un *address)
{
    int fd = new_socket();
    if (fd < 0) {
        return errno;
    }
    int error = connect(fd, (const struct sockaddr *)address, sizeof *address) == 0 ? 0 : errno;
    close(fd);
    return error;
}

static bool clear_path(const struct sockaddr_un *address)
{
    const char *path = address->sun_path;
    struct stat found;
    if (lstat(path, &found) != 0) {
        return errno == ENOENT || fail("examine", path);
    }
    if (!S_ISSOCK(found.st_mode)) {
        log_error("%s exists and is not a socket; remove it, or " ANOTHER_PATH, path);
        return false;
    }
    errno = probe(address);
    if (errno == 0 || errno == EAGAIN) { /* a frozen sidecar's queue may be full */
        log_error("another sidecar is already listening on %s; stop it, or " ANOTHER_PATH, path);
        return false;
    }
    if (errno != ECONNREFUSED && errno != ENOENT) {
        return fail("tell whether a sidecar is listening on", path);
    }
    return unlink(path) == 0 || errno == ENOENT || fail("remove the stale socket", path);
}

/* Nobody can connect before listen, so the mode is never wider than asked for. */
static bool start_listening(struct listener *listener, mode_t mode)
{
    const struct sockaddr_un *address = &listener->path.address;
    listener->fd = new_socket();
    if (listener->fd < 0) {
        return fail("make a socket for", address->sun_path);
    }
    if (bind(listener->fd, (const struct sockaddr *)address, sizeof *address) != 0 ||
        chmod(address->sun_path, mode) != 0 || lstat(address->sun_path, &listener->file) != 0 ||
        listen(listener->fd, SOMAXCONN) != 0) {
        fail("listen on", address->sun_path);
        close(listener->fd);
        return false;
    }
    return true;
}

bool listener_open(struct listener *listener, const struct socket_path *path, mode_t mode)
{
    listener->path = *path;
    struct sockaddr_un scratch = path->address;
    char directory[sizeof scratch.sun_path];
    snprintf(directory, sizeof directory, "%s", dirname(scratch.sun_path));

    if (!make_directories(directory, path->per_user ? 0700 : 0755) ||
        (path->per_user && !check_private(directory))) {
        return false;
    }
    int lock = lock_directory(directory);
    if (lock < 0) {
        return false;
    }
    bool listening = clear_path(&path->address) && start_listening(listener, mode);
    close(lock);
    return listening;
}

void listener_close(struct listener *listener)
{
    /* Removed while still listening, so that no successor can have replaced it meanwhile. */
    const char *path = listener->path.address.sun_path;
    struct stat found;
    if (lstat(path, &found) == 0 && found.st_dev == listener->file.st_dev &&
        found.st_ino == listener->file.st_ino) {
        unlink(path);
    }
    close(listener->fd);
}

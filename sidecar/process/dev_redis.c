/*   sidelockd <--- socket pair ---> keeper ---> redis-server
 *
 * The keeper reports the start over the pair, and cleans up when the pair closes. */
#include "sidecar/process/dev_redis.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"

#define SOCKET_NAME "/redis.sock"
#define PATH_SIZE sizeof((struct sockaddr_un){0}.sun_path)

enum {
    START_ATTEMPTS = 20000, /* a millisecond or more apart */
    EXIT_NOT_FOUND = 127,
};

enum start {
    START_FAILED,
    START_NOT_INSTALLED,
    START_READY,
};

struct dev_redis {
    char folder[PATH_SIZE];
    struct sockaddr_un address;
    char url[sizeof "unix://" + 3 * PATH_SIZE];
    int to_keeper;
    pid_t keeper;
};

static _Noreturn void become_server(const struct dev_redis *redis, pid_t keeper)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != keeper) {
        _exit(EXIT_FAILURE);
    }
    execlp("redis-server", "redis-server", "--port", "0", "--unixsocket", redis->address.sun_path,
           "--dir", redis->folder, "--save", "", "--appendonly", "no", (char *)NULL);
    _exit(errno == ENOENT || errno == EACCES ? EXIT_NOT_FOUND : EXIT_FAILURE);
}

static bool accepts_connections(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0) {
        return false;
    }
    bool accepted = connect(fd, (const struct sockaddr *)address, sizeof *address) == 0;
    close(fd);
    return accepted;
}

/* It leaves a server that has ended unreaped, so that its id cannot pass to another process. */
static enum start await_server(const struct dev_redis *redis, pid_t server, int to_sidecar)
{
    struct pollfd sidecar_gone = {.fd = to_sidecar, .events = POLLIN};
    for (int i = 0; i < START_ATTEMPTS && poll(&sidecar_gone, 1, 1) == 0; i++) {
        if (accepts_connections(&redis->address)) {
            return START_READY;
        }
        siginfo_t ended = {0};
        if (waitid(P_PID, (id_t)server, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid) {
            return ended.si_status == EXIT_NOT_FOUND ? START_NOT_INSTALLED : START_FAILED;
        }
    }
    return START_FAILED;
}

/* Ctrl-C must not end Redis under a sidecar that still serves its last holders. */
static void detach(void)
{
    setsid();
    prctl(PR_SET_NAME, "redis-keeper");
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
    }
}

static _Noreturn void become_keeper(const struct dev_redis *redis, int to_sidecar)
{
    detach();
    pid_t keeper = getpid(), server = fork();
    if (server == 0) {
        become_server(redis, keeper);
    }
    if (server > 0) {
        char start = (char)await_server(redis, server, to_sidecar);
        if (send(to_sidecar, &start, 1, MSG_NOSIGNAL) == 1) {
            (void)TEMP_FAILURE_RETRY(recv(to_sidecar, &start, 1, 0));
        }
        kill(server, SIGKILL);
        waitpid(server, NULL, 0);
    }
    unlink(redis->address.sun_path);
    rmdir(redis->folder);
    _exit(EXIT_SUCCESS);
}

static bool make_folder(struct dev_redis *redis)
{
    const char *base = getenv("TMPDIR");
    if (!base || base[0] != '/') {
        base = "/tmp";
    }
    int size = snprintf(redis->folder, PATH_SIZE, "%s/sidelock-dev-XXXXXX", base);
    if ((size_t)size + sizeof SOCKET_NAME > PATH_SIZE) {
        log_error("--dev: TMPDIR is too long for a socket's path; set it to a shorter one");
        return false;
    }
    if (!mkdtemp(redis->folder)) {
        log_error("--dev: cannot make a folder in %s: %s; set TMPDIR to a writable one", base,
                  strerror(errno));
        return false;
    }
    redis->address.sun_family = AF_UNIX;
    snprintf(redis->address.sun_path, PATH_SIZE, "%s" SOCKET_NAME, redis->folder);
    return true;
}

static void write_url(struct dev_redis *redis)
{
    char *out = stpcpy(redis->url, "unix://");
    for (const char *at = redis->address.sun_path; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        out += isalnum(byte) || strchr("/-_.", byte) ? snprintf(out, 2, "%c", byte)
                                                     : snprintf(out, 4, "%%%02X", byte);
    }
}

static bool start_keeper(struct dev_redis *redis)
{
    int pair[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    redis->keeper = fork();
    if (redis->keeper == 0) {
        close(pair[0]);
        become_keeper(redis, pair[1]);
    }
    if (redis->keeper < 0) {
        log_error("--dev: cannot start a process: %s; raise the limit on them", strerror(errno));
        close(pair[0]);
        rmdir(redis->folder);
    }
    close(pair[1]);
    redis->to_keeper = pair[0];
    return redis->keeper > 0;
}

struct dev_redis *dev_redis_start(void)
{
    struct dev_redis *redis = must_allocate(calloc(1, sizeof *redis));
    if (!make_folder(redis) || !start_keeper(redis)) {
        free(redis);
        return NULL;
    }
    char start = START_FAILED;
    (void)TEMP_FAILURE_RETRY(recv(redis->to_keeper, &start, 1, 0));
    if (start == START_READY) {
        write_url(redis);
        log_warning("--dev: using a private Redis, so these locks exclude no other sidecar");
        return redis;
    }
    if (start == START_NOT_INSTALLED) {
        log_error("--dev: redis-server is not in PATH; install it (apt-get install redis-server), "
                  "or name a running one with --redis");
    } else {
        log_error("--dev: redis-server did not start; run it by hand to see why, or name a running "
                  "one with --redis");
    }
    dev_redis_stop(redis);
    return NULL;
}

const char *dev_redis_url(const struct dev_redis *redis)
{
    return redis->url;
}

void dev_redis_stop(struct dev_redis *redis)
{
    if (!redis) {
        return;
    }
    close(redis->to_keeper);
    (void)TEMP_FAILURE_RETRY(waitpid(redis->keeper, NULL, 0));
    free(redis);
}

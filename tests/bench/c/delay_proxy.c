/* A TCP proxy on loopback that puts a server a fixed time away.
 *
 *     bench-delay-proxy SERVER_PORT MICROSECONDS
 *
 * It prints the port that it listens on. Requests take the whole delay and replies none: no client
 * can tell that from half each way, and it needs half the timers. Writes block, which is sound
 * because Redis always reads and no client of the benchmark pipelines megabytes. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/list.h"

enum {
    MAX_DESCRIPTORS = 4096,
    READ_BYTES = 64 * 1024,
    EVENTS_PER_TURN = 64
};

/* Bytes on their way to the server. An empty parcel is the end of its connection. */
struct parcel {
    struct list link;
    nanos due;
    int server;
    size_t size;
    char bytes[];
};

struct proxy {
    int poller, listener;
    struct sockaddr_in server;
    nanos delay;
    struct list parcels; /* in order of arrival, which is the order in which they are due */
    int other_end[MAX_DESCRIPTORS];
    char is_client[MAX_DESCRIPTORS];
};

static struct sockaddr_in loopback(long port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void watch(struct proxy *proxy, int fd)
{
    int on = 1;
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    if (fd >= MAX_DESCRIPTORS || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        epoll_ctl(proxy->poller, EPOLL_CTL_ADD, fd, &event)) {
        err(EXIT_FAILURE, "cannot watch descriptor %d", fd);
    }
}

static void admit(struct proxy *proxy)
{
    int client = accept(proxy->listener, NULL, NULL);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (client < 0 || server < 0 ||
        connect(server, (struct sockaddr *)&proxy->server, sizeof proxy->server)) {
        err(EXIT_FAILURE, "cannot connect a client to the server");
    }
    watch(proxy, client);
    watch(proxy, server);
    proxy->other_end[client] = server;
    proxy->other_end[server] = client;
    proxy->is_client[client] = 1;
    proxy->is_client[server] = 0;
}

static void delay_request(struct proxy *proxy, int server, const char *bytes, size_t size)
{
    struct parcel *parcel = malloc(sizeof *parcel + size);
    if (!parcel) {
        err(EXIT_FAILURE, "cannot queue a request");
    }
    *parcel = (struct parcel){.due = clock_now() + proxy->delay, .server = server, .size = size};
    memcpy(parcel->bytes, bytes, size);
    list_append(&proxy->parcels, &parcel->link);
}

/* Either end's hang-up ends as the client's, behind its last request, so that no parcel outlives
 * its descriptor. A failed write needs no handling: the read that follows it sees the hang-up. */
static void relay(struct proxy *proxy, int fd)
{
    char bytes[READ_BYTES];
    int other = proxy->other_end[fd];
    ssize_t size = read(fd, bytes, sizeof bytes);
    if (size <= 0) {
        size = 0;
        epoll_ctl(proxy->poller, EPOLL_CTL_DEL, fd, NULL);
    }
    if (proxy->is_client[fd]) {
        delay_request(proxy, other, bytes, size);
    } else if (size > 0) {
        send(other, bytes, size, MSG_NOSIGNAL);
    } else {
        shutdown(other, SHUT_RDWR);
    }
}

/* Returns the time until the next parcel is due, or NEVER. */
static nanos deliver(struct proxy *proxy)
{
    LIST_EACH (link, &proxy->parcels) {
        struct parcel *parcel = CONTAINER_OF(link, struct parcel, link);
        nanos left = parcel->due - clock_now();
        if (left > 0) {
            return left;
        }
        if (parcel->size > 0) {
            send(parcel->server, parcel->bytes, parcel->size, MSG_NOSIGNAL);
        } else {
            close(proxy->other_end[parcel->server]);
            close(parcel->server);
        }
        list_remove(link);
        free(parcel);
    }
    return NEVER;
}

static void listen_and_announce(struct proxy *proxy)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    proxy->listener = socket(AF_INET, SOCK_STREAM, 0);
    if (proxy->listener < 0 || bind(proxy->listener, (struct sockaddr *)&address, size) ||
        listen(proxy->listener, SOMAXCONN) ||
        getsockname(proxy->listener, (struct sockaddr *)&address, &size)) {
        err(EXIT_FAILURE, "cannot listen");
    }
    watch(proxy, proxy->listener);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        errx(EXIT_FAILURE, "usage: bench-delay-proxy SERVER_PORT MICROSECONDS");
    }
    struct proxy proxy = {.poller = epoll_create1(0),
                          .server = loopback(strtol(argv[1], NULL, 10)),
                          .delay = strtol(argv[2], NULL, 10) * MICROSECOND};
    list_init(&proxy.parcels);
    prctl(PR_SET_TIMERSLACK, 1); /* the default slack, 50 us, is a tenth of the usual delay */
    listen_and_announce(&proxy);
    for (;;) {
        struct epoll_event events[EVENTS_PER_TURN];
        nanos left = deliver(&proxy);
        struct timespec timeout = {left / SECOND, left % SECOND};
        int count = epoll_pwait2(proxy.poller, events, EVENTS_PER_TURN,
                                 left == NEVER ? NULL : &timeout, NULL);
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == proxy.listener) {
                admit(&proxy);
            } else {
                relay(&proxy, events[i].data.fd);
            }
        }
    }
}

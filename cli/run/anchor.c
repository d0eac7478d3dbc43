#include "cli/run/anchor.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    /* Scripts take the low numbers for their own redirections, which would close it. */
    INHERITED_FROM = 32
};

bool anchor_open(struct anchor *anchor)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        return false;
    }
    *anchor = (struct anchor){.held = ends[0], .inlet = ends[1]};
    return true;
}

void anchor_empty(const struct anchor *anchor)
{
    /* Reading the message with no room for a descriptor closes that. */
    char byte;
    recv(anchor->held, &byte, sizeof byte, MSG_DONTWAIT);
}

bool anchor_keep(const struct anchor *anchor, int connection)
{
    anchor_empty(anchor);
    char byte = 0;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof connection)];
    } control = {.space = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof connection);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &connection, sizeof connection);
    struct iovec data = {&byte, sizeof byte};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    return sendmsg(anchor->inlet, &message, MSG_NOSIGNAL) > 0;
}

bool anchor_bequeath(const struct anchor *anchor)
{
    return fcntl(anchor->held, F_DUPFD, INHERITED_FROM) >= 0;
}

void anchor_close(const struct anchor *anchor)
{
    close(anchor->held);
    close(anchor->inlet);
}

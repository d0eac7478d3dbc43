#include "cli/run/notes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

bool notes_open(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0;
}

static bool send_note(int channel, struct note *note)
{
    struct iovec data = {note, offsetof(struct note, text) + strlen(note->text)};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    union one_descriptor control = {.space = {0}};
    if (note->kind == NOTE_CONNECTION) {
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &note->descriptor, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(channel, &message, MSG_NOSIGNAL) > 0;
}

void notes_tell(int channel, enum note_kind kind, int signal)
{
    send_note(channel, &(struct note){.kind = kind, .signal = signal});
}

void notes_say(int channel, const char *format, ...)
{
    struct note note = {.kind = NOTE_SAY};
    va_list values;
    va_start(values, format);
    vsnprintf(note.text, sizeof note.text, format, values);
    va_end(values);
    send_note(channel, &note);
}

bool notes_share(int channel, int descriptor)
{
    return send_note(channel, &(struct note){.kind = NOTE_CONNECTION, .descriptor = descriptor});
}

enum notes_state notes_receive(int channel, struct note *note)
{
    *note = (struct note){0};
    union one_descriptor control;
    struct iovec data = {note, sizeof *note};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(channel, &message, MSG_CMSG_CLOEXEC);
    if (size <= 0) {
        return size < 0 && errno == EAGAIN ? NOTES_EMPTY : NOTES_CLOSED;
    }
    note->descriptor = -1;
    if (CMSG_FIRSTHDR(&message)) {
        memcpy(&note->descriptor, CMSG_DATA(&control.header), sizeof(int));
    }
    return NOTES_RECEIVED;
}

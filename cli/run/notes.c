#include "cli/run/notes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

bool notes_open(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0;
}

static void send_note(int channel, const struct note *note)
{
    send(channel, note, offsetof(struct note, text) + strlen(note->text), MSG_NOSIGNAL);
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

enum notes_state notes_receive(int channel, struct note *note)
{
    *note = (struct note){0};
    ssize_t size = recv(channel, note, sizeof *note, 0);
    if (size <= 0) {
        return size < 0 && errno == EAGAIN ? NOTES_EMPTY : NOTES_CLOSED;
    }
    return NOTES_RECEIVED;
}

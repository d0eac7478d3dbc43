/* Notes between the front and the guard. Nothing here blocks, as the other may be frozen. */
#ifndef SIDELOCK_CLI_RUN_NOTES_H
#define SIDELOCK_CLI_RUN_NOTES_H

#include <stdbool.h>

#include "cli/output.h"

enum note_kind {
    /* From the guard. */
    NOTE_SAY,         /* print the text */
    NOTE_STOPPED,     /* the command stopped; follow it if you were asked to stop */
    NOTE_STOP_GROUP,  /* the terminal stopped the command alone; stop your group with the signal */
    NOTE_INTERRUPTED, /* Ctrl-C ended the command alone; in the end, interrupt your group */
    /* From the front. */
    NOTE_CANNOT_STOP, /* the signal did not stop it, so nothing will continue it */
};

struct note {
    enum note_kind kind;
    int signal;
    char text[MESSAGE_SIZE];
};

enum notes_state {
    NOTES_RECEIVED,
    NOTES_EMPTY,
    NOTES_CLOSED, /* the other process is dead */
};

/* False with errno set. */
bool notes_open(int ends[2]);

/* A note that finds the channel full, some hundred notes behind, is dropped. */
void notes_tell(int channel, enum note_kind kind, int signal);
void notes_say(int channel, const char *format, ...) __attribute__((format(printf, 2, 3)));

enum notes_state notes_receive(int channel, struct note *note);

#endif

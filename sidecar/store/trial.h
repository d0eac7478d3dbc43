/* Finds out whether a primary would grant a lock, by trying what a grant needs (lua/trial.lua)
 * every few seconds. So the state is true whatever Redis's reason for refusing is, and also while
 * no caller asks. The verdict is only reported: it holds back no operation. */
#ifndef SIDELOCK_STORE_TRIAL_H
#define SIDELOCK_STORE_TRIAL_H

#include "common/name.h"
#include "sidecar/redis/redis.h"

enum trial_verdict {
    TRIAL_UNTRIED, /* on this connection */
    TRIAL_PASSED,
    TRIAL_REFUSED, /* until a trial passes */
};

/* All zeroes is a new one. */
struct trial {
    enum trial_verdict verdict;
    char refusal[REDIS_MESSAGE_SIZE]; /* the cause and the remedy */
    unsigned failures;
    bool is_out, lacks_script;
    nanos sent_at, due_at;

    /* An ACL may allow only some names. So the name that is tried is the last that was granted, or
     * else the last that was refused, or else a reserved one. */
    bool was_granted;
    size_t name_size;
    char name[NAME_SIZE_MAX];
};

struct primary;

/* Sends a trial if one is due. `*wake_at` is only ever brought forward. */
void trial_review(struct primary *primary, nanos *wake_at, nanos now);

/* The primary has a new connection, or has lost one. */
void trial_reset(struct trial *trial);

void trial_note_grant(struct trial *trial, struct text name);

/* Redis has answered an acquire with an error, so the next trial comes sooner. */
void trial_note_refusal(struct primary *primary, struct text name);

/* A check-in has failed with an error that is no redirection. That counts as a refusal. */
void trial_note_failed_check_in(struct primary *primary);

#endif

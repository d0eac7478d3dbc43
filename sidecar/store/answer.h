/* Reads what lua/locks answers, and puts Redis's errors into words. */
#ifndef SIDELOCK_STORE_ANSWER_H
#define SIDELOCK_STORE_ANSWER_H

#include "sidecar/store/store.h"

/* A result, with the room for what it points to. Its texts also point into the reply. */
struct answer {
    struct store_result result;
    const char *error; /* Redis's own words, if the operation failed in the script */
    char message[REDIS_MESSAGE_SIZE];
    struct store_view view;
    struct store_holder holders[STORE_SHOWN_MAX];
    struct text waiting[STORE_SHOWN_MAX];
};

/* Reads one operation's answer. One that makes no sense is STORE_FAILED. */
void answer_read(struct answer *answer, const struct store_op *op, const redisReply *reply);

/* The cause and the remedy for an error of Redis. Returns `out`. */
const char *answer_explain_error(const char *error, char out[REDIS_MESSAGE_SIZE]);

/* Whether an error says that a command is forbidden or renamed, as opposed to a passing state. */
bool answer_is_denial(const char *error);

/* Whether an error in place of a script's reply shows that it never began. */
bool answer_shows_unrun(const char *error);

#endif

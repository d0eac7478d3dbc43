/* Who we are to a server, and what to say when it will not have us. */
#ifndef SIDELOCK_REDIS_LOGIN_H
#define SIDELOCK_REDIS_LOGIN_H

#include "sidecar/redis/redis.h"

enum {
    LOGIN_PASSWORD_SIZE = 16384
}; /* cloud providers' tokens serve as passwords */

/* Strings that were not given are NULL. The file takes the place of the password. */
struct login {
    char *user, *password, *password_file;
    const char *where; /* how credentials are given, to complete "give ..." */
};

/* Copies the strings, but for `where`. */
struct login login_make(const char *user, const char *password, const char *password_file,
                        const char *where);
void login_free(struct login *login);

/* Whether a file of secrets is missing or empty. A container that starts after the sidecar may be
 * the one that writes it, so that is no reason to stop. */
bool login_file_is_awaited(const char *path);

/* The password as of now, or "". False with the cause and the remedy in `error`. */
bool login_password(const struct login *login, char password[LOGIN_PASSWORD_SIZE],
                    char error[REDIS_MESSAGE_SIZE]);

/* Whether `reply` says that the server will serve nothing on this connection, and if so why. */
bool login_turned_away(const struct login *login, const redisReply *reply,
                       char error[REDIS_MESSAGE_SIZE]);

/* Explains an error in answer to AUTH without quoting it, as it can repeat the password. */
void login_explain_refusal(const struct login *login, const redisReply *reply,
                           char error[REDIS_MESSAGE_SIZE]);

#endif

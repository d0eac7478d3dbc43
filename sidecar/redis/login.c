#include "sidecar/redis/login.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"

static char *copy(const char *string)
{
    return string ? must_allocate(strdup(string)) : NULL;
}

struct login login_make(const char *user, const char *password, const char *password_file,
                        const char *where)
{
    return (struct login){copy(user), copy(password), copy(password_file), where};
}

void login_free(struct login *login)
{
    free(login->user);
    free(login->password);
    free(login->password_file);
}

/* Editors and shells add a byte order mark, spaces and line ends. */
static struct text strip(struct text text)
{
    struct text mark = text_of("\xef\xbb\xbf");
    if (text_starts_with(text, mark)) {
        text = (struct text){text.data + mark.size, text.size - mark.size};
    }
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) {
        text.size--;
    }
    while (text.size > 0 && isspace((unsigned char)text.data[0])) {
        text = (struct text){text.data + 1, text.size - 1};
    }
    return text;
}

/* Returns what is wrong, or NULL. */
static const char *read_password(const char *path, char password[LOGIN_PASSWORD_SIZE])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        return strerror(errno);
    }
    ssize_t size = read(fd, password, LOGIN_PASSWORD_SIZE);
    int cause = errno;
    close(fd);
    if (size < 0) {
        return strerror(cause);
    }
    if (size == LOGIN_PASSWORD_SIZE || memchr(password, '\0', (size_t)size)) {
        return "it is not text of less than 16 KiB";
    }
    struct text text = strip((struct text){password, (size_t)size});
    memmove(password, text.data, text.size);
    password[text.size] = '\0';
    return text.size == 0 ? "it is empty" : NULL;
}

bool login_file_is_awaited(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? S_ISREG(status.st_mode) && status.st_size == 0
                                    : errno == ENOENT;
}

bool login_password(const struct login *login, char password[LOGIN_PASSWORD_SIZE],
                    char error[REDIS_MESSAGE_SIZE])
{
    if (!login->password_file) {
        snprintf(password, LOGIN_PASSWORD_SIZE, "%s", login->password ? login->password : "");
        return true;
    }
    const char *fault = read_password(login->password_file, password);
    if (fault && login_file_is_awaited(login->password_file)) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "waiting for the password file %s (%s); write it, or correct its path",
                 login->password_file, fault);
    } else if (fault) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "cannot use the password file %s (%s); it must be a readable file that holds just "
                 "the password",
                 login->password_file, fault);
    }
    return !fault;
}

bool login_turned_away(const struct login *login, const redisReply *reply,
                       char error[REDIS_MESSAGE_SIZE])
{
    if (reply_error_starts(reply, "NOAUTH")) {
        snprintf(error, REDIS_MESSAGE_SIZE, "it wants a password (NOAUTH); give it %s",
                 login->where);
    } else if (reply_error_starts(reply, "DENIED")) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "it is in protected mode (DENIED); set a password on the server");
    } else if (reply_error_starts(reply, "ERR max number of clients")) {
        snprintf(error, REDIS_MESSAGE_SIZE, "it has too many clients; raise its maxclients");
    } else {
        return false;
    }
    return true;
}

void login_explain_refusal(const struct login *login, const redisReply *reply,
                           char error[REDIS_MESSAGE_SIZE])
{
    if (reply_error_starts(reply, "ERR AUTH <password> called without")) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "it has no password, but one was given; remove it, or name its user");
    } else {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "it refused the user name or password%s; give the right ones %s",
                 reply_error_starts(reply, "WRONGPASS") ? " (WRONGPASS)" : "", login->where);
    }
}

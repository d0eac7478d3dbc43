#include "sidecar/redis/link.h"

#include <stdarg.h>

#include "common/buffer.h"
#include "common/duration.h"
#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/dial.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/timer.h"
#include "sidecar/redis/transport.h"

enum {
    READ_SIZE = 16 * 1024,
    READS_PER_TURN = 16,
    REPLY_SIZE_MAX = 64 * 1024 * 1024,
    HEADER_SIZE_MAX = sizeof "$18446744073709551615\r\n",
    ASK_WORDS_MAX = 4,
};

struct awaited {
    redis_reply_fn *answered;
    void *argument;
};

struct link {
    const struct link_profile *profile;
    struct link_events events;
    struct endpoint endpoint;
    struct socket_address peer;
    struct dial *dial; /* until it has connected */
    struct transport transport;
    redisReader *reader; /* once it has connected */
    ev_io readable, writable;
    ev_timer watchdog;
    ev_idle end_of_turn;

    /* AUTH and SELECT go ahead. The rest waits for them, lest it run on the wrong database. */
    struct buffer login_output, output;
    bool authenticating, selecting;
    struct buffer awaited; /* of struct awaited, oldest first */

    nanos owing_since; /* the oldest command's writing or the last answer; NEVER if none is owed */
    nanos answered_at; /* 0 until the first answer */
    size_t reply_size;
    bool heard, failed, dispatching;
    char why[REDIS_MESSAGE_SIZE];
};

static void stop_traffic(struct link *link)
{
    link->failed = true;
    ev_io_stop(link->profile->loop, &link->readable);
    ev_io_stop(link->profile->loop, &link->writable);
    ev_timer_stop(link->profile->loop, &link->watchdog);
    dial_free(link->dial);
    link->dial = NULL;
}

void link_fail(struct link *link, const char *format, ...)
{
    if (link->failed) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(link->why, sizeof link->why, format, arguments);
    va_end(arguments);
    stop_traffic(link);
    later_schedule(link->profile->loop, &link->end_of_turn);
}

/* A server and a client that disagree about TLS just hang up or wait for each other. */
static void fail_unanswered(struct link *link, const char *cause)
{
    const char *hint = "";
    if (link->answered_at == 0 && link->endpoint.port != 0 && !strchr(cause, ';')) {
        hint = link->profile->tls ? "; check that it serves TLS, and accepts our certificate"
                                  : "; check that it is Redis, and use rediss:// if it wants TLS";
    }
    link_fail(link, "%s%s", cause, hint);
}

/* --- Writing --- */

static uint8_t *put_line_end(uint8_t *at)
{
    at[0] = '\r';
    at[1] = '\n';
    return at + 2;
}

static uint8_t *put_header(uint8_t *at, char kind, size_t number)
{
    *at++ = (uint8_t)kind;
    size_t digits = 1;
    for (size_t rest = number; rest >= 10; rest /= 10) {
        digits++;
    }
    for (size_t i = digits; i-- > 0; number /= 10) {
        at[i] = (uint8_t)('0' + number % 10);
    }
    return put_line_end(at + digits);
}

/* hiredis's formatters would allocate the command, print each length and copy it all again. */
static void put_command(struct buffer *output, size_t count, const struct text *words)
{
    size_t room = HEADER_SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        room += HEADER_SIZE_MAX + words[i].size + 2;
    }
    uint8_t *start = must_allocate(buffer_reserve(output, room));
    uint8_t *at = put_header(start, '*', count);
    for (size_t i = 0; i < count; i++) {
        at =
            put_line_end(mempcpy(put_header(at, '$', words[i].size), words[i].data, words[i].size));
    }
    buffer_commit(output, (size_t)(at - start));
}

static bool logging_in(const struct link *link)
{
    return link->authenticating || link->selecting;
}

static bool is_owed(const struct link *link)
{
    return logging_in(link) || buffer_size(&link->awaited) > 0;
}

static struct buffer *current_output(struct link *link)
{
    return logging_in(link) ? &link->login_output : &link->output;
}

static void flush(struct link *link)
{
    struct buffer *output = current_output(link);
    ssize_t written = 1;
    while (written > 0 && buffer_size(output) > 0) {
        written = transport_write(&link->transport, buffer_data(output), buffer_size(output));
        buffer_consume(output, written > 0 ? (size_t)written : 0);
    }
    if (written < 0) {
        fail_unanswered(link, link->transport.error);
        return;
    }
    if (link->owing_since == NEVER && is_owed(link)) {
        link->owing_since = clock_now();
    }
    if (link->transport.needs_room) {
        ev_io_start(link->profile->loop, &link->writable);
    } else {
        ev_io_stop(link->profile->loop, &link->writable);
    }
}

void link_flush(struct link *link)
{
    if (!link->failed && link->reader) {
        flush(link);
    }
}

static void on_end_of_turn(struct ev_loop *loop, ev_idle *later, int events)
{
    (void)loop, (void)events;
    struct link *link = later->data;
    if (link->failed) {
        link->events.broken(link->events.context, link->why);
    } else {
        link_flush(link);
    }
}

void link_send(struct link *link, size_t count, const struct text *words, redis_reply_fn *answered,
               void *argument)
{
    MUST(buffer_append(&link->awaited, &(struct awaited){answered, argument},
                       sizeof(struct awaited)));
    if (!link->failed) {
        put_command(&link->output, count, words);
        later_schedule(link->profile->loop, &link->end_of_turn);
    }
}

void link_ask(struct link *link, const char *const *words, redis_reply_fn *answered, void *argument)
{
    struct text texts[ASK_WORDS_MAX];
    size_t count = 0;
    for (; words[count]; count++) {
        MUST(count < ASK_WORDS_MAX);
        texts[count] = text_of(words[count]);
    }
    link_send(link, count, texts, answered, argument);
}

/* --- Logging in --- */

static void start_login(struct link *link)
{
    const struct login *login = &link->profile->login;
    char password[LOGIN_PASSWORD_SIZE];
    char error[REDIS_MESSAGE_SIZE];
    if (!login_password(login, password, error)) {
        link_fail(link, "%s", error);
        return;
    }
    link->authenticating = login->user || password[0];
    if (link->authenticating) {
        struct text words[] = {text_of("AUTH"), text_of(login->user ? login->user : password),
                               text_of(password)};
        put_command(&link->login_output, login->user ? 3 : 2, words);
    }
    link->selecting = link->profile->database != 0;
    if (link->selecting) {
        char number[HEADER_SIZE_MAX];
        snprintf(number, sizeof number, "%d", link->profile->database);
        put_command(&link->login_output, 2, (struct text[]){text_of("SELECT"), text_of(number)});
    }
}

static void take_login_reply(struct link *link, const redisReply *reply)
{
    if (reply_is(reply, "OK")) {
        *(link->authenticating ? &link->authenticating : &link->selecting) = false;
    } else if (link->authenticating) {
        char error[REDIS_MESSAGE_SIZE];
        login_explain_refusal(&link->profile->login, reply, error);
        link_fail(link, "%s", error);
    } else {
        link_fail(link, "cannot select database %d (%s); use database 0, or one that is allowed",
                  link->profile->database, reply_error(reply) ? reply->str : "no OK");
    }
}

/* --- Reading --- */

static struct awaited oldest(const struct link *link)
{
    struct awaited awaited = {0};
    if (buffer_size(&link->awaited) > 0) {
        memcpy(&awaited, buffer_data(&link->awaited), sizeof awaited);
    }
    return awaited;
}

static void answer_oldest(struct link *link, const redisReply *reply)
{
    struct awaited awaited = oldest(link);
    buffer_consume(&link->awaited, sizeof awaited);
    if (awaited.answered) {
        awaited.answered(awaited.argument, reply);
    }
}

static void take_reply(struct link *link, const redisReply *reply, nanos now)
{
    char error[REDIS_MESSAGE_SIZE];
    if (login_turned_away(&link->profile->login, reply, error)) {
        link_fail(link, "%s", error);
        return;
    }
    if (link->events.pushed &&
        link->events.pushed(link->events.context, reply, oldest(link).argument)) {
        return;
    }
    link->answered_at = now;
    bool more_owed = logging_in(link) || buffer_size(&link->awaited) > sizeof(struct awaited);
    link->owing_since = more_owed ? now : NEVER;
    if (logging_in(link)) {
        take_login_reply(link, reply);
        link->owing_since = is_owed(link) ? now : NEVER;
    } else if (is_owed(link)) {
        answer_oldest(link, reply);
    } else {
        link_fail(link, "it answered a command that was not sent");
    }
}

static void take_input(struct link *link, const char *input, size_t size)
{
    nanos now = clock_now();
    link->heard = true;
    link->reply_size += size;
    redisReaderFeed(link->reader, input, size);
    link->dispatching = true;
    void *reply;
    while (!link->failed && redisReaderGetReply(link->reader, &reply) == REDIS_OK && reply) {
        link->reply_size = 0;
        take_reply(link, reply, now);
        freeReplyObject(reply);
    }
    link->dispatching = false;
    if (link->reader->err) {
        fail_unanswered(link, "it does not speak Redis's protocol");
    } else if (link->reply_size > REPLY_SIZE_MAX) {
        link_fail(link, "it sent a reply of more than 64 MiB");
    }
}

static void receive(struct link *link)
{
    char input[READ_SIZE];
    bool more = true;
    for (int reads = 1; more && !link->failed; reads++) {
        ssize_t size = transport_read(&link->transport, input, sizeof input);
        if (size < 0) {
            fail_unanswered(link, link->transport.error);
        } else if (size > 0) {
            take_input(link, input, (size_t)size);
        }
        more = size > 0 && (transport_has_input(&link->transport) ||
                            (size == READ_SIZE && reads < READS_PER_TURN));
    }
    /* The login or the TLS handshake may have been holding output back. */
    if (buffer_size(current_output(link)) > 0 || ev_is_active(&link->writable) ||
        link->transport.needs_room) {
        later_schedule(link->profile->loop, &link->end_of_turn);
    }
}

/* TLS may need to write in order to read, and the reverse, so either event drives both. */
static void on_socket_ready(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    receive(io->data);
}

/* It comes at least once in each timeout, so no command needs to move it. */
static void on_watchdog(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct link *link = timer->data;
    nanos timeout = link->profile->timeout;
    nanos now = clock_now();
    if (now >= clock_after(link->owing_since, timeout)) {
        receive(link); /* it may be this process that stalled */
    }
    if (now >= clock_after(link->owing_since, timeout)) {
        char cause[REDIS_MESSAGE_SIZE];
        snprintf(cause, sizeof cause, "no answer within %s", duration_format(timeout).text);
        fail_unanswered(link, cause);
    }
    if (link->failed) {
        return;
    }
    nanos next = clock_min(now, link->owing_since) + timeout;
    if (!is_owed(link)) {
        nanos ping_at = link->answered_at + 2 * timeout;
        if (now >= ping_at) {
            LINK_ASK(link, NULL, NULL, "PING");
        } else {
            next = clock_min(next, ping_at);
        }
    }
    timer_set(loop, timer, next - now);
}

/* --- Opening and closing --- */

static void on_dialed(void *argument, const struct dial_result *result)
{
    struct link *link = argument;
    const struct link_profile *profile = link->profile;
    if (result->fd < 0) {
        link_fail(link, "%s", result->error);
        return;
    }
    dial_free(link->dial);
    link->dial = NULL;
    link->peer = result->peer;
    link->reader = must_allocate(redisReaderCreate());
    if (!transport_open(&link->transport, result->fd, profile->tls, &link->endpoint,
                        profile->alias)) {
        link_fail(link, "%s", link->transport.error);
        return;
    }
    ev_io_set(&link->readable, result->fd, EV_READ);
    ev_io_set(&link->writable, result->fd, EV_WRITE);
    ev_io_start(profile->loop, &link->readable);
    timer_set(profile->loop, &link->watchdog, profile->timeout);
    later_schedule(profile->loop, &link->end_of_turn);
    start_login(link);
}

static struct link *open_to(const struct link_profile *profile, const struct endpoint *endpoint,
                            const struct socket_address *pinned, struct link_events events)
{
    struct link *link = must_allocate(calloc(1, sizeof *link));
    link->profile = profile;
    link->events = events;
    link->endpoint = *endpoint;
    link->owing_since = NEVER;
    ev_init(&link->readable, on_socket_ready);
    ev_init(&link->writable, on_socket_ready);
    link->readable.data = link->writable.data = link;
    timer_init(&link->watchdog, on_watchdog, link);
    later_init(&link->end_of_turn, on_end_of_turn, link);
    link->dial = dial_start(profile->loop, endpoint, pinned, profile->timeout, on_dialed, link);
    return link;
}

struct link *link_open(const struct link_profile *profile, const struct endpoint *endpoint,
                       struct link_events events)
{
    return open_to(profile, endpoint, NULL, events);
}

struct link *link_open_beside(const struct link *other, struct link_events events)
{
    MUST(other->peer.size > 0);
    return open_to(other->profile, &other->endpoint, &other->peer, events);
}

bool link_is_dialing(const struct link *link)
{
    return link->dial != NULL;
}

bool link_was_answered(const struct link *link)
{
    return link->heard || link->transport.tls_refused;
}

void link_free(struct link **owned)
{
    struct link *link = *owned;
    if (!link) {
        return;
    }
    MUST(!link->dispatching);
    *owned = NULL;
    stop_traffic(link);
    if (link->reader) {
        transport_close(&link->transport);
        redisReaderFree(link->reader);
    }
    while (buffer_size(&link->awaited) > 0) {
        answer_oldest(link, NULL);
    }
    later_cancel(link->profile->loop, &link->end_of_turn);
    buffer_free(&link->login_output);
    buffer_free(&link->output);
    buffer_free(&link->awaited);
    free(link);
}

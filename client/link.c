#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "client/answers.h"
#include "client/handle.h"

enum {
    /* More than a socket holds, and yet a bound on a caller's work for the others. */
    READS_PER_TURN = 64,
};

#define BACK_OFF_MIN (5 * MILLISECOND)
#define BACK_OFF_MAX (250 * MILLISECOND)

void link_init(struct link *link)
{
    *link = (struct link){.socket = -1,
                          .retired_socket = -1,
                          .retry_at = NEVER,
                          .back_off = BACK_OFF_MIN,
                          .forbidden_since = NEVER,
                          .last_stream = SESSION_STREAM};
    transport_arena_init(&link->arena);
}

void link_close_descriptors(struct link *link)
{
    transport_close(&link->socket);
    transport_close(&link->retired_socket);
}

void link_free(struct link *link)
{
    buffer_free(&link->in);
    buffer_free(&link->out);
    buffer_free(&link->sending);
    arena_reset(&link->arena);
}

static void set_fault(struct link *link, struct text cause)
{
    link->fault.forbidden = false;
    (void)snprintf(link->fault.message, sizeof link->fault.message, "%.*s", TEXT_ARGS(cause));
}

static void retry_later(struct link *link, nanos now)
{
    if (link->retry_at == NEVER) {
        link->retry_at = now + link->back_off;
        link->back_off = clock_min(2 * link->back_off, BACK_OFF_MAX);
    }
}

/* Closing alone would leave the socket in the epoll sets while another process has a copy. */
static void drop_socket(sidelock *sl)
{
    struct link *link = &sl->link;
    keeper_remove_socket(sl);
    waiters_remove_socket(sl);
    events_remove_socket(sl);
    if (link->writing && link->retired_socket < 0) {
        link->retired_socket = link->socket;
        link->socket = -1;
    }
    transport_close(&link->socket);
    if (!link->writing) {
        buffer_free(&link->sending);
    }
    buffer_free(&link->out);
    buffer_free(&link->in);
    link->unhurried = 0;
    link->congested = link->release_lost = false;
}

static void disconnect(sidelock *sl, struct text cause, nanos now)
{
    struct link *link = &sl->link;
    set_fault(link, cause);
    drop_socket(sl);
    link->state = LINK_CLOSED;
    link->session = 0;
    leases_detach(sl);
    calls_recall(sl);
    retry_later(link, now);
}

static void distrust(sidelock *sl, const char *cause, nanos now)
{
    struct link *link = &sl->link;
    if (link->session == 0 || sl->leases.in_use == 0) {
        disconnect(sl, text_of(cause), now);
        return;
    }
    set_fault(link, text_of(cause));
    link->state = LINK_DISTRUSTED;
    calls_recall(sl);
    retry_later(link, now);
}

void link_give_up_soon(sidelock *sl)
{
    sl->link.release_lost = true;
    sl->link.retry_at = clock_now();
}

void link_send_later(struct link *link)
{
    retry_later(link, clock_now());
}

static bool request_session(sidelock *sl)
{
    char label[sizeof sl->label];
    if (sl->label[0] != '\0') {
        memcpy(label, sl->label, sizeof label);
    } else {
        (void)snprintf(label, sizeof label, "%.200s[%d]", program_invocation_short_name, getpid());
    }
    text_repair_utf8(label, strlen(label));
    sl->link.asked_at = clock_now();
    Sidelock__V1__OpenSessionRequest request = SIDELOCK__V1__OPEN_SESSION_REQUEST__INIT;
    request.client = wire_from_text(text_of(label));
    return ttrpc_write_request(&sl->link.out, SESSION_STREAM, TTRPC_REMOTE_CLOSED, WIRE_SERVICE,
                               "OpenSession", &request.base);
}

/* NULL, or why the new socket cannot be used. */
static const char *adopt_socket(sidelock *sl)
{
    if (sl->hook && !sl->hook(sl->link.socket, sl->hook_context)) {
        return "cannot share the connection with the other processes";
    }
    bool ready = keeper_add_socket(sl) && waiters_add_socket(sl) && request_session(sl);
    return ready ? NULL : OUT_OF_MEMORY;
}

void link_connect(sidelock *sl, nanos now)
{
    struct link *link = &sl->link;
    if (link->state != LINK_CLOSED) {
        return;
    }
    link->socket = transport_connect(&sl->path, &link->fault);
    const char *cause = link->socket >= 0 ? adopt_socket(sl) : NULL;
    if (cause) {
        set_fault(link, text_of(cause));
        drop_socket(sl);
    }
    bool forbidden = link->socket < 0 && link->fault.forbidden;
    link->forbidden_since = forbidden ? clock_min(link->forbidden_since, now) : NEVER;
    if (link->socket < 0) {
        retry_later(link, now);
        return;
    }
    link->state = LINK_OPENING;
    link->last_stream = SESSION_STREAM;
    link->retry_at = NEVER;
}

bool link_begin_session(struct link *link, struct text id)
{
    if (link->state != LINK_OPENING || id.size > sizeof link->session_id_bytes) {
        return false;
    }
    memcpy(link->session_id_bytes, id.data, id.size);
    link->session_id = (ProtobufCBinaryData){id.size, link->session_id_bytes};
    link->session = ++link->sessions;
    link->state = LINK_OPEN;
    link->back_off = BACK_OFF_MIN;
    return true;
}

static bool sidecar_lacks_news(const struct leases *leases)
{
    return !list_empty(&leases->to_resume) || !list_empty(&leases->to_release);
}

void link_retry(sidelock *sl, nanos now)
{
    struct link *link = &sl->link;
    link->retry_at = NEVER;
    if (link->release_lost || link->state == LINK_DISTRUSTED) {
        distrust(sl, link->release_lost ? OUT_OF_MEMORY : SIDECAR_GARBLED, now);
    } else if (!list_empty(&sl->calls.queued) || sidecar_lacks_news(&sl->leases)) {
        link_connect(sl, now);
    }
    /* A socket may be forbidden for a moment while a sidecar starts. After that, a wait would only
     * hide a mistake in the set-up. */
    if (link->forbidden_since < now - ANSWER_TIME_LIMIT) {
        calls_end_waits(sl, SIDELOCK_UNAVAILABLE, link->fault.message);
    }
}

static void hear_frames(sidelock *sl, nanos now)
{
    struct link *link = &sl->link;
    while (!link_is_down(link)) {
        struct frame frame = transport_peek(&link->in);
        if (frame.kind == FRAME_INCOMPLETE) {
            return;
        }
        if (frame.kind == FRAME_RESPONSE && frame.stream == SESSION_STREAM) {
            /* The sidecar has let go of the session, so hanging up frees nothing. */
            struct text cause = frame.response.message;
            disconnect(sl, cause.size > 0 ? cause : text_of(SIDECAR_GONE), now);
        } else if (answers_hear(sl, &frame, now)) {
            buffer_consume(&link->in, frame.size);
        } else {
            distrust(sl, SIDECAR_GARBLED, now);
        }
    }
    buffer_free(&link->in);
}

void link_read(sidelock *sl)
{
    struct link *link = &sl->link;
    enum transport_input input = TRANSPORT_MORE;
    for (int reads = 0; reads < READS_PER_TURN && input == TRANSPORT_MORE && link->socket >= 0;
         reads++) {
        /* A pause just after the read must not pass for a fresh look. */
        link->read_at = clock_now();
        input = transport_read(link->socket, &link->in);
        nanos now = clock_now();
        if (input == TRANSPORT_CLOSED) {
            disconnect(sl, text_of(SIDECAR_GONE), now);
        } else {
            hear_frames(sl, now);
        }
    }
    calls_send_queued(sl);
}

/* A DISTRUSTED link carries no resumes, and no answers. */
static bool is_finished(const sidelock *sl)
{
    return !sl->link.congested && (sl->link.state == LINK_DISTRUSTED ||
                                   (!sidecar_lacks_news(&sl->leases) && sl->calls.releasing == 0));
}

void link_finish(sidelock *sl)
{
    struct link *link = &sl->link;
    nanos give_up_at = clock_now() + CLOSE_PATIENCE;
    for (;;) {
        link->congested = false;
        link_flush(sl);
        nanos now = clock_now();
        if (is_finished(sl) || now >= give_up_at) {
            return;
        }
        nanos until = clock_min(timers_next(&sl->calls.timers), timers_next(&sl->leases.timers));
        until = clock_min(until, clock_min(link->retry_at, give_up_at));
        struct pollfd socket = {.fd = link->socket,
                                .events = link->congested ? POLLIN | POLLOUT : POLLIN};
        poll(&socket, 1, (int)milliseconds_until(until, now) + 1);
        now = clock_now();
        link_read(sl);
        if (link->retry_at <= now) {
            link_retry(sl, now);
        }
        while (calls_expire_one(sl, now) || leases_expire_one(sl, now)) {
        }
    }
}

/* Requests in the session, from their making to their answer or their deadline. */
#ifndef SIDELOCK_CLIENT_CALLS_H
#define SIDELOCK_CLIENT_CALLS_H

#include "client/leases.h"
#include "client/transport.h"
#include "client/waiters.h"

enum {
    RESUMES_IN_FLIGHT_MAX = 1024
};

enum call_kind {
    CALL_ACQUIRE,
    CALL_RESUME,
    CALL_RELEASE,
    CALL_DOWNGRADE,
};

enum call_state {
    CALL_IDLE,    /* new, or complete */
    CALL_QUEUED,  /* an acquire that waits for a session, or for room in the output */
    CALL_SENT,    /* it has a stream */
    CALL_RESTING, /* an acquire that will be made anew */
};

/* A complete call goes to its waiter or, if it is `async`, into the event queue. Whoever takes it
 * from there frees it. */
struct call {
    struct id_entry stream;
    enum call_kind kind;
    enum call_state state;
    struct list link;
    struct timer timer;
    struct lease *acquiring; /* for an acquire or a resume */
    nanos asked_at;          /* when that was last sent */
    nanos wait_ends_at, give_up_at;

    sidelock_lease lease;
    struct outcome outcome;
    bool async;
    bool unawaited; /* the library's own, and freed when it is complete */
    void *context;
    struct event event;
    struct waiter waiter;
};

struct calls {
    struct id_map by_stream;
    struct timers timers; /* has every call that is not complete */
    struct list queued, sent;
    size_t resuming, releasing; /* calls of those kinds that are not complete */
};

void calls_init(struct calls *calls);
void calls_free(sidelock *sl);

/* NULL without memory. Pass it to releases_unlock or one of the next two, which may complete it at
 * once. */
struct call *call_new(sidelock *sl, enum call_kind kind);

void calls_acquire(sidelock *sl, struct call *call, struct lease *lease, nanos wait, nanos now);
void calls_downgrade(sidelock *sl, struct call *call, struct lease *lease, nanos now);

/* Adds a request to the output. With no `call`, its answer is ignored. False without memory, and
 * then the call is unchanged. */
bool calls_send(sidelock *sl, struct call *call, const char *method,
                const ProtobufCMessage *request);

/* For a HELD lease, and for an UNLOCKED one, whose answer is ignored. False without memory. */
bool calls_resume(sidelock *sl, struct lease *lease);
bool calls_resume_quietly(sidelock *sl, struct lease *lease);

/* Why a request about a granted lease cannot be sent. */
const char *calls_obstacle(const sidelock *sl);

/* After a resume: sends the Downgrade that the application asked for while it was unanswered. */
void calls_catch_up(sidelock *sl, struct lease *lease);

/* Ends a release or a downgrade that will get no answer. */
void calls_give_up(sidelock *sl, struct call *call, const char *cause);

/* Frees a call that nobody awaits. */
void call_discard(sidelock *sl, struct call *call);

/* The first bad news stands: the unlock of a lost lease says LOST, whatever else goes wrong. */
void call_complete(sidelock *sl, struct call *call, struct outcome outcome);

/* An acquire had an answer that is of no use: makes it anew, or ends it with `cause` if its wait is
 * over. */
void calls_wait_on(sidelock *sl, struct call *call, const char *cause, nanos now);

/* Ends an acquire without a lease. Should the sidecar grant it after all, it is released. */
void calls_end_wait(sidelock *sl, struct call *call, struct outcome outcome);
void calls_end_waits(sidelock *sl, sidelock_result result, const char *message);

/* Moves resumes, then due releases, then queued acquires into the link's output, while it has
 * room. */
void calls_send_queued(sidelock *sl);

/* No answer will come to what was sent: acquires queue again, and the other calls end. */
void calls_recall(sidelock *sl);

/* Handles one call whose timer is due, or returns false. */
bool calls_expire_one(sidelock *sl, nanos now);

#endif

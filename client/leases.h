/* The leases of a handle, from the request to the unlock.
 *
 *   WAITING --grant--> HELD --Loss, or the clock--> LOST --end of the grace--> SPENT
 *
 * Unlocking frees a lease in any of the last three states, or keeps a HELD one as UNLOCKED, which
 * the application cannot see; see releases.h. */
#ifndef SIDELOCK_CLIENT_LEASES_H
#define SIDELOCK_CLIENT_LEASES_H

#include "client/events.h"
#include "client/id_map.h"
#include "client/outcome.h"
#include "client/terms.h"
#include "client/timers.h"
#include "client/validity.h"

enum {
    SPENT_LEASES_MAX = 131072, /* beyond it the oldest is forgotten, and its unlock says NOT_HELD */
    UNLOCKED_LEASES_MAX =
        131072, /* beyond it the oldest is forgotten, and its release not repeated */
};

enum lease_state {
    LEASE_WAITING,
    LEASE_HELD,
    LEASE_LOST,     /* the application is stopping */
    LEASE_SPENT,    /* released by the library, and kept so that its unlock says LOST */
    LEASE_UNLOCKED, /* its release may have to be sent, or sent again */
};

struct lease {
    struct id_entry entry; /* the id that the application knows */
    uint64_t wire_id;      /* the sidecar's, which differs after a request had to be made anew */
    enum lease_state state;
    struct list link;
    struct timer timer;
    struct terms *terms;
    void *context;
    struct call *call; /* its Acquire, while that is unanswered */
    uint64_t session;  /* the number of the session that it was sent to, or 0 */

    bool given;      /* the application has been told of its grant */
    bool confirmed;  /* by the present session, whose heartbeats therefore extend it */
    bool reentry;    /* its owner held one of its names already */
    bool downgraded; /* as far as the application knows; the sidecar may not have heard */
    uint64_t heartbeats_at_grant;
    nanos hand_over_until; /* a release that is sent by then may pass its grant to another client */
    uint64_t token;
    ProtobufCBinaryData receipt;
    struct validity validity, limit;

    sidelock_loss loss;
    char *loss_message; /* NULL for the usual words */
    struct event loss_event;
};

struct leases {
    struct id_map by_id;
    struct timers timers;
    struct sidecar_clock clock;
    struct heartbeats heartbeats;
    struct list held, to_resume; /* in the order of their grants, so outer leases come first */
    struct lease *latest;        /* the last to be granted, while it is HELD */
    struct list stopping, spent;
    /* The UNLOCKED ones, by whether this session was sent their release. Re-entries are due first.
     */
    struct list to_release, released;
    size_t spent_count, unlocked_count;
    size_t in_use;    /* HELD or LOST: the application may be at work under them */
    size_t reentries; /* among those; with none, no lease needs comparing with the others */
};

void leases_init(struct leases *leases);
void leases_free(sidelock *sl);

/* A WAITING lease, which takes over `terms`, even when it returns NULL for lack of memory. */
struct lease *lease_new(sidelock *sl, struct terms *terms, void *context);
void lease_free(sidelock *sl, struct lease *lease);

struct lease *leases_find(const sidelock *sl, uint64_t id);

/* The granted lease that the application names, brought up to date with all that the sidecar has
 * sent and with the clock; or NULL. */
struct lease *leases_look_up(sidelock *sl, const sidelock_lease *value, nanos now);

/* Gives a WAITING lease a wire id that the sidecar has not seen. */
void lease_renumber(struct lease *lease);

/* Takes a grant, or the confirmation of a resume. Returns NULL, or why it cannot, and then the
 * lease is unchanged. */
const char *lease_accept(sidelock *sl, struct lease *lease, const Sidelock__V1__Lease *grant,
                         nanos asked_at, nanos now);

static inline bool lease_is_exclusive(const struct lease *lease)
{
    return !lease->terms->shared && lease->terms->permits == 0 && !lease->downgraded;
}

/* Whether the application may be at work under another, exclusive lease on one of its names. */
bool lease_has_exclusive_twin(const sidelock *sl, const struct lease *lease);

/* Whether it may still be stopping under a lease on one of its names that is lost, and which the
 * session does not know. */
bool lease_has_stopping_twin(const sidelock *sl, const struct lease *lease);

/* Makes a HELD or UNLOCKED lease UNLOCKED, for as long as it is valid. */
void lease_keep_unlocked(sidelock *sl, struct lease *lease, bool release_is_sent);

struct validity lease_validity(const sidelock *sl, struct lease *lease);

/* A lease that is LOST already keeps its reason, but may end sooner. `message` may be empty. */
void lease_lose(sidelock *sl, struct lease *lease, sidelock_loss loss, struct text message,
                nanos ends_at, nanos now);
void leases_hear_loss(sidelock *sl, const Sidelock__V1__Loss *loss, nanos now);
struct outcome lease_loss_outcome(const struct lease *lease);

/* The session is gone: every HELD lease keeps the time that it has, and waits to be resumed. The
 * release of every UNLOCKED one is due. */
void leases_detach(sidelock *sl);

/* Handles one lease whose timer is due, or returns false. Read the socket after taking `now`. */
bool leases_expire_one(sidelock *sl, nanos now);

#endif

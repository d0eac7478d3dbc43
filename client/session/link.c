#include "client/session/link.h"

#include <stdio.h>

#include "client/session/lease.h"

#define BACK_OFF_MIN (5 * MILLISECOND)
#define BACK_OFF_MAX (250 * MILLISECOND)

void link_ask_again(struct session *session, struct lease *lease)
{
    lease->ask_at = NEVER;
    if (lease->state == LEASE_RELEASING && !lease->may_repeat) {
        return;
    }
    request_queue(session, &lease->requests[REQUEST_ACQUIRE]);
    if (lease->state == LEASE_RELEASING && session->link == LINK_OPEN) {
        request_queue(session, &lease->requests[REQUEST_RELEASE]);
    }
}

/* docs/clients.md gives the reasons for this order. */
void link_open(struct session *session)
{
    session->link = LINK_OPEN;
    session->back_off = 0;
    session->leaves_out = session->counts[LEASE_LOST] > 0;
    for (int exclusive = 1; exclusive >= 0; exclusive--) {
        LIST_EACH (link, &session->leases[LEASE_HELD]) {
            if (lease_is_exclusive(lease_of(link)) == exclusive) {
                link_ask_again(session, lease_of(link));
            }
        }
    }
    struct list *releasing = &session->leases[LEASE_RELEASING];
    for (struct list *link = releasing->prev; link != releasing; link = link->prev) {
        link_ask_again(session, lease_of(link));
    }
    LIST_EACH (link, releasing) {
        request_queue(session, &lease_of(link)->requests[REQUEST_RELEASE]);
    }
    LIST_EACH (link, &session->leases[LEASE_WAITING]) {
        link_ask_again(session, lease_of(link));
    }
}

static void recall(struct session *session, struct lease *lease)
{
    struct request *release = &lease->requests[REQUEST_RELEASE];
    lease_validity(session, lease);
    lease->ask_at = NEVER;
    if (lease->state != LEASE_RELEASING) {
        lease->successor = (struct successor){0};
    }
    request_drop(session, &lease->requests[REQUEST_ACQUIRE]);
    request_drop(session, &lease->requests[REQUEST_DOWNGRADE]);
    request_give_up(session, &lease->requests[REQUEST_DOWNGRADE], session->fault);
    request_give_up(session, release, session->fault);
    if (session->link == LINK_CLOSED) {
        lease->standing = STANDING_UNKNOWN;
        lease->hand_over_until = 0; /* a grant that was resumed is never handed over */
        request_drop(session, release);
    } else if (lease->state == LEASE_WAITING && lease->standing != STANDING_UNKNOWN) {
        request_queue(session, release);
    }
    lease_changed(session, lease);
}

static void go_down(struct session *session, enum link_state state, struct text cause, nanos now)
{
    (void)snprintf(session->fault, sizeof session->fault, "%.*s", TEXT_ARGS(cause));
    session->back_off = clock_min(clock_max(2 * session->back_off, BACK_OFF_MIN), BACK_OFF_MAX);
    session->retry_at = now + session->back_off;
    bool changes = session->link != state;
    session->link = state;
    for (size_t each = 0; changes && each < LEASE_STATES; each++) {
        LIST_EACH (link, &session->leases[each]) {
            recall(session, lease_of(link));
        }
    }
    buffer_free(&session->in);
}

void link_end(struct session *session, struct text cause, nanos now)
{
    go_down(session, LINK_CLOSED, cause, now);
    buffer_free(&session->out);
}

void link_distrust(struct session *session, nanos now)
{
    if (session->link == LINK_OPENING ||
        session->counts[LEASE_HELD] + session->counts[LEASE_LOST] == 0) {
        link_end(session, text_of(SIDECAR_GARBLED), now);
    } else {
        go_down(session, LINK_DISTRUSTED, text_of(SIDECAR_GARBLED), now);
    }
}

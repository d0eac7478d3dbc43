/* What the session does only after more calls than a scenario could make. */
#include <stdlib.h>

#include "client/session/session.h"
#include "tests/unit/unit.h"

#define NOW (100 * SECOND)

static void tell(struct session *session, const Sidelock__V1__OpenSessionResponse *event)
{
    assert_true(ttrpc_write_data(&session->in, SESSION_STREAM, 0, &event->base));
    session_hear(session, NOW);
}

/* Returns the stream of the last request, and adds how many there were to `count`. */
static uint32_t take_output(struct session *session, size_t *count)
{
    struct ttrpc_header header = {0};
    for (struct buffer *out; buffer_size(out = session_output(session, NOW)) > 0; ++*count) {
        header = ttrpc_read_header(buffer_data(out));
        buffer_consume(out, TTRPC_HEADER_SIZE + header.size);
    }
    return header.stream;
}

static void open_session(struct session *session)
{
    Sidelock__V1__Session opened = SIDELOCK__V1__SESSION__INIT;
    Sidelock__V1__OpenSessionResponse event = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    event.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_OPENED;
    event.opened = &opened;
    session_connected(session, "test", NOW);
    take_output(session, &(size_t){0});
    tell(session, &event);
}

static int set_up(void **state)
{
    session_init(*state = malloc(sizeof(struct session)));
    open_session(*state);
    return 0;
}

static int tear_down(void **state)
{
    session_free(*state);
    free(*state);
    return 0;
}

/* Returns the stream of its Acquire. */
static uint32_t ask(struct session *session, uint64_t id)
{
    struct terms *terms = NULL;
    struct call *call = calloc(1, sizeof *call);
    call->async = true;
    assert_int_equal(terms_new("a", NULL, "", &terms).result, SIDELOCK_OK);
    assert_true(session_lock(session, id, terms, NEVER, call, NOW));
    return take_output(session, &(size_t){0});
}

static struct lease *hold(struct session *session, uint64_t id)
{
    Sidelock__V1__Validity validity = SIDELOCK__V1__VALIDITY__INIT;
    validity.held_until_boottime_nanos = NOW + SECOND;
    Sidelock__V1__Lease lease = SIDELOCK__V1__LEASE__INIT;
    lease.token = id;
    lease.validity = &validity;
    Sidelock__V1__AcquireResponse response = SIDELOCK__V1__ACQUIRE_RESPONSE__INIT;
    response.outcome_case = SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_LEASE;
    response.lease = &lease;
    assert_true(ttrpc_write_response(&session->in, ask(session, id), &response.base));
    session_hear(session, NOW);
    sidelock_event event;
    assert_true(session_next_event(session, &event, &(struct outcome){0}, NOW));
    return session_look_up(session, event.lease, NOW);
}

static void stream_ids_wrap_around_those_in_use(void **state)
{
    struct session *session = *state;
    assert_int_equal(ask(session, 1), 3);
    session->last_stream = UINT32_MAX - 2;
    assert_int_equal(ask(session, 2), UINT32_MAX);
    assert_int_equal(ask(session, 3), 5);
}

static void only_so_many_releases_wait_for_the_next_sidecar(void **state)
{
    enum {
        KEPT = 131072,
        LEASES = KEPT + 10,
    };
    struct session *session = *state;
    for (uint64_t id = 1; id <= LEASES; id++) {
        assert_non_null(hold(session, id));
    }
    session_disconnected(session, "gone", false, NOW);
    for (uint64_t id = 1; id <= LEASES; id++) {
        session_unlock(session, session_look_up(session, (sidelock_lease){id, id}, NOW), NULL, NOW);
    }
    open_session(session);
    size_t requests = 0;
    take_output(session, &requests);
    assert_int_equal(requests, 2 * KEPT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(stream_ids_wrap_around_those_in_use, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_so_many_releases_wait_for_the_next_sidecar, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

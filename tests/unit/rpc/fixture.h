/* Gives each test a rig with one peer, in the protocol that the test was listed with. */
#ifndef SIDELOCK_TESTS_RPC_FIXTURE_H
#define SIDELOCK_TESTS_RPC_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "tests/unit/rpc/frames.h"

struct fixture {
    struct rig *rig;
    struct peer peer;
    bool grpc;
    uint32_t next_stream;
};

static inline struct peer connect_peer(struct fixture *fixture)
{
    struct peer peer = peer_connect(fixture->rig);
    if (fixture->grpc) {
        put_http2_preface(&peer, false);
    }
    return peer;
}

/* Returns the call's stream. */
static inline uint32_t put_call(struct fixture *fixture, struct peer *peer, const char *method)
{
    uint32_t stream = fixture->next_stream;
    fixture->next_stream += 2;
    (fixture->grpc ? put_grpc_call : put_ttrpc_call)(peer, stream, method, "name");
    return stream;
}

static inline struct staying *open_stream(struct fixture *fixture, struct peer *peer)
{
    size_t handled = fixture->rig->handled;
    put_call(fixture, peer, "Stay");
    peer_pump(peer, true);
    assert_int_equal(fixture->rig->handled, handled + 1);
    return rig_newest(fixture->rig);
}

static inline void assert_endings(const struct rig *rig, size_t hung_up, size_t dropped)
{
    assert_int_equal(rig->hung_up, hung_up);
    assert_int_equal(rig->dropped, dropped);
}

static inline int set_up(void **state, bool grpc)
{
    struct fixture *fixture = test_malloc(sizeof *fixture);
    *fixture = (struct fixture){.rig = rig_new(), .grpc = grpc, .next_stream = 1};
    fixture->peer = connect_peer(fixture);
    *state = fixture;
    return 0;
}

static inline int set_up_ttrpc(void **state)
{
    return set_up(state, false);
}

static inline int set_up_grpc(void **state)
{
    return set_up(state, true);
}

static inline int tear_down(void **state)
{
    struct fixture *fixture = *state;
    peer_close(&fixture->peer);
    rig_free(fixture->rig);
    test_free(fixture);
    return 0;
}

#define OVER_TTRPC(test)                                                                           \
    {                                                                                              \
        "ttrpc: " #test, test, set_up_ttrpc, tear_down, NULL                                       \
    }
#define OVER_GRPC(test)                                                                            \
    {                                                                                              \
        "gRPC: " #test, test, set_up_grpc, tear_down, NULL                                         \
    }
#define OVER_BOTH(test) OVER_TTRPC(test), OVER_GRPC(test)

#endif

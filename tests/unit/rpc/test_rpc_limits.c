/* What a client can make grow, and what happens at each limit. */
#include "common/ttrpc.h"
#include "sidecar/rpc/connection.h"
#include "tests/unit/rpc/fixture.h"

static void send_mebibytes(struct staying *staying, size_t count)
{
    for (size_t i = 0; i < count * MEBIBYTE / RIG_LARGE_SIZE; i++) {
        rig_send(staying, RIG_LARGE_SIZE);
    }
}

static void a_client_that_does_not_read_is_not_read(void **state)
{
    struct fixture *f = *state;
    for (int i = 0; i < 200; i++) {
        put_call(f, &f->peer, "Large");
    }
    peer_pump(&f->peer, false);
    assert_in_range(f->rig->handled, 4, 12);

    peer_pump(&f->peer, true);
    assert_int_equal(f->rig->handled, 200);
    assert_true(buffer_size(&f->peer.received) > 200 * RIG_LARGE_SIZE);
}

static void a_flood_takes_turns_with_a_lone_request(void **state)
{
    struct fixture *f = *state;
    struct peer other = connect_peer(f);
    for (int i = 0; i < 20000; i++) {
        put_call(f, &f->peer, "Echo");
    }
    peer_write(&f->peer);
    put_call(f, &other, "Stay");
    peer_write(&other);
    rig_turn(f->rig);
    assert_false(list_empty(&f->rig->staying));
    assert_true(f->rig->handled < 3000);
    peer_close(&other);
}

static void a_burst_of_100000_losses_arrives_and_leaves_no_memory(void **state)
{
    struct fixture *f = *state;
    struct staying *staying = open_stream(f, &f->peer);
    for (int i = 0; i < 100000; i++) {
        rig_send(staying, 250);
    }
    peer_pump(&f->peer, true);
    assert_endings(f->rig, 0, 0);
    assert_true(buffer_size(&f->peer.received) > 100000 * 250);

    struct connection *idle = CONTAINER_OF(f->rig->pool.admitted.next, struct connection, link);
    assert_int_equal(idle->input.capacity + idle->output.capacity + idle->framing_buffered, 0);
}

static void too_much_unread_output_drops_the_connection(void **state)
{
    struct fixture *f = *state;
    struct staying *staying = open_stream(f, &f->peer);
    for (int i = 0; i < 47; i++) {
        send_mebibytes(staying, 1);
        rig_turn(f->rig);
    }
    assert_endings(f->rig, 0, 0);
    send_mebibytes(staying, 2);
    assert_endings(f->rig, 0, 0); /* never from inside rpc_send */
    rig_turn(f->rig);
    assert_endings(f->rig, 0, 1);
}

static void an_unread_stream_is_dropped_alone(void **state)
{
    struct fixture *f = *state;
    struct peer stingy = peer_connect(f->rig);
    put_http2_preface(&stingy, true);
    struct staying *unread = open_stream(f, &stingy);
    struct staying *other = open_stream(f, &stingy);
    send_mebibytes(unread, 33);
    peer_pump(&stingy, true);
    assert_endings(f->rig, 0, 1);
    assert_ptr_equal(rig_oldest(f->rig), other);
    assert_int_equal(f->rig->pool.buffered, 0);
    peer_close(&stingy);
}

static void the_total_limit_drops_the_stalled_before_the_busy(void **state)
{
    struct fixture *f = *state;
    struct staying *busy = open_stream(f, &f->peer);
    struct peer stalled[4];
    for (size_t i = 0; i < 4; i++) {
        stalled[i] = connect_peer(f);
        send_mebibytes(open_stream(f, &stalled[i]), 10);
    }
    rig_turn(f->rig);
    ev_sleep(0.01);

    send_mebibytes(busy, 30);
    assert_true(f->rig->pool.buffered <= RPC_BUFFERED_MAX);
    peer_pump(&f->peer, true);
    assert_endings(f->rig, 0, 1);
    assert_true(buffer_size(&f->peer.received) > 30 * MEBIBYTE);
    for (size_t i = 0; i < 4; i++) {
        peer_close(&stalled[i]);
    }
}

static void unfinished_requests_count_as_buffered(void **state)
{
    struct fixture *f = *state;
    static const char message[16384] = {0, 0, 1, 0, 0};
    open_stream(f, &f->peer);
    for (uint32_t stream = 3; !f->peer.ended; stream += 2) {
        assert_true(stream < 7000);
        put_grpc_headers(&f->peer, stream, "Echo", NULL);
        put_http2_frame(&f->peer, stream, NGHTTP2_DATA, 0, (struct text){message, sizeof message});
        peer_pump(&f->peer, true);
    }
    assert_endings(f->rig, 0, 1);
}

static void assert_refused(struct fixture *f, struct peer *peer, const char *words)
{
    size_t handled = f->rig->handled;
    buffer_free(&peer->received);
    put_call(f, peer, "Echo");
    peer_pump(peer, true);
    assert_int_equal(f->rig->handled, handled);
    if (!f->grpc) { /* whose headers are compressed */
        struct buffer *answer = &peer->received;
        assert_non_null(memmem(buffer_data(answer), buffer_size(answer), words, strlen(words)));
    }
}

static void calls_past_the_limit_are_refused_until_one_ends(void **state)
{
    struct fixture *f = *state;
    for (int i = 0; i < RPC_CONNECTION_CALLS_MAX; i++) {
        put_call(f, &f->peer, "Stay");
    }
    peer_pump(&f->peer, true);
    assert_int_equal(f->rig->handled, RPC_CONNECTION_CALLS_MAX);
    assert_refused(f, &f->peer, "too many open calls");

    rig_finish(rig_oldest(f->rig), RPC_OK);
    rig_turn(f->rig);
    open_stream(f, &f->peer);
}

static void a_surplus_connection_is_told_why_and_admitted_later(void **state)
{
    struct fixture *f = *state;
    f->rig->pool.admitted_max = f->rig->pool.surplus_max = 1;
    struct peer silent = connect_peer(f);
    while (!pool_make_room(&f->rig->pool)) { /* which first gives it time to speak */
    }
    struct peer surplus = connect_peer(f);
    peer_pump(&silent, true);
    assert_true(silent.ended);
    assert_refused(f, &surplus, "too many connections");

    peer_close(&f->peer);
    peer_pump(&surplus, true);
    open_stream(f, &surplus);
    peer_close(&silent);
    peer_close(&surplus);
}

static void an_oversized_frame_is_skipped_without_being_kept(void **state)
{
    struct fixture *f = *state;
    static const char data[TTRPC_DATA_MAX];
    put_ttrpc_frame(&f->peer, 99, TTRPC_REQUEST, 0, (struct text){data, sizeof data});
    while (peer_write(&f->peer)) {
        rig_turn(f->rig);
        assert_true(f->rig->pool.buffered < 1000);
    }
    open_stream(f, &f->peer);
}

/* Seeded: every call is handled however the bytes are cut into writes. */
static void frames_may_be_split_anywhere(void **state)
{
    struct fixture *f = *state;
    for (int i = 0; i < 50; i++) {
        put_call(f, &f->peer, "Echo");
    }
    struct buffer script = f->peer.sending;
    f->peer.sending = (struct buffer){0};
    for (unsigned round = 1; round <= 50; round++) {
        unsigned seed = round;
        struct peer peer = peer_connect(f->rig);
        for (size_t at = 0, size = 0; at < buffer_size(&script); at += size) {
            size = 1 + (size_t)rand_r(&seed) % (round * 2);
            size = size < buffer_size(&script) - at ? size : buffer_size(&script) - at;
            put_bytes(&peer, buffer_data(&script) + at, size);
            peer_write(&peer);
            rig_turn(f->rig);
        }
        peer_pump(&peer, true);
        assert_int_equal(f->rig->handled, 50 * round);
        assert_int_equal(f->rig->pool.calls + f->rig->pool.buffered, 0);
        peer_close(&peer);
    }
    buffer_free(&script);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(a_client_that_does_not_read_is_not_read),
        OVER_BOTH(a_flood_takes_turns_with_a_lone_request),
        OVER_BOTH(a_burst_of_100000_losses_arrives_and_leaves_no_memory),
        OVER_BOTH(too_much_unread_output_drops_the_connection),
        OVER_GRPC(an_unread_stream_is_dropped_alone),
        OVER_BOTH(the_total_limit_drops_the_stalled_before_the_busy),
        OVER_GRPC(unfinished_requests_count_as_buffered),
        OVER_BOTH(calls_past_the_limit_are_refused_until_one_ends),
        OVER_BOTH(a_surplus_connection_is_told_why_and_admitted_later),
        OVER_TTRPC(an_oversized_frame_is_skipped_without_being_kept),
        OVER_BOTH(frames_may_be_split_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

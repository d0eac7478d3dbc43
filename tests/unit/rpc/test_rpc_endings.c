/* A hang-up frees locks and a drop does not, so each way for a call to end has a test. */
#include <sys/socket.h>
#include <unistd.h>

#include "common/ttrpc.h"
#include "tests/unit/rpc/fixture.h"

/* Everything that it has to send is in the socket, unread, when the peer closes. */
static void send_and_close(struct peer *peer)
{
    peer_write(peer);
    assert_int_equal(buffer_size(&peer->sending), 0);
    peer_close(peer);
    peer_pump(peer, false);
}

static void a_close_is_a_hang_up_after_all_that_was_sent(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    for (int i = 0; i < 1500; i++) {
        put_call(f, &f->peer, i % 100 == 0 ? "Large" : "Echo");
    }
    send_and_close(&f->peer);
    assert_endings(f->rig, 1, 0);
    assert_int_equal(f->rig->handled_at_last_end, 1501);
}

static void a_close_with_unread_answers_is_a_hang_up(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    for (int i = 0; i < 20; i++) {
        put_call(f, &f->peer, "Large");
    }
    peer_pump(&f->peer, false);
    put_call(f, &f->peer, "Echo");
    send_and_close(&f->peer);
    assert_endings(f->rig, 1, 0);
    assert_int_equal(f->rig->handled_at_last_end, 22);
}

static void a_half_close_is_no_hang_up(void **state)
{
    struct fixture *f = *state;
    struct staying *staying = open_stream(f, &f->peer);
    shutdown(f->peer.fd, SHUT_WR);
    peer_pump(&f->peer, true);
    assert_endings(f->rig, 0, 0);

    size_t before = buffer_size(&f->peer.received);
    rig_send(staying, 1000);
    peer_pump(&f->peer, true);
    assert_true(buffer_size(&f->peer.received) > before + 1000);

    send_and_close(&f->peer);
    assert_endings(f->rig, 1, 0);
}

static void a_half_closed_client_is_answered_and_then_closed(void **state)
{
    struct fixture *f = *state;
    put_call(f, &f->peer, "Large");
    peer_write(&f->peer);
    shutdown(f->peer.fd, SHUT_WR);
    peer_pump(&f->peer, true);
    assert_true(buffer_size(&f->peer.received) > RIG_LARGE_SIZE);
    assert_true(f->peer.ended);
}

static void a_client_that_stops_listening_has_not_hung_up(void **state)
{
    struct fixture *f = *state;
    struct staying *staying = open_stream(f, &f->peer);
    shutdown(f->peer.fd, SHUT_RD);
    rig_send(staying, 10);
    peer_pump(&f->peer, false);
    assert_endings(f->rig, 0, 0);
}

static void a_deadline_is_a_hang_up_once_it_has_passed(void **state)
{
    struct fixture *f = *state;
    nanos start = clock_now();
    if (f->grpc) {
        put_grpc_headers(&f->peer, 1, "Stay", "20m");
        put_http2_frame(&f->peer, 1, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, BYTES("\0\0\0\0\0"));
    } else {
        put_ttrpc_frame(&f->peer, 1, TTRPC_REQUEST, 0,
                        BYTES("\x0a\x03rig\x12\x04Stay\x20\x80\xda\xc4\x09"));
    }
    peer_write(&f->peer);
    while (f->rig->hung_up + f->rig->dropped == 0) {
        ev_run(f->rig->loop, EVRUN_ONCE);
    }
    assert_endings(f->rig, 1, 0);
    assert_true(clock_now() - start >= 20 * MILLISECOND);
}

static void stopping_drops_even_a_client_that_has_just_closed(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    peer_close(&f->peer);
    rig_stop(f->rig);
    assert_endings(f->rig, 0, 1);
}

static void a_close_after_a_broken_frame_is_a_drop(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    put_bytes(&f->peer, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", 10);
    send_and_close(&f->peer);
    assert_endings(f->rig, 0, 1);
}

static void reusing_an_open_stream_drops_its_call(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    open_stream(f, &f->peer);
    put_ttrpc_call(&f->peer, 1, "Echo", "");
    peer_pump(&f->peer, true);
    assert_endings(f->rig, 0, 1);
    assert_false(f->peer.ended);
}

static void finishing_the_sending_side_of_a_stream_ends_nothing(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    put_ttrpc_frame(&f->peer, 1, TTRPC_DATA, TTRPC_REMOTE_CLOSED | TTRPC_NO_DATA, BYTES(""));
    peer_pump(&f->peer, true);
    assert_endings(f->rig, 0, 0);
}

static void only_a_reset_that_cancels_is_a_hang_up(void **state)
{
    struct fixture *f = *state;
    size_t hung_up = 0;
    for (uint32_t code = NGHTTP2_NO_ERROR; code <= NGHTTP2_HTTP_1_1_REQUIRED; code++) {
        put_http2_number(&f->peer, put_call(f, &f->peer, "Stay"), NGHTTP2_RST_STREAM, code);
        peer_pump(&f->peer, true);
        hung_up += code == NGHTTP2_NO_ERROR || code == NGHTTP2_CANCEL;
        assert_endings(f->rig, hung_up, code + 1 - hung_up);
    }
}

static void many_cancellations_leave_the_connection_alone(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    for (int i = 0; i < 5000; i++) {
        put_http2_number(&f->peer, put_call(f, &f->peer, "Stay"), NGHTTP2_RST_STREAM,
                         NGHTTP2_CANCEL);
    }
    peer_pump(&f->peer, true);
    assert_endings(f->rig, 5000, 0);
}

static void a_close_after_a_goaway_with_an_error_is_a_drop(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    put_http2_frame(&f->peer, 0, NGHTTP2_GOAWAY, 0, BYTES("\0\0\0\0\0\0\0\2"));
    send_and_close(&f->peer);
    assert_endings(f->rig, 0, 1);
}

static void a_polite_goaway_ends_nothing_until_the_close(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    put_http2_frame(&f->peer, 0, NGHTTP2_GOAWAY, 0, BYTES("\0\0\0\0\0\0\0\0"));
    peer_pump(&f->peer, true);
    assert_endings(f->rig, 0, 0);
    send_and_close(&f->peer);
    assert_endings(f->rig, 1, 0);
}

static void a_stream_that_nghttp2_ends_is_a_drop(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    put_http2_number(&f->peer, 1, NGHTTP2_WINDOW_UPDATE, INT32_MAX);
    peer_pump(&f->peer, true);
    put_http2_number(&f->peer, 1, NGHTTP2_RST_STREAM, NGHTTP2_CANCEL);
    send_and_close(&f->peer);
    assert_endings(f->rig, 0, 1);
}

static void a_flood_of_pings_is_never_a_hang_up(void **state)
{
    struct fixture *f = *state;
    open_stream(f, &f->peer);
    for (int i = 0; i < 20000; i++) {
        put_http2_frame(&f->peer, 0, NGHTTP2_PING, 0, BYTES("12345678"));
    }
    peer_pump(&f->peer, true);
    assert_endings(f->rig, 0, f->peer.ended);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(a_close_is_a_hang_up_after_all_that_was_sent),
        OVER_BOTH(a_close_with_unread_answers_is_a_hang_up),
        OVER_BOTH(a_half_close_is_no_hang_up),
        OVER_BOTH(a_half_closed_client_is_answered_and_then_closed),
        OVER_BOTH(a_client_that_stops_listening_has_not_hung_up),
        OVER_BOTH(a_deadline_is_a_hang_up_once_it_has_passed),
        OVER_BOTH(stopping_drops_even_a_client_that_has_just_closed),
        OVER_BOTH(a_close_after_a_broken_frame_is_a_drop),
        OVER_TTRPC(reusing_an_open_stream_drops_its_call),
        OVER_TTRPC(finishing_the_sending_side_of_a_stream_ends_nothing),
        OVER_GRPC(only_a_reset_that_cancels_is_a_hang_up),
        OVER_GRPC(many_cancellations_leave_the_connection_alone),
        OVER_GRPC(a_close_after_a_goaway_with_an_error_is_a_drop),
        OVER_GRPC(a_polite_goaway_ends_nothing_until_the_close),
        OVER_GRPC(a_stream_that_nghttp2_ends_is_a_drop),
        OVER_GRPC(a_flood_of_pings_is_never_a_hang_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

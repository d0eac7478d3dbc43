"""One connection, whatever comes down it."""

import os
import socket

import pytest

from conformance.marks import UNCONFIRMED, lacking, needs, rule
from conformance.puppet import ok
from conformance.script import Script
from support.api import pb
from support.transport import DATA, HEADER, RESPONSE
from support.waiting import now, stays_true, wait_until

UNKNOWN_FIELD = b"\xfa\x07\x03new"


@rule(1)
def test_callers_share_one_session_whose_label_names_the_process(app, script):
    calls = [app.start_lock(f"name {number}", wait_ms=60_000) for number in range(5)]
    script.open_session()
    assert str(app.process.pid) in script.session.message.client
    requests = [script.expect("Acquire") for _ in calls]
    assert {each.message.session_id for each in requests} == {"scripted"}
    for request in reversed(requests):
        script.grant(request, token=100 + int(request.message.names[0][-1]))
    assert [ok(call.answer()).token for call in calls] == [100, 101, 102, 103, 104]
    assert not script.has_caller()


def test_the_default_address_is_in_the_environment(launch, sidecar):
    launch(None, env=sidecar.client_env).lock("a")
    assert sidecar.status().held == 1


@needs("tcp")
def test_a_tcp_address_works_and_outlasts_a_restart(world, launch):
    sidecar = world.tcp_sidecar()
    app = launch(sidecar.address)
    lease = app.lock("a")
    assert ok(app.call("inspect", name="a")).holders[0].token == lease.token
    assert app.unlock(lease) == "ok"
    sidecar.kill()
    call = app.start_lock("a")
    sidecar.start()
    assert app.unlock(ok(call.answer())) == "ok"


GARBLES = {
    "header": lambda script, _: script.connection.sendall(b"\xff" * HEADER.size),
    "event": lambda script, _: script.send(script.session.stream, DATA, b"\x1a\x7f"),
    "envelope": lambda script, request: script.send(request.stream, RESPONSE, b"\x0a\x7f"),
    "answer": lambda script, request: script.send(request.stream, RESPONSE, b"\x12\x02\x0a\x7f"),
}


@rule(2)
@pytest.mark.parametrize("garbled", GARBLES)
def test_after_a_malformed_frame_leases_run_out_before_the_hang_up(app, script, garbled):
    bystander = script.ask("b")
    lease = script.hold(held_for=2)
    GARBLES[garbled](script, bystander.request)
    script.heartbeat(60)
    script.wait_for_hang_up()
    assert now() >= lease.started_at + 2 + 0.2
    assert not app.holds(lease)
    assert app.wait_for_loss(lease).reason == "unconfirmed"


@rule(2)
def test_after_a_malformed_frame_an_unlock_allows_a_new_connection(app, script):
    lease = script.hold()
    GARBLES["header"](script, None)
    stays_true(lambda: script.is_quiet(0) and app.holds(lease), 0.2)
    app.start_unlock(lease)
    script.wait_for_hang_up()
    app.start_lock("b")
    script.open_session()


@rule(2, 8)
def test_a_holder_that_is_stopping_keeps_its_connection(app, script):
    lease = script.hold()
    script.lose(lease)
    app.wait_for_loss(lease)
    assert script.is_quiet(0.3)


@rule(3)
def test_frames_events_and_fields_from_a_later_version_are_skipped(app, script):
    lease = script.hold()
    script.send(script.session.stream, 9, b"anything")
    script.send(1_000_001, RESPONSE, b"")
    script.send(script.session.stream, DATA, UNKNOWN_FIELD)
    beat = pb.Heartbeat(validity=script.validity(300), number=1)
    beat.MergeFromString(UNKNOWN_FIELD)
    script.tell(heartbeat=beat)
    script.sync()
    assert app.deadline(lease).earliest > now() + 200


@rule(3, 7)
def test_a_loss_for_a_reason_from_a_later_version_is_a_loss(app, script):
    lease = script.hold()
    script.lose(lease, reason=99)
    app.wait_for_loss(lease)
    assert not app.holds(lease)


def test_frames_may_arrive_in_pieces(app, script):
    lease = script.hold()
    event = pb.OpenSessionResponse(heartbeat={"validity": script.validity(300), "number": 1})
    data = event.SerializeToString()
    for byte in HEADER.pack(len(data), script.session.stream, DATA, 0) + data:
        script.connection.sendall(bytes([byte]))
        assert app.holds(lease)
    script.sync()
    assert app.deadline(lease).earliest > now() + 200


@rule(12)
def test_a_full_socket_blocks_no_call_and_garbles_no_request(app, script):
    lease = script.hold()
    names = [f"{number:01000}" for number in range(63)]
    for number in range(12):
        app.start_lock(f"big {number}", *names)
    assert app.try_lock("small").result == "unavailable"
    assert app.holds(lease)
    seen = set()
    while len(seen) < 12:
        request = script.expect()
        if request.method == "Acquire" and request.message.names != ["small"]:
            (own,) = set(request.message.names) - set(names)
            assert len(request.message.names) == 64
            seen.add(own)


def test_a_write_to_a_closed_socket_does_not_kill_the_application(app, script):
    lease = script.hold()
    script.connection.shutdown(socket.SHUT_RD)
    assert app.unlock(lease) in UNCONFIRMED
    script.connection.close()


@rule(4)
@pytest.mark.parametrize("reason", ["wait", "lease", "release"])
def test_the_client_keeps_reconnecting(app, script, reason):
    if reason == "wait":
        script.ask("a")
    else:
        lease = script.hold()
    if reason == "release":
        script.go_away()
        app.start_unlock(lease)

    def next_pause():
        script.connection.close()
        hung_up_at = now()
        script.accept()
        return now() - hung_up_at

    # A pause that grew without a limit would be long by then, and would never shrink.
    stays_true(next_pause, 1.2)
    wait_until(lambda: next_pause() < 0.35, "a short pause")


@rule(10, 11)
def test_with_no_sidecar_calls_end_as_unavailable_and_say_where(world, launch):
    path = world.folder / "absent.sock"
    app = launch(path)
    calls = [app.start_lock("a", wait_ms=0), app.start("status"), app.start("inspect", name="a")]
    waited = app.try_lock("a", wait_ms=300)
    assert waited.ended_at - waited.started_at >= 0.299
    for answer in [waited] + [call.answer() for call in calls]:
        assert answer.result == "unavailable"
        assert str(path) in answer.error


def test_a_forbidden_socket_is_named_as_the_cause(world, launch):
    script = Script(world)
    script.socket.chmod(0)
    powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    app = launch(script, wrapper=powerless)
    assert app.try_lock("a").result == "unavailable"
    wait_until(lambda: "permission" in app.try_lock("a").error.lower())


@needs("refusal of 0.1")
def test_a_sidecar_of_version_0_1_is_refused(app, script):
    script.api_level = 0
    call = app.start_lock("a", wait_ms=1000)
    script.open_session()
    answer = call.answer()
    assert answer.result in ("unavailable", "invalid")
    assert "0.1" in answer.error or "0.2" in answer.error


@lacking("refusal of 0.1")
def test_a_sidecar_of_version_0_1_grants_plain_locks(app, script):
    script.api_level = 0
    assert app.holds(script.hold())

"""The library against a scripted sidecar: late, lapsed, missing and malformed answers."""

import os
import socket

import pytest

from integration.library.puppet import FOREVER, LOCK, LOSS, Puppet, ok
from support.api import Code, pb, seconds
from support.boottime import validity
from support.scripted_sidecar import ScriptedSidecar
from support.transport import DATA, RESPONSE
from support.waiting import now, wait_until


@pytest.fixture
def sidecar(world):
    return ScriptedSidecar(world)


def hold(app, sidecar, name="a", held_for=60, options=None, **grant):
    app.start("lock", name=name, wait_ms=FOREVER, **(options or {}))
    if not sidecar.connection:
        sidecar.open_session()
    sidecar.grant(sidecar.expect("Acquire"), held_for, **grant)
    return ok(app.answer())


def test_a_heartbeat_extends_only_earlier_grants_and_never_shortens(app, sidecar):
    early = hold(app, sidecar, "early", 20)
    limited = hold(app, sidecar, "limited", 20, limit=validity(40))
    sidecar.heartbeat(300)
    late = hold(app, sidecar, "late", 20)
    sidecar.heartbeat(100)
    latest = hold(app, sidecar, "latest", 20)
    for lease, expected in (early, 300), (limited, 40), (late, 100), (latest, 20):
        assert expected - 15 < app.describe(lease).valid_for_ms / 1000 <= expected


def test_a_lapsed_lease_never_comes_back_and_is_released_after_its_grace(app, sidecar):
    lease = hold(app, sidecar, held_for=1)
    ends_at = app.describe(lease).ends_at
    loss = app.event(LOSS)
    assert (loss.id, loss.loss, loss.result) == (lease.id, pb.LOSS_REASON_UNCONFIRMED, "lost")
    sidecar.heartbeat(60)
    assert not app.holds(lease)
    assert sidecar.expect("Release").message.lease_id == lease.id
    assert now() >= ends_at
    assert [app.unlock(lease), app.unlock(lease)] == ["lost", "not held"]


def test_a_grant_that_arrives_lapsed_is_released_and_the_wait_goes_on(app, sidecar):
    app.start("lock", name="a", wait_ms=FOREVER)
    sidecar.open_session()
    first = sidecar.expect("Acquire")
    sidecar.grant(first, held_for=-1)
    assert sidecar.expect("Release").message.lease_id == first.message.lease_id
    second = sidecar.expect("Acquire")
    assert second.message.lease_id != first.message.lease_id
    sidecar.grant(second, token=8)
    lease = ok(app.answer())
    assert lease.token == 8

    for request, still_held in (first, True), (second, False):
        ends_at = round((now() + 60) * 1e9)
        sidecar.tell(
            lost=pb.Loss(lease_id=request.message.lease_id, ends_at_boottime_nanos=ends_at)
        )
        hold(app, sidecar, "comes after the loss")
        assert app.holds(lease) == still_held


def test_a_try_gets_no_lapsed_grant(app, sidecar):
    app.start("lock", name="a")
    sidecar.open_session()
    sidecar.grant(sidecar.expect("Acquire"), held_for=-1)
    assert app.answer().result == "unavailable"
    sidecar.expect("Release")


def test_calls_end_when_the_sidecar_is_silent_and_a_late_grant_is_freed(app, sidecar):
    lease = hold(app, sidecar)
    started = now()
    app.lock_async("b", wait_ms=0)
    assert app.unlock(lease) == "unavailable"
    answer = app.event(LOCK)
    assert (answer.result, answer.id) == ("unavailable", 0)
    assert "did not answer in time" in answer.error
    assert now() - started >= 1.5

    acquire = sidecar.expect("Acquire")
    released = [sidecar.expect("Release").message.lease_id for _ in range(2)]
    assert released == [lease.id, acquire.message.lease_id]
    sidecar.grant(acquire)
    hold(app, sidecar, "c")
    assert not app.has_event()


def test_a_full_socket_blocks_no_call_and_garbles_no_request(app, sidecar):
    hold(app, sidecar)
    names = [f"{number:01000}" for number in range(63)]
    for number in range(12):
        app.lock_async(f"big-{number}", more_names=names)
    assert app.try_lock("small").result == "unavailable"
    for number in range(12):
        assert sidecar.expect("Acquire").message.names == [f"big-{number}", *names]
    assert sidecar.is_quiet()


def test_leases_are_resumed_outer_first_and_before_waits(app, sidecar):
    options = {"owner": "me", "max_hold_ms": 90_000}
    outer = hold(app, sidecar, "a", options=options, receipt=b"outer")
    released = hold(app, sidecar, "b")
    inner = hold(app, sidecar, "a", options=options, receipt=b"inner")
    sidecar.heartbeat(80)
    app.lock_async("c", wait_ms=50_000)
    first_wait = seconds(sidecar.expect("Acquire").message.wait)
    app.start("unlock", released)
    sidecar.expect("Release")
    sidecar.connection.close()
    assert app.answer().result == "unavailable"

    sidecar.open_session()
    resumes = [sidecar.expect("Acquire") for _ in range(2)]
    assert [each.message.resume.receipt for each in resumes] == [b"outer", b"inner"]
    message = resumes[0].message
    assert (message.owner, seconds(message.max_hold), message.resume.token) == ("me", 90, 7)
    assert message.resume.held_until_boottime_nanos / 1e9 > now() + 60
    wait = sidecar.expect("Acquire")
    assert not wait.message.HasField("resume")
    assert 30 < seconds(wait.message.wait) < first_wait

    # A heartbeat covers a lease only once the new session has confirmed it.
    sidecar.grant(resumes[0])
    sidecar.heartbeat(500)
    sidecar.grant(wait)
    ok(app.event(LOCK))
    assert app.describe(outer).valid_for_ms > 400_000
    assert app.describe(inner).valid_for_ms < 80_000
    sidecar.refuse(resumes[1], Code.ABORTED, "taken\x1b[2J")
    loss = app.event(LOSS)
    assert (loss.id, loss.error) == (inner.id, r"taken\x1b[2J")


def restart(sidecar):
    sidecar.connection.close()
    sidecar.open_session()


def test_a_downgrade_that_a_re_entry_overtook_admits_no_readers(app, sidecar):
    outer = hold(app, sidecar, options={"owner": "me"})
    app.lock_async("a", owner="me")
    inner = sidecar.expect("Acquire")
    app.start("downgrade", outer)
    sidecar.expect("Downgrade")
    sidecar.grant(inner, hold_count=2)
    restart(sidecar)
    assert app.answer().result == "unavailable"
    resumes = [sidecar.expect("Acquire") for _ in range(2)]
    assert pb.MODE_SHARED not in [each.message.mode for each in resumes]
    sidecar.grant(resumes[0])
    assert sidecar.is_quiet()


def test_a_downgrade_during_a_resume_follows_it(app, sidecar):
    lease = hold(app, sidecar)
    restart(sidecar)
    resume = sidecar.expect("Acquire")
    assert app.call("downgrade", lease).result == "unavailable"
    sidecar.grant(resume)
    assert sidecar.expect("Downgrade").message.lease_id == lease.id


@pytest.mark.parametrize(
    ("code", "result", "mode"),
    [
        (Code.INVALID_ARGUMENT, "invalid", pb.MODE_UNSPECIFIED),
        (Code.NOT_FOUND, "unavailable", pb.MODE_SHARED),
        (Code.FAILED_PRECONDITION, "not held", None),
    ],
)
def test_a_refused_downgrade(app, sidecar, code, result, mode):
    lease = hold(app, sidecar)
    app.start("downgrade", lease)
    sidecar.refuse(sidecar.expect("Downgrade"), code, "no")
    assert app.answer().result == result
    assert app.holds(lease) == (mode is not None)
    if mode is not None:
        restart(sidecar)
        assert sidecar.expect("Acquire").message.mode == mode


def test_an_unlock_in_a_session_that_has_ended_is_over_all_the_same(app, sidecar):
    lease = hold(app, sidecar)
    app.start("unlock", lease)
    sidecar.refuse(sidecar.expect("Release"), Code.NOT_FOUND, "open a new one")
    answer = app.answer()
    assert answer.result == "unavailable"
    assert "the lease is over" in answer.error


@pytest.mark.parametrize("want_event", [False, True])
def test_a_re_entry_is_resumed_before_its_outer_lease_is_released(app, sidecar, want_event):
    outer = hold(app, sidecar, "a")
    app.call("leave_room_for_one_resume")
    hold(app, sidecar, "b")
    inner = hold(app, sidecar, "a", hold_count=2)
    restart(sidecar)
    assert sidecar.expect("Acquire").message.lease_id == outer.id
    ok(app.call("unlock_async", outer, want_event=want_event))
    assert sidecar.expect("Acquire").message.lease_id == inner.id
    assert sidecar.expect("Release").message.lease_id == outer.id


def test_a_grant_that_is_lost_before_its_event_is_read_is_withheld(app, sidecar):
    app.lock_async("a")
    sidecar.open_session()
    request = sidecar.expect("Acquire")
    sidecar.grant(request)
    sidecar.tell(lost=pb.Loss(lease_id=request.message.lease_id, reason=pb.LOSS_REASON_REVOKED))
    sidecar.expect("Release")
    event = app.event(LOCK)
    assert (event.result, event.id) == ("unavailable", 0)
    assert not app.has_event()


def test_a_wait_outlasts_a_session_that_the_sidecar_ends(app, sidecar):
    app.start("lock", name="a", wait_ms=FOREVER)
    sidecar.open_session()
    sidecar.refuse(sidecar.expect("Acquire"), Code.CANCELLED, "the session ended")
    sidecar.refuse(None, Code.UNAVAILABLE, "stopping")
    sidecar.open_session()
    sidecar.grant(sidecar.expect("Acquire"))
    ok(app.answer())


@pytest.mark.parametrize(
    "garble",
    [
        lambda sidecar: sidecar.connection.sendall(b"\xff" * 10),
        lambda sidecar: sidecar.send(1, DATA, b"\x1a\x7f"),
        lambda sidecar: sidecar.send(99, RESPONSE, b"\x0a\x7f"),
    ],
    ids=["header", "event", "envelope"],
)
def test_after_a_malformed_frame_leases_run_out_before_the_hang_up(app, sidecar, garble):
    lease = hold(app, sidecar, held_for=1.5)
    ends_at = app.describe(lease).ends_at
    garble(sidecar)
    sidecar.heartbeat(60)
    wait_until(lambda: "malformed" in app.try_lock("b").error)
    app.lock_async("c")
    sidecar.wait_for_hang_up()
    assert now() >= ends_at
    assert app.event(LOSS).id == lease.id

    sidecar.open_session()
    assert sidecar.expect("Acquire").message.names == ["c"]


def test_frames_and_events_from_a_later_version_are_skipped(app, sidecar):
    lease = hold(app, sidecar)
    sidecar.send(1, 9, b"anything")
    sidecar.send(1, DATA, b"\x7a\x00")
    hold(app, sidecar, "b")
    assert app.holds(lease)


def test_stream_ids_wrap_around_those_in_use(app, sidecar):
    app.lock_async("waits")
    sidecar.open_session()
    assert sidecar.expect("Acquire").stream == 3
    app.call("skip_to_last_streams")
    for expected in 2**32 - 1, 5:
        app.lock_async("next")
        assert sidecar.expect("Acquire").stream == expected


def test_a_write_to_a_closed_socket_raises_no_sigpipe(app, sidecar):
    lease = hold(app, sidecar)
    sidecar.connection.shutdown(socket.SHUT_RD)
    ok(app.call("unlock_async", lease))
    assert not app.holds(lease)


def test_a_list_is_sorted_and_has_each_name_once(app, sidecar):
    app.start("list")
    sidecar.accept()
    for token, names, following in ("", "ba", "x"), ("x", "", "y"), ("y", "cb", ""):
        request = sidecar.expect("List")
        assert request.message.page_token == token
        locks = [pb.Lock(name=name) for name in names]
        sidecar.reply(request, pb.ListResponse(locks=locks, next_page_token=following))
    assert [lock.name for lock in ok(app.answer()).locks] == ["a", "b", "c"]


def test_a_report_ends_when_the_sidecar_is_silent(app):
    answer = app.call("status")
    assert answer.result == "unavailable"
    assert "did not answer in time" in answer.error


def test_a_forbidden_socket_ends_even_an_endless_wait(world, sidecar):
    sidecar.socket.chmod(0)
    powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    app = Puppet(world, sidecar.socket, powerless)
    for wait_ms in 0, FOREVER:
        answer = app.try_lock("a", wait_ms=wait_ms)
        assert answer.result == "unavailable"
        assert "permission denied" in answer.error
        assert "--socket-mode" in answer.error

"""What each call sends, and how it ends: late, refused, cancelled or not at all."""

import pytest

from conformance.marks import LONG_MS, UNCONFIRMED, needs, rule
from conformance.puppet import ok
from support.api import Code, pb, seconds
from support.waiting import now, stays_true, still_waiting, wait_until


def test_options_reach_the_sidecar(script):
    options = {"max_hold_ms": 90_000, "min_hold_ms": 1500, "crash_delay_ms": 250}
    sent = script.ask("b", "a", wait_ms=50_000, permits=3, **options).request.message
    assert sent.permits == 3
    assert sent.mode in (pb.MODE_UNSPECIFIED, pb.MODE_PERMITS)
    times = [seconds(each) for each in (sent.max_hold, sent.min_hold, sent.crash_delay)]
    assert times == [90, 1.5, 0.25]
    assert 35 < seconds(sent.wait) <= 50

    endless = script.ask("c", shared=True).request.message
    assert endless.mode == pb.MODE_SHARED
    assert not endless.HasField("wait") or seconds(endless.wait) > 1e8
    assert not endless.HasField("max_hold")
    once = script.ask("d", wait_ms=0).request.message
    assert (once.HasField("wait"), seconds(once.wait)) == (True, 0)


def test_the_largest_token_is_exact(script):
    assert script.hold(token=2**53 - 1).token == 2**53 - 1


@rule(9)
def test_each_lease_has_a_new_id_and_only_a_re_entry_has_the_same_owner(app, script):
    owners = ["me", "me", "you", None, None]
    sent = [script.hold(options={"owner": owner}).request.message for owner in owners]
    assert len({each.lease_id for each in sent} - {0}) == len(sent)
    assert sent[0].owner == sent[1].owner != ""
    strangers = [each.owner for each in sent[1:] if each.owner]
    assert len(set(strangers)) == len(strangers)


@rule(10)
@pytest.mark.parametrize(
    ("code", "result"),
    [
        (Code.UNAVAILABLE, "unavailable"),
        (Code.RESOURCE_EXHAUSTED, "unavailable"),
        (Code.INTERNAL, "unavailable"),
        (Code.INVALID_ARGUMENT, "invalid"),
        (Code.CANCELLED, "cancelled"),
    ],
)
def test_a_refusal_is_never_busy_and_keeps_its_cause(script, code, result):
    call = script.ask("a", wait_ms=LONG_MS)
    script.refuse(call.request, code, "the true cause")
    answer = call.answer()
    assert answer.result == result
    assert "the true cause" in answer.error


@rule(3, 10)
def test_an_answer_with_no_known_outcome_is_no_grant(script):
    call = script.ask("a", wait_ms=0)
    script.reply(call.request, pb.AcquireResponse.FromString(b"\xfa\x07\x00"))
    assert call.answer().result == "unavailable"


@rule(11)
def test_a_wait_asks_the_next_session_for_the_time_that_it_has_left(script):
    call = script.ask("a", wait_ms=50_000)
    sent_by = now()
    script.go_away()
    still_waiting(call, seconds=0.2)
    most = 50 - (now() - sent_by)
    script.restart()
    call.request = script.expect("Acquire")
    assert not call.request.message.HasField("resume")
    assert 30 < seconds(call.request.message.wait) <= most + 0.001
    script.admit(call)


@rule(11)
def test_a_wait_outlasts_a_session_that_the_sidecar_ends(script):
    call = script.ask("a")
    script.refuse(call.request, Code.NOT_FOUND, "the session ended")
    script.refuse(None, Code.UNAVAILABLE, "stopping")
    script.open_session()
    call.request = script.expect("Acquire")
    script.admit(call)


@rule(11)
def test_a_wait_ends_on_time_when_its_sidecar_has_gone(script):
    call = script.ask("a", wait_ms=2000)
    script.socket.unlink()
    script.connection.close()
    answer = call.answer()
    assert answer.result == "unavailable"
    assert answer.ended_at - answer.started_at >= 1.999


@rule(11)
def test_a_wait_outlasts_an_absent_sidecar(app, sidecar):
    sidecar.kill()
    call = app.start_lock("a")
    still_waiting(call, seconds=0.2)
    sidecar.start()
    ok(call.answer())


@rule(11)
def test_a_wait_outlasts_a_sidecar_that_is_stopped_and_started(app, sidecar, elsewhere):
    blocker = elsewhere.acquire("a")
    call = app.start_lock("a")
    sidecar.wait_for_waiters(1)
    sidecar.stop()
    sidecar.start()
    sidecar.wait_for_waiters(1)
    elsewhere.unlock(blocker)
    assert ok(call.answer()).token > blocker.token


@rule(10, 12, 13, 14)
def test_calls_end_when_the_sidecar_is_silent(app, script):
    unlocked, downgraded, kept = (script.hold(name) for name in "abc")
    trying, waiting = app.start_lock("try", wait_ms=0), app.start_lock("wait", wait_ms=1500)
    unlocking = app.start("unlock", unlocked)
    downgrading = app.start("downgrade", downgraded)
    reporting = app.start("inspect", name="a")
    for call, least in (trying, 1.5), (waiting, 2), (downgrading, 1.5), (reporting, 0):
        answer = call.answer()
        assert answer.result == "unavailable"
        assert least - 0.01 <= answer.ended_at - answer.started_at < least + 10
    assert unlocking.answer().result in UNCONFIRMED
    assert [app.holds(each) for each in (unlocked, downgraded, kept)] == [False, True, True]

    acquires, released = [], {}
    while len(released) < 3:
        request = script.expect()
        if request.method == "Acquire":
            acquires.append(request)
        elif request.method == "Release":
            released[request.message.lease_id] = request.message.never_received
    given_up = {each.message.lease_id: True for each in acquires}
    assert released == given_up | {unlocked.wire.lease_id: False}

    # A grant that crossed its Release is nobody's.
    script.grant(acquires[0])
    script.hold("later")
    assert not app.losses.keys() & {trying.id, waiting.id}


@rule(12)
def test_a_try_ends_when_the_session_is_never_opened(app, script):
    call = app.start_lock("a", wait_ms=0)
    script.await_opening()
    assert call.answer().result == "unavailable"


@rule(9, 13)
def test_a_grant_that_arrives_lapsed_is_given_back_and_the_wait_goes_on(app, script):
    call = script.ask("a")
    first = script.grant(call.request, held_for=-1)
    release = script.expect("Release").message
    assert (release.lease_id, release.never_received) == (first.lease_id, True)
    call.request = script.expect("Acquire")
    assert call.request.message.lease_id != first.lease_id
    lease = script.admit(call, token=8)
    assert lease.token == 8

    script.tell(lost=pb.Loss(lease_id=first.lease_id))
    script.sync()
    assert app.holds(lease)


@rule(13)
def test_a_try_gets_no_lapsed_grant(script):
    call = script.ask("a", wait_ms=0)
    script.grant(call.request, held_for=-1)
    assert script.expect("Release").message.never_received
    assert call.answer().result == "unavailable"


@rule(13)
@needs("cancel")
def test_a_cancelled_wait_says_that_it_received_nothing(app, script):
    call = script.ask("a", min_hold_ms=LONG_MS)
    app.cancel(call)
    release = script.expect("Release").message
    assert (release.lease_id, release.never_received) == (call.request.message.lease_id, True)
    script.grant(call.request)
    assert call.answer().result == "cancelled"


@rule(13)
@needs("cancel")
def test_a_cancel_ends_one_wait_and_spares_a_grant(app, rival, sidecar):
    blocker = rival.acquire("a")
    cancelled, granted = app.start_lock("a"), app.start_lock("a")
    sidecar.wait_for_waiters(2)
    app.cancel(cancelled)
    assert cancelled.answer().result == "cancelled"
    sidecar.wait_for_waiters(1)
    rival.unlock(blocker)
    lease = ok(granted.answer())
    assert app.unlock(lease) == "ok"


@rule(13)
@needs("cancel")
def test_cancels_that_race_with_grants_leave_nothing_held(app, sidecar, redis):
    app.unlock(app.lock("first"))
    for number in range(30):
        call = app.start_lock(f"name {number}", crash_delay_ms=LONG_MS)
        for _ in range(number % 3):
            app.call("status")
        app.cancel(call)
        answer = call.answer()
        assert answer.result == "cancelled" or app.unlock(ok(answer)) == "ok"
    wait_until(lambda: redis.lock_keys() == [] and not sidecar.status().leases)


@rule(11)
@needs("cancel")
def test_a_wait_is_cancelled_while_the_sidecar_is_away(app, script):
    call = script.ask("a")
    script.hold("kept")
    script.go_away()
    app.cancel(call)
    assert call.answer().result == "cancelled"
    script.restart()
    assert script.expect("Acquire").message.names == ["kept"]
    script.sync()


@rule(14)
def test_a_lease_is_over_at_its_unlock_and_a_second_unlock_sends_nothing(app, script):
    lease = script.hold()
    unlocking = app.start("unlock", lease)
    release = script.expect("Release")
    assert not app.holds(lease)
    script.confirm(release)
    ok(unlocking.answer())
    assert app.unlock(lease) in ("not held", "ok")
    assert app.call("downgrade", lease).result in ("not held", "lost", "invalid")
    script.sync()
    assert lease.id not in app.losses


@rule(14)
def test_an_unlock_reports_a_loss_that_only_the_sidecar_knew_of(app, script):
    unlocking = app.start("unlock", script.hold())
    script.confirm(script.expect("Release"), pb.RELEASE_RESULT_LOST)
    assert unlocking.answer().result == "lost"


@rule(14)
@pytest.mark.parametrize("code", [Code.NOT_FOUND, Code.UNAVAILABLE])
def test_an_unlock_that_is_refused_ends_the_lease_all_the_same(app, script, code):
    lease = script.hold()
    unlocking = app.start("unlock", lease)
    script.refuse(script.expect("Release"), code)
    assert unlocking.answer().result in UNCONFIRMED
    assert not app.holds(lease)


@rule(14)
@pytest.mark.parametrize(
    ("code", "result"), [(Code.INVALID_ARGUMENT, "invalid"), (Code.UNAVAILABLE, "unavailable")]
)
def test_a_downgrade_stands_unless_it_was_invalid(app, script, code, result):
    lease = script.hold()
    downgrading = app.start("downgrade", lease)
    script.refuse(script.expect("Downgrade"), code)
    assert downgrading.answer().result == result
    assert app.holds(lease)
    script.restart()
    assert (script.expect("Acquire").message.mode == pb.MODE_SHARED) == (result == "unavailable")


@rule(15)
@needs("shutdown")
def test_shutting_down_ends_all_waits_and_keeps_leases(app, rival, sidecar):
    rival.acquire("a")
    lease = app.lock("kept")
    waits = [app.start_lock("a"), app.start_lock("a", wait_ms=LONG_MS)]
    sidecar.wait_for_waiters(2)
    ok(app.call("shutdown"))
    assert [call.answer().result for call in waits] == ["cancelled"] * 2
    assert app.try_lock("free").result == "cancelled"
    sidecar.wait_for_waiters(0)
    rival.busy("kept")
    assert app.unlock(lease) == "ok"


@rule(15)
def test_closing_ends_all_waits_and_frees_the_locks(app, rival, sidecar):
    rival.acquire("a")
    app.lock("held")
    waits = [app.start_lock("a"), app.start_lock("a", wait_ms=LONG_MS)]
    sidecar.wait_for_waiters(2)
    ok(app.start_close().answer())
    assert [call.answer().result for call in waits] == ["cancelled"] * 2
    rival.acquire("held")
    wait_until(lambda: sidecar.status().sessions == 1)


@rule(15, 18, 19)
def test_a_close_waits_for_an_unconfirmed_release(app, script):
    lease = script.hold()
    script.go_away()
    app.start_unlock(lease)
    closing = app.start_close()
    stays_true(lambda: not closing.done, 0.2)
    script.restart()
    script.grant(script.expect("Acquire"))
    script.confirm(script.expect("Release"))
    ok(closing.answer())
    script.wait_for_hang_up()


@rule(15)
def test_a_close_does_not_wait_for_ever(app, script):
    app.start_unlock(script.hold())
    script.expect("Release")
    ok(app.start_close().answer())
    script.wait_for_hang_up()

"""Async calls and their events."""

import pytest

from integration.library.puppet import LOCK, LOSS, UNLOCK, Puppet, ok
from support.api import pb
from support.scripted_sidecar import ScriptedSidecar
from support.waiting import wait_until

LONG_MS = 600_000


def wait_until_free(redis):
    wait_until(lambda: redis.lock_keys() == [], "the locks to be freed")


def test_the_default_owner_is_the_thread_only_for_a_blocking_call(app):
    assert app.lock("a").token == app.lock("a").token
    for expected in "ok", "busy":
        app.lock_async("b", wait_ms=0)
        assert app.event(LOCK).result == expected

    lease = app.lock("c", owner="job")
    app.lock_async("c", owner="job")
    assert ok(app.event(LOCK)).token == lease.token


def test_a_loss_is_an_event_and_a_state(app, rival):
    lease = app.lock("a")
    assert rival.call("revoke", name="a", if_token=lease.token + 1).revoked == 0
    assert rival.call("revoke", name="a", if_token=lease.token).revoked == 1
    event = app.event(LOSS)
    assert (event.id, event.token, event.loss) == (lease.id, lease.token, pb.LOSS_REASON_REVOKED)
    state = app.describe(lease)
    assert (state.result, state.loss) == ("lost", pb.LOSS_REASON_REVOKED)
    assert 0 < state.stop_within_ms <= event.stop_within_ms
    assert state.held_until < state.ends_at
    assert [app.unlock(lease), app.unlock(lease)] == ["lost", "not held"]


def test_unlock_async_completes_only_if_asked_to(app, sidecar):
    declined, wanted = app.lock("a"), app.lock("b")
    ok(app.call("unlock_async", declined))
    ok(app.call("unlock_async", wanted, want_event=True))
    assert ok(app.event(UNLOCK)).id == wanted.id
    assert not app.has_event()
    assert sidecar.status().held == 0


def test_a_cancel_that_comes_too_late_leaves_the_grant(app, rival, sidecar):
    lease = rival.lock("a")
    cancelled, granted = app.lock_async("a"), app.lock_async("a")
    sidecar.wait_for_waiters(2)
    assert app.call("cancel", request=cancelled)
    event = app.event(LOCK)
    assert (event.request, event.result) == (cancelled, "cancelled")
    sidecar.wait_for_waiters(1)
    rival.unlock(lease)
    event = ok(app.event(LOCK))
    assert not app.call("cancel", request=granted)
    assert app.holds(event)


def test_unlocking_withdraws_an_unread_loss(app, rival):
    lease = app.lock("a")
    rival.call("revoke", name="a")
    wait_until(lambda: not app.holds(lease))
    assert app.call("unlock_async", lease).result == "lost"
    assert not app.has_event()


def test_a_grant_that_is_lost_before_its_event_is_read_is_withheld(world):
    sidecar = ScriptedSidecar(world)
    app = Puppet(world, sidecar.socket)
    app.lock_async("a")
    sidecar.open_session()
    request = sidecar.expect("Acquire")
    sidecar.grant(request)
    sidecar.tell(lost=pb.Loss(lease_id=request.message.lease_id, reason=pb.LOSS_REASON_REVOKED))
    sidecar.expect("Release")
    event = app.event(LOCK)
    assert (event.result, event.id) == ("unavailable", 0)
    assert not app.has_event()


def test_a_grant_whose_event_is_never_read_closes_nothing(app, sidecar, redis):
    app.lock_async("a", min_hold_ms=LONG_MS, crash_delay_ms=LONG_MS)
    wait_until(lambda: sidecar.status().held)
    app.lock("later")
    app.process.popen.stdin.close()
    assert app.process.wait() == 0
    wait_until_free(redis)


@pytest.mark.parametrize("fault", ["kill", "pause"])
@pytest.mark.parametrize("want_event", [False, True])
def test_an_async_unlock_is_completed_after_a_restart(app, sidecar, redis, want_event, fault):
    lease = app.lock("a", crash_delay_ms=LONG_MS)
    getattr(sidecar, fault)()
    ok(app.call("unlock_async", lease, want_event=want_event))
    if want_event:
        assert app.event(UNLOCK).result == "unavailable"
    assert app.unlock(lease) == "not held"
    sidecar.restart()
    wait_until_free(redis)
    assert not sidecar.status().leases
    assert not app.has_event()

"""Each kind of lock, through the library and a real sidecar."""

from integration.library.puppet import LOCK, LOSS, UNLOCK, Puppet, ok
from support.api import pb
from support.waiting import now, wait_until


def test_busy_names_the_holder(world, redis, app):
    elsewhere = Puppet(world, world.sidecar(redis, identity="other pod").socket)
    first = elsewhere.lock("stock")
    for wait_ms in 0, 100:
        started = now()
        answer = app.try_lock("stock", wait_ms=wait_ms)
        assert now() - started >= wait_ms / 1000
        assert (answer.result, answer.id, answer.token) == ("busy", 0, 0)
        assert (answer.busy.name, answer.busy.holder) == ("stock", "other pod")
        assert 10_000 < answer.busy.remaining_ttl_ms <= 30_000
        assert '"stock" is held by other pod' in answer.error
    assert elsewhere.unlock(first) == "ok"
    second = app.lock("stock")
    assert second.token > first.token
    assert app.unlock(second) == "ok"
    assert redis.lock_keys() == []


def test_a_double_unlock_cannot_free_the_outer_lease(app, rival):
    outer, inner = app.lock("a"), app.lock("a")
    assert outer.token == inner.token
    assert [app.unlock(inner), app.unlock(inner)] == ["ok", "not held"]
    assert app.holds(outer)
    assert rival.try_lock("a").result == "busy"
    assert app.unlock(outer) == "ok"
    ok(rival.try_lock("a"))


def test_only_the_same_owner_re_enters(app, rival):
    lease = app.lock("a", owner="job")
    assert rival.try_lock("a", owner="job").result == "busy"
    assert app.try_lock("a").result == "busy"
    app.lock_async("a", owner="job")
    assert ok(app.event(LOCK)).token == lease.token

    app.lock("b", owner="")
    assert app.try_lock("b", owner="").result == "busy"
    for expected in "ok", "busy":
        app.lock_async("c", wait_ms=0)
        assert app.event(LOCK).result == expected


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


def test_readers_overlap_and_a_writer_can_downgrade(app, rival, sidecar):
    writer = app.lock("a")
    rival.lock_async("a", shared=True)
    sidecar.wait_for_waiters(1)
    ok(app.call("downgrade", writer))
    ok(rival.event(LOCK))
    assert app.holds(writer)
    assert rival.try_lock("a").result == "busy"
    assert app.try_lock("a").result == "invalid"


def test_permits_admit_so_many(app):
    leases = [app.lock("pool", permits=2, owner="") for _ in range(2)]
    assert app.try_lock("pool", permits=2).result == "busy"
    assert app.try_lock("pool", permits=3).result == "invalid"
    assert app.call("downgrade", leases[0]).result == "invalid"
    app.unlock(leases[0])
    ok(app.try_lock("pool", permits=2))


def test_several_names_are_taken_all_or_none(app, rival):
    blocker = rival.lock("b")
    assert app.try_lock("c", more_names=["a", "b"]).busy.name == "b"
    assert rival.unlock(rival.lock("a")) == "ok"
    rival.unlock(blocker)
    app.lock("c", more_names=["a", "b"])
    assert [rival.try_lock(name).result for name in "abc"] == ["busy"] * 3


def test_min_hold_and_crash_delay_keep_a_lock_closed(app, rival, sidecar):
    assert app.unlock(app.lock("once", min_hold_ms=60_000)) == "ok"
    assert app.unlock(app.lock("released", crash_delay_ms=60_000)) == "ok"
    app.lock("crashed", crash_delay_ms=60_000)
    app.lock("plain")
    app.process.kill()
    rival.lock("plain")
    results = [rival.try_lock(name).result for name in ("once", "released", "crashed")]
    assert results == ["busy", "ok", "busy"]
    wait_until(lambda: rival.call("inspect", name="crashed").holders[0].gone)


def test_max_hold_ends_a_lease(app, rival):
    lease = app.lock("a", max_hold_ms=1000)
    assert app.describe(lease).valid_for_ms < 1000
    assert rival.lock("a").token > lease.token
    assert not app.holds(lease)
    assert app.event(LOSS).loss == pb.LOSS_REASON_MAX_HOLD
    assert app.unlock(lease) == "lost"
    assert app.try_lock("a").result == "busy"


def test_a_revoked_holder_is_told_and_has_time_to_stop(app, rival):
    lease = app.lock("a")
    assert rival.call("revoke", name="a", if_token=lease.token + 1).revoked == 0
    assert rival.call("revoke", name="a", if_token=lease.token).revoked == 1
    event = app.event(LOSS)
    assert (event.id, event.token, event.loss) == (lease.id, lease.token, pb.LOSS_REASON_REVOKED)
    state = app.describe(lease)
    assert (state.held, state.valid_for_ms, state.loss) == (False, 0, pb.LOSS_REASON_REVOKED)
    assert 0 < state.stop_within_ms <= event.stop_within_ms
    assert app.call("downgrade", lease).result == "lost"
    assert app.unlock(lease) == "lost"
    rival.lock("a")


def test_unlocking_withdraws_an_unread_loss(app, rival):
    lease = app.lock("a")
    rival.call("revoke", name="a")
    wait_until(lambda: not app.holds(lease))
    assert app.call("unlock_async", lease).result == "lost"
    assert not app.has_event()


def test_a_key_that_is_not_a_lock_is_refused(app, redis):
    redis.connect().set("sidelock:data", "precious")
    answer = app.try_lock("data")
    assert answer.result == "invalid"
    assert "not a lock" in answer.error

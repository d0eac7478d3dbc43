"""Killed, frozen, restarted and absent sidecars, and paused applications."""

from pathlib import Path

import pytest

from integration.library.puppet import FOREVER, LOCK, LOSS, Puppet, ok
from support.api import pb
from support.waiting import now, stays_true, wait_until


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_the_holder_hears_first_by_its_own_clock(world, redis, fault):
    sidecar = world.sidecar(redis, ttl="2s")
    app = Puppet(world, sidecar.socket)
    successor = Puppet(world, world.sidecar(redis).socket)
    lease = app.lock("a")
    getattr(sidecar, fault)()
    second = successor.lock("a")
    granted_at = now()
    state = app.describe(lease)
    assert not state.held
    assert state.held_until < state.ends_at <= granted_at
    assert app.event(LOSS).loss == pb.LOSS_REASON_UNCONFIRMED

    sidecar.resume()
    assert app.unlock(lease) == "lost"
    assert successor.unlock(second) == "ok"


def test_the_holder_hears_first_when_redis_goes_silent(world, redis, proxy):
    app = Puppet(world, world.sidecar(proxy, ttl="2s").socket)
    successor = Puppet(world, world.sidecar(redis).socket)
    lease = app.lock("a")
    proxy.black_hole()
    assert app.try_lock("b").result == "unavailable"
    successor.lock("a")
    granted_at = now()
    assert app.describe(lease).ends_at <= granted_at
    assert app.event(LOSS).loss == pb.LOSS_REASON_UNCONFIRMED
    assert app.unlock(lease) == "lost"


def test_a_paused_application_keeps_its_lock(world, redis):
    sidecar = world.sidecar(redis, ttl="2s")
    app = Puppet(world, sidecar.socket)
    lease = app.lock("a")
    app.process.pause()
    app.start("describe", lease)
    stays_true(lambda: sidecar.status().held == 1, 2.1)
    app.process.resume()
    assert app.answer().held
    assert app.unlock(lease) == "ok"


def test_a_paused_application_learns_of_a_loss_on_waking(app, sidecar):
    lease = app.lock("a")
    app.process.pause()
    app.start("describe", lease)
    sidecar.control.revoke("a")
    wait_until(lambda: sidecar.status().leases[0].state == pb.LEASE_STATE_LOST)
    stays_true(lambda: not app.has_answered(), 0.02)
    app.process.resume()
    assert not app.answer().held


@pytest.mark.threads
def test_every_kind_of_lease_is_resumed_with_no_action(world, redis, app, sidecar):
    elsewhere = Puppet(world, world.sidecar(redis).socket)
    blocker = elsewhere.lock("awaited")
    leases = [
        app.lock("outer"),
        app.lock("outer"),
        app.lock("read", shared=True),
        app.lock("pool", permits=3),
        app.lock("x", more_names=["y"], max_hold_ms=20_000),
        app.lock("downgraded"),
    ]
    ok(app.call("downgrade", leases[-1]))
    limit = app.describe(leases[4]).ends_at
    app.lock_async("awaited")
    sidecar.wait_for_waiters(1)

    def summary():
        return sorted((list(each.names), each.mode, each.token) for each in sidecar.status().leases)

    before = summary()
    for _ in range(2):
        sidecar.restart()
        wait_until(lambda: summary() == before and sidecar.status().held == len(leases))
    assert app.describe(leases[4]).ends_at <= limit
    elsewhere.unlock(blocker)
    leases.append(ok(app.event(LOCK)))
    assert [app.unlock(lease) for lease in leases] == ["ok"] * len(leases)
    assert redis.lock_keys() == []


def test_a_re_entered_lock_is_not_downgraded_in_an_outage(world, redis, app, sidecar):
    reader = Puppet(world, world.sidecar(redis).socket)
    leases = [app.lock("a"), app.lock("b", more_names=["a"])]
    other = app.lock("c")
    sidecar.kill()
    assert [app.call("downgrade", lease).result for lease in leases] == ["invalid"] * 2
    assert app.call("downgrade", other).result == "unavailable"
    sidecar.start()
    reader.lock("c", shared=True)
    assert reader.try_lock("a", shared=True).result == "busy"
    assert all(app.holds(lease) for lease in [*leases, other])


def test_a_lease_that_went_during_the_restart_is_lost(app, sidecar, redis):
    lease = app.lock("a")
    sidecar.kill()
    redis.connect().delete("sidelock:a")
    sidecar.start()
    event = app.event(LOSS)
    assert (event.id, event.loss) == (lease.id, pb.LOSS_REASON_GONE)


def test_a_lease_unlocked_in_an_outage_is_not_held_again(app, sidecar):
    unlocked, kept = app.lock("unlocked"), app.lock("kept")
    sidecar.kill()
    answer = app.call("unlock", unlocked)
    assert answer.result == "unavailable"
    assert "the lease is over" in answer.error
    sidecar.start()
    wait_until(lambda: sidecar.status().held)
    assert [each.token for each in sidecar.status().leases] == [kept.token]


def test_a_wait_outlasts_an_absent_sidecar(app, sidecar):
    sidecar.kill()
    assert "nothing listens there; start sidelockd" in app.try_lock("a").error
    app.start("lock", name="a", wait_ms=FOREVER)
    assert not app.has_answered(0.2)
    sidecar.start()
    ok(app.answer())


def test_waiting_wakes_no_thread(app, rival, sidecar):
    def wake_ups():
        return sum(
            int(line.split()[1])
            for task in Path(f"/proc/{app.process.pid}/task").iterdir()
            for line in (task / "status").read_text().splitlines()
            if "ctxt_switches" in line
        )

    def is_still():
        before = wake_ups(), app.process.cpu_seconds
        return not app.has_answered(0.3) and (wake_ups(), app.process.cpu_seconds) == before

    lease = rival.lock("a")
    app.start("lock", name="a", wait_ms=FOREVER)
    sidecar.wait_for_waiters(1)
    wait_until(is_still)
    rival.unlock(lease)
    ok(app.answer())
    wait_until(is_still)

"""A release lands, also across a restart of the sidecar. A grant that nobody had closes nothing.

The TTL is the default, which is longer than any wait here, so expiry frees no lock.
"""

import pytest

from integration.library.puppet import LOCK, UNLOCK, Puppet, ok
from support.api import pb, seconds
from support.scripted_sidecar import ScriptedSidecar
from support.waiting import stays_true, wait_until

LONG_MS = 600_000


def wait_until_free(redis):
    wait_until(lambda: redis.lock_keys() == [], "the locks to be freed")


@pytest.mark.parametrize("fault", ["kill", "pause"])
@pytest.mark.parametrize("way", ["blocking", "event", "quiet"])
def test_an_unlock_is_completed_after_a_restart(app, sidecar, redis, way, fault):
    lease = app.lock("a", crash_delay_ms=LONG_MS)
    getattr(sidecar, fault)()
    if way == "blocking":
        assert app.unlock(lease) == "unavailable"
    else:
        ok(app.call("unlock_async", lease, want_event=way == "event"))
    if way == "event":
        assert app.event(UNLOCK).result == "unavailable"
    assert app.unlock(lease) == "not held"
    sidecar.restart()
    wait_until_free(redis)
    assert not sidecar.status().leases
    assert not app.has_event()


def test_every_kind_of_lease_is_released_after_a_restart(app, sidecar, redis):
    leases = [
        app.lock("outer", more_names=["p"]),
        app.lock("outer", more_names=["q"]),
        app.lock("outer", more_names=["r"]),
        app.lock("read", shared=True),
        app.lock("pool", permits=3),
        app.lock("x", more_names=["y"], max_hold_ms=LONG_MS),
        app.lock("downgraded"),
    ]
    ok(app.call("downgrade", leases[-1]))
    sidecar.kill()
    assert {app.unlock(lease) for lease in leases} == {"unavailable"}
    sidecar.start()
    wait_until_free(redis)


@pytest.mark.parametrize("unlocked", [0, 1], ids=["outer", "inner"])
def test_a_late_release_spares_the_owners_other_lease(world, app, sidecar, redis, unlocked):
    rival = world.sidecar(redis).session()
    leases = [app.lock("a", more_names=["only 0"]), app.lock("a", more_names=["only 1"])]
    sidecar.kill()
    app.unlock(leases.pop(unlocked))
    sidecar.start()
    rival.acquire(f"only {unlocked}")
    rival.busy("a")
    assert app.unlock(leases[0]) == "ok"
    rival.acquire("a")


def test_a_release_that_redis_never_got_is_repeated(world, redis, proxy):
    sidecar = world.sidecar(proxy)
    app = Puppet(world, sidecar.socket)
    lease = app.lock("a")
    proxy.refuse()
    assert app.unlock(lease) == "unavailable"
    sidecar.restart(wait="socket")
    wait_until(lambda: sidecar.status().sessions, "the library to reconnect")
    sidecar.kill()
    proxy.heal()
    sidecar.start()
    wait_until_free(redis)


def test_repeating_a_release_that_redis_ran_spares_the_next_holder(world, redis, proxy):
    sidecar = world.sidecar(proxy)
    app = Puppet(world, sidecar.socket)
    rival = world.sidecar(redis).session()
    lease, witness = app.lock("a"), app.lock("witness")
    rival.busy("witness")
    proxy.hold_replies()
    ok(app.call("unlock_async", lease))
    next_lease = rival.acquire("a")
    sidecar.kill()
    app.unlock(witness)
    proxy.heal()
    sidecar.start()
    rival.acquire("witness")
    assert [holder.token for holder in rival.inspect("a").holders] == [next_lease.token]
    rival.unlock(next_lease)


def test_a_late_release_keeps_the_min_hold_and_drops_the_crash_delay(app, sidecar):
    lease = app.lock("a", min_hold_ms=100_000, crash_delay_ms=LONG_MS)
    wait_until(lambda: seconds(sidecar.inspect("a").holders[0].remaining_ttl) > 100)
    sidecar.kill()
    app.unlock(lease)
    sidecar.start()
    wait_until(lambda: sidecar.inspect("a").holders[0].gone)
    assert 50 < seconds(sidecar.session().busy("a").remaining_ttl) <= 101


class Scripted:
    """An application that has unlocked, and whose sidecar then died without an answer."""

    def __init__(self, world, release_is_sent=True, **grant):
        self.sidecar = ScriptedSidecar(world)
        self.app = Puppet(world, self.sidecar.socket)
        self.app.lock_async("a")
        self.sidecar.open_session()
        self.sidecar.grant(self.sidecar.expect("Acquire"), receipt=b"receipt", **grant)
        self.lease = ok(self.app.event(LOCK))
        if release_is_sent:
            self.app.start("unlock", self.lease)
            assert not self.sidecar.expect("Release").message.never_received
            self.sidecar.connection.close()
        else:
            self.sidecar.connection.close()
            self.sidecar.accept()
            self.app.start("unlock", self.lease)
            self.sidecar.expect("OpenSession")
        assert self.app.answer().result == "unavailable"
        self.sidecar.connection.close()

    def repeats_its_release(self):
        """A repeat would come before a new request."""
        self.app.lock_async("b")
        self.sidecar.open_session()
        first = self.sidecar.expect("Acquire").message
        if first.names == ["b"]:
            return False
        assert (first.resume.token, first.resume.receipt) == (self.lease.token, b"receipt")
        release = self.sidecar.expect("Release")
        assert release.message.lease_id == first.lease_id
        self.sidecar.reply(release, pb.ReleaseResponse(result=pb.RELEASE_RESULT_RELEASED))
        return True


HAND_OVER_TIMES = {
    "passed": {"hand_over_time": {"nanos": 1}},
    "not passed": {"hand_over_time": {"seconds": 600}},
    "unknown": {},
}


@pytest.mark.parametrize("time", HAND_OVER_TIMES)
def test_a_release_that_may_have_been_a_hand_over_is_not_repeated(world, time):
    assert Scripted(world, **HAND_OVER_TIMES[time]).repeats_its_release() == (time == "passed")


@pytest.mark.parametrize("time", HAND_OVER_TIMES)
def test_a_release_that_was_never_sent_is_always_completed(world, time):
    assert Scripted(world, release_is_sent=False, **HAND_OVER_TIMES[time]).repeats_its_release()


def test_a_release_is_forgotten_with_its_lease(world):
    scripted = Scripted(world, held_for=2, **HAND_OVER_TIMES["passed"])
    stays_true(lambda: not scripted.app.has_event(), 2.1)
    assert not scripted.repeats_its_release()


def test_a_lease_that_is_handed_over_was_told_that_it_might_be(sidecar):
    session = sidecar.session()

    def hand_over():
        lease = session.acquire("a")
        first, second = session.start_acquire("a"), session.start_acquire("a")
        session.start_release(lease)
        session.start_release(earlier := first.result())
        session.unlock(later := second.result())
        return later.receipt[:16] == earlier.receipt[:16] and earlier

    assert seconds(wait_until(hand_over, "a hand-over").hand_over_time) > 0
    alone = session.acquire("b")
    assert alone.HasField("hand_over_time")
    assert seconds(alone.hand_over_time) == 0


@pytest.mark.parametrize("unlocks", [True, False], ids=["unlocked", "held"])
def test_a_close_waits_for_the_sidecar(world, redis, sidecar, unlocks):
    """The successor is ready beforehand, so that a loaded machine cannot make it late."""
    successor = world.sidecar(redis)
    path = world.folder / "current.sock"
    path.symlink_to(sidecar.socket)
    app = Puppet(world, path)
    lease = app.lock("a")
    sidecar.kill()
    if unlocks:
        app.unlock(lease)
    app.process.popen.stdin.close()
    stays_true(lambda: app.process.running, 0.2)
    path.unlink()
    path.symlink_to(successor.socket)
    assert app.process.wait() == 0
    wait_until_free(redis)


def test_a_close_does_not_wait_for_ever(app, sidecar):
    lease = app.lock("a")
    sidecar.kill()
    app.unlock(lease)
    app.process.popen.stdin.close()
    assert app.process.wait() == 0


def test_a_grant_whose_event_is_never_read_closes_nothing(app, sidecar, redis):
    app.lock_async("a", min_hold_ms=LONG_MS, crash_delay_ms=LONG_MS)
    wait_until(lambda: sidecar.status().held)
    app.lock("later")
    app.process.popen.stdin.close()
    assert app.process.wait() == 0
    wait_until_free(redis)


def test_a_wait_that_is_given_up_says_that_it_received_nothing(world):
    sidecar = ScriptedSidecar(world)
    app = Puppet(world, sidecar.socket)
    request = app.lock_async("a", min_hold_ms=LONG_MS)
    sidecar.open_session()
    sidecar.expect("Acquire")
    assert app.call("cancel", request=request)
    assert sidecar.expect("Release").message.never_received

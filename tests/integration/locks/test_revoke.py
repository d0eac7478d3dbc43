"""Taking a lock away without ever making two holders."""

import pytest

from support.api import Code, pb
from support.client import refused
from support.waiting import stays_true, still_waiting, wait_until


def test_the_holder_is_told_at_once_and_the_lock_is_free_when_it_has_stopped(fleet):
    holder, rival, operator = fleet.sessions(3)
    lease = holder.acquire("stock")
    waiter = fleet.queue(rival, "stock")

    assert operator.revoke("stock") == 1

    assert holder.wait_for_loss(lease, timeout=5)[0].reason == pb.LOSS_REASON_REVOKED
    assert operator.inspect("stock").holders[0].revoked
    still_waiting(waiter)
    assert holder.release(lease).result == pb.RELEASE_RESULT_LOST
    rival.unlock(waiter.result(timeout=5))
    operator.pod.wait_for_log("(?i)revoke.*stock|stock.*revoke")


@pytest.mark.timed
def test_a_holder_that_does_not_stop_loses_the_lock_within_a_ttl(fleet):
    holder, operator = fleet.session(ttl="2s"), fleet.session()
    lease = holder.acquire("stock")

    operator.revoke("stock")

    waiter = operator.start_acquire("stock")
    waiter.result(timeout=2 + 3)
    assert waiter.call.ended_at > holder.wait_for_loss(lease)[0].ends_at_boottime_nanos / 1e9


def test_a_holder_that_cannot_hear_keeps_the_lock_until_its_lease_ends(
    world, redis, proxy, sidecar
):
    holder, operator = world.sidecar(proxy).session(), sidecar.session()
    holder.acquire("stock")
    operator.busy("stock")
    proxy.black_hole()

    assert operator.revoke("stock") == 1

    operator.busy("stock", wait=0.2)
    assert redis.client.ttl("sidelock:stock") > 15


def test_a_revoked_lock_is_not_handed_on_within_the_pod(sidecar):
    session = sidecar.session()
    lease = session.acquire("stock")
    waiter = session.start_acquire("stock")
    session.revoke("stock")
    session.wait_for_loss(lease)
    still_waiting(waiter)

    session.release(lease)

    fresh = waiter.result()
    assert not session.inspect("stock").holders[0].revoked
    session.unlock(fresh)


def test_revoking_a_free_name_does_nothing(fleet):
    session = fleet.session()

    assert session.revoke("stock") == 0

    assert fleet.keys() == []
    session.unlock(session.acquire("stock", wait=0))


def test_if_token_spares_every_other_holder(fleet):
    holder, operator = fleet.sessions(2)
    kept, doomed = (holder.acquire("catalog", mode=pb.MODE_SHARED) for _ in range(2))

    assert operator.revoke("catalog", if_token=kept.token - 1) == 0
    assert operator.revoke("catalog", if_token=doomed.token) == 1

    holder.wait_for_loss(doomed, timeout=5)
    stays_true(lambda: holder.holds(kept), 0.1)
    holder.unlock(kept)


def test_if_token_of_an_earlier_holder_spares_the_next_in_its_pod(sidecar):
    session = sidecar.session()
    later, earlier_token = session.acquire_by_hand_over("stock")
    wait_until(lambda: session.inspect("stock").holders[0].token == later.token)

    assert session.revoke("stock", if_token=earlier_token) == 0
    assert session.revoke("stock", if_token=later.token) == 1


def test_every_reader_is_revoked(fleet):
    sessions = fleet.sessions(2)
    leases = [session.acquire("catalog", mode=pb.MODE_SHARED) for session in sessions]

    assert sessions[0].revoke("catalog") == 2

    for session, lease in zip(sessions, leases, strict=True):
        session.wait_for_loss(lease, timeout=5)


@pytest.mark.parametrize("option", ["min_hold", "crash_delay"])
def test_revoke_opens_a_lock_whose_holder_is_gone(fleet, option):
    holder, operator = fleet.sessions(2)
    holder.acquire("report", **{option: 600})
    holder.close()
    wait_until(lambda: operator.inspect("report").holders[0].gone)
    waiter = fleet.queue(operator, "report")

    assert operator.revoke("report") == 1

    waiter.result(timeout=5)


def test_revoke_clears_the_min_hold_of_a_live_holder(fleet):
    holder, operator = fleet.sessions(2)
    lease = holder.acquire("report", min_hold=600, crash_delay=600)

    operator.revoke("report")
    holder.wait_for_loss(lease)
    operator.busy("report")
    holder.close()

    operator.acquire("report", wait=5)


def test_a_redisson_lock_is_shown_and_not_revoked(world, redis):
    owner = "8743c9c0-0795-4907-87fd-6c719a6b4586:1"
    redis.client.hset("stock", owner, 2)
    redis.client.expire("stock", 600)
    session = world.sidecar(redis, redisson=True).session()

    lock = session.inspect("stock")
    assert lock.foreign and (lock.holders[0].identity, lock.holders[0].hold_count) == (owner, 2)
    assert session.busy("stock", wait=0.1).holder == owner
    with refused(Code.INVALID_ARGUMENT):
        session.revoke("stock")

    assert redis.client.hgetall("stock") == {owner: "2"}


def test_the_waits_of_the_revoked_owner_are_cancelled_and_no_others(fleet):
    victim, other = fleet.sessions(2)
    neighbour = victim.pod.session()
    lease = victim.acquire("a", owner="worker")
    held = other.acquire("b", "d")
    cancelled = [victim.start_acquire(*names, owner="worker") for names in ("b", "ab", "cd")]
    spared = [
        victim.start_acquire("b"),
        victim.start_acquire("b", owner="worker2"),
        neighbour.start_acquire("b", owner="worker"),
    ]
    victim.pod.wait_for_waiters(6)

    other.revoke("a")

    for wait in cancelled:
        with refused(Code.CANCELLED, "owner.*revoked"):
            wait.result(timeout=5)
    assert victim.wait_for_loss(lease)[0].reason == pb.LOSS_REASON_REVOKED
    other.acquire("c", wait=5)
    still_waiting(*spared)
    again = victim.start_acquire("d", owner="worker")
    other.unlock(held)
    again.result(timeout=5)


def test_a_wait_goes_on_if_the_revoked_lease_has_no_owner_or_is_not_granted_yet(sidecar):
    session = sidecar.session()
    session.acquire("z")
    lease = session.acquire("a")
    waits = [session.start_acquire("z"), session.start_acquire("b", "z", owner="worker")]
    taken = wait_until(lambda: session.inspect("b").holders)[0].token

    assert session.revoke("a") == session.revoke("b") == 1

    session.wait_for_loss(lease)
    wait_until(lambda: any(holder.token > taken for holder in session.inspect("b").holders))
    still_waiting(*waits)


def test_a_revoke_that_a_resume_finds_cancels_the_owners_wait(world, redis, sidecar):
    old, other = world.sidecar(redis).session(), sidecar.session()
    lease = old.acquire("a", owner="worker")
    other.acquire("b")
    old.pod.kill()
    other.revoke("a")
    new = old.pod.start().session()
    wait = new.start_acquire("b", owner="worker")

    new.start_resume(old, lease, "a", owner="worker")

    with refused(Code.CANCELLED, "revoked"):
        wait.result(timeout=5)

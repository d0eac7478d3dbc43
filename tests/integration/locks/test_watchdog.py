"""A lock lasts while its holder lives, and no longer."""

import pytest

from support.api import Code, pb, seconds
from support.client import refused
from support.waiting import now, stays_true, still_waiting

pytestmark = pytest.mark.timed


def test_locks_of_each_mode_outlast_their_ttl_and_a_late_grant_is_fresh(fleet):
    holder, rival = fleet.sessions(2, ttl="2s")
    leases = [
        holder.acquire("stock"),
        holder.acquire("catalog", mode=pb.MODE_SHARED),
        holder.acquire("left", "right"),
    ]
    if fleet.topology != "redlock":
        leases.append(holder.acquire("pool", permits=1))
    waiters = [rival.start_acquire(name) for name in ("stock", "catalog", "right")]

    stays_true(lambda: all(map(holder.holds, leases)), 2.6)

    assert not any(waiter.done for waiter in waiters)
    assert all(lease.renewals >= 3 for lease in holder.status().leases)
    released = now()
    for lease in leases:
        holder.unlock(lease)
    for waiter in waiters:
        assert waiter.result().validity.held_until_boottime_nanos / 1e9 > released + 0.5


def test_a_dead_pods_lock_is_free_after_its_lease_and_within_a_ttl(fleet):
    holder, rival = fleet.session(ttl="2s"), fleet.session()
    lease = holder.acquire("stock")
    waiter = fleet.queue(rival, "stock")

    holder.pod.kill()

    waiter.result(timeout=2 + 3)
    assert waiter.call.ended_at > holder.stopped_by(lease)


def test_a_frozen_pod_tells_its_holder_on_waking_and_spares_the_next(fleet):
    holder, rival = fleet.session(ttl="2s"), fleet.session()
    stale = holder.acquire("stock")
    holder.pod.pause()

    fresh = rival.acquire("stock")
    assert now() > holder.stopped_by(stale)
    holder.pod.resume()

    holder.wait_for_loss(stale)
    assert not holder.holds(stale)
    assert holder.release(stale).result == pb.RELEASE_RESULT_LOST
    assert holder.busy("stock").holder == "pod-2"
    rival.unlock(fresh)


def test_a_holder_whose_key_is_deleted_is_told_and_does_not_take_it_back(fleet):
    holder = fleet.session(ttl="2s")
    lease = holder.acquire("stock")
    fleet.wait_until_stored("stock")

    fleet.on_key("DEL", "stock")

    loss, _ = holder.wait_for_loss(lease)
    assert loss.reason == pb.LOSS_REASON_GONE and loss.message
    assert [shown.state for shown in holder.status().leases] == [pb.LEASE_STATE_LOST]
    assert fleet.keys() == []


def test_a_renewal_leaves_a_key_that_replaced_the_lock_alone(fleet):
    holder = fleet.session(ttl="2s")
    lease, bystander = holder.acquire("stock"), holder.acquire("other")
    fleet.wait_until_stored("stock")

    fleet.on_key("SET", "stock", "precious")

    assert holder.wait_for_loss(lease)[0].reason == pb.LOSS_REASON_GONE
    assert holder.release(lease).result == pb.RELEASE_RESULT_LOST
    assert set(fleet.on_key("GET", "stock")) == {"precious"}
    assert set(fleet.on_key("PTTL", "stock")) == {-1}
    holder.unlock(bystander)


def test_max_hold_frees_the_lock_of_a_holder_that_never_releases(fleet):
    holder, rival = fleet.sessions(2)
    asked = now()
    lease = holder.acquire("stock", max_hold=1.2)
    granted = now()
    waiter = rival.start_acquire("stock")

    loss, _ = holder.wait_for_loss(lease)
    waiter.result(timeout=5)

    ends = lease.limit.held_until_boottime_nanos / 1e9 + seconds(lease.limit.grace)
    assert loss.reason == pb.LOSS_REASON_MAX_HOLD
    assert seconds(lease.limit.grace) == pytest.approx(1.2 / 8)
    assert asked + 1.1 < ends <= granted + 1.2
    assert waiter.call.ended_at > ends
    assert holder.release(lease).result == pb.RELEASE_RESULT_LOST
    rival.unlock(waiter)


def test_max_hold_binds_when_the_whole_pod_is_frozen(fleet):
    holder, rival = fleet.sessions(2)
    lease = holder.acquire("stock", max_hold=0.8)
    holder.pod.pause()

    rival.acquire("stock", wait=5)

    assert now() > holder.stopped_by(lease)


def test_max_hold_counts_from_the_grant_and_spans_renewals(world, redis):
    session = world.sidecar(redis, ttl="2s").session()
    first = session.acquire("stock")
    waiter = session.start_acquire("stock", max_hold=2.6)
    still_waiting(waiter, seconds=0.5)
    released = now()
    session.unlock(first)

    loss, told = session.wait_for_loss(waiter.result())

    assert loss.reason == pb.LOSS_REASON_MAX_HOLD
    assert told > released + 2.6 - 2 / 6 - 0.05


def test_a_local_waiter_also_waits_for_the_grace_of_a_lost_lease(sidecar):
    session = sidecar.session()
    lease = session.acquire("stock", max_hold=1.2)

    session.acquire("stock")

    assert now() > session.stopped_by(lease)


@pytest.mark.parametrize("transport", ["ttrpc", "grpc"])
def test_a_hold_stream_has_heartbeats_then_a_loss_and_ends_aborted(world, redis, transport):
    stream = world.sidecar(redis, ttl="2s").client(transport).hold("stock", max_hold=2.2)
    lease = stream.event("held").lease

    later = stream.event("heartbeat").validity.held_until_boottime_nanos

    assert later >= lease.validity.held_until_boottime_nanos
    assert stream.event("lost").reason == pb.LOSS_REASON_MAX_HOLD
    with refused(Code.ABORTED):
        stream.result()

"""A restarted Redis grants nothing until the leases that it may have forgotten are back or over."""

import pytest

from support.api import Code, pb, seconds
from support.client import refused
from support.transport import RpcError
from support.waiting import now, stays_true, still_waiting, wait_until

PERIOD = 4
SAFE = {"ttl": f"{PERIOD}s", "settle": f"{PERIOD}s"}
SHARED = {"mode": pb.MODE_SHARED}


def test_by_default_a_new_server_settles_and_callers_learn_why(world, redis):
    session = world.sidecar(redis, settle=None, wait="socket").session()

    status = session.pod.wait_for_state(pb.REDIS_STATE_SETTLING)

    assert 15 < seconds(status.settling_for) <= 32
    with refused(Code.UNAVAILABLE, r"settling.*\d ?s.*first use") as caught:
        session.acquire("stock", wait=0)
    assert "--settle 0" not in f"{caught.value} {status.message} {session.pod.log}"
    assert redis.lock_keys() == []


@pytest.mark.parametrize("data", ["empty", "old-snapshot", "whole"])
def test_holders_keep_their_locks_through_a_restart(world, redis, data):
    holder, rival = (world.sidecar(redis, **SAFE).session() for _ in range(2))
    earlier = rival.acquire("stock")
    snapshots = {"empty": None, "old-snapshot": redis.snapshot()}
    rival.unlock(earlier)
    leases = [
        holder.acquire("stock", owner="worker"),
        holder.acquire("stock", owner="worker"),
        holder.acquire("catalog", **SHARED),
        holder.acquire("pool", permits=1),
        holder.acquire("left", "right"),
    ]
    reader = rival.acquire("catalog", **SHARED)
    waiters = [rival.start_acquire(name) for name in ("stock", "catalog", "pool", "right")]
    snapshots["whole"] = redis.snapshot()

    redis.restart(snapshots[data])

    stays_true(lambda: all(map(holder.holds, leases)) and rival.holds(reader), PERIOD + 0.3)
    rival.unlock(rival.acquire("unrelated"))
    still_waiting(*waiters)
    (shown,) = rival.inspect("stock").holders
    assert (shown.identity, shown.token, shown.hold_count) == ("pod-1", leases[0].token, 2)
    rival.unlock(reader)
    for lease in leases:
        holder.unlock(lease)
    assert min(waiter.result().token for waiter in waiters) > max(each.token for each in leases)


@pytest.mark.parametrize("data", ["empty", "old-snapshot"])
def test_a_forgotten_holder_that_is_cut_off_ends_before_anyone_is_granted(
    world, redis, proxy, data
):
    holder, rival = (world.sidecar(via, **SAFE).session() for via in (proxy, redis))
    rival.unlock(rival.acquire("stock"))
    snapshot = redis.snapshot() if data == "old-snapshot" else None
    lease = holder.acquire("stock")
    proxy.black_hole()

    redis.restart(snapshot)

    newcomer = world.sidecar(redis, wait="socket", **SAFE).session()
    waiters = [session.start_acquire("stock") for session in (rival, newcomer)]
    first = wait_until(lambda: [waiter for waiter in waiters if waiter.done])[0]
    assert first.result().token > lease.token
    assert first.call.ended_at > holder.stopped_by(lease)


def test_a_stale_holder_in_a_snapshot_yields_to_the_later_one(world, redis, proxy):
    stale, fresh = (world.sidecar(via, **SAFE).session() for via in (proxy, redis))
    earlier = stale.acquire("stock")
    snapshot = redis.snapshot()
    stale.unlock(earlier)
    lease = fresh.acquire("stock")
    proxy.refuse()

    redis.restart(snapshot)

    wait_until(
        lambda: [holder.token for holder in fresh.inspect("stock").holders] == [lease.token],
        ignoring=RpcError,
    )
    assert fresh.holds(lease)


def test_a_second_restart_starts_the_wait_again(world, redis):
    session = world.sidecar(redis, ttl="2s", settle="2s", wait="socket").session()
    waiter = session.start_acquire("stock")
    session.pod.wait_for_state(pb.REDIS_STATE_SETTLING)
    snapshot = redis.snapshot()
    redis.kill()
    still_waiting(waiter, seconds=1.5)
    restarted = now()

    redis.restart(snapshot)

    waiter.result()
    assert waiter.call.ended_at > restarted + 2


def test_a_reconnect_or_a_new_sidecar_is_no_reason_to_settle(world, proxy):
    session = world.sidecar(proxy, **SAFE).session()

    proxy.cut()

    for each in (session, world.sidecar(proxy, wait="socket", **SAFE).session()):
        each.unlock(each.acquire("stock", wait=PERIOD - 1.5))


def test_a_settled_server_takes_no_write_back(world, redis):
    session = world.sidecar(redis, ttl="2s", settle="2s").session()
    lease = session.acquire("stock")

    redis.client.delete("sidelock:stock")

    assert session.wait_for_loss(lease)[0].reason == pb.LOSS_REASON_GONE
    assert redis.lock_keys() == []


def test_a_lock_released_while_redis_settles_is_not_written_back(world, redis):
    session = world.sidecar(redis, **SAFE).session()
    lease = session.acquire("stock")
    world.sidecar(redis, **SAFE).kill()  # It answers no roll call, so the settling lasts.
    redis.kill()
    release = session.start_release(lease)

    redis.restart()

    session.pod.wait_for_state(pb.REDIS_STATE_SETTLING)
    release.wait()
    wait_until(lambda: redis.lock_keys() == [], timeout=2)
    stays_true(lambda: redis.lock_keys() == [], PERIOD / 3 + 0.2)


def test_min_hold_is_written_back_with_its_lease(world, redis):
    session = world.sidecar(redis, **SAFE).session()
    session.acquire("report", min_hold=600)

    redis.restart()

    wait_until(lambda: redis.client.ttl("sidelock:report") > 570)

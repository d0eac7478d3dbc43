"""A pod that is more lenient than the rest, or flaky, or dead, does not decide for the fleet."""

import pytest

from integration.topologies.scenes import pods, works
from integration.trust.contests import lasting, start_pod
from integration.trust.servers import let_pass, topology_of
from support.providers import PROVIDERS
from support.waiting import PATIENCE, now, stays_true, still_waiting, wait_until

TTL = 5


def is_granted_after(holder, lease, rival):
    waiter = rival.session().start_acquire("stock")
    granted = waiter.result(TTL + PATIENCE)
    return waiter.call.ended_at >= holder.stopped_by(lease) and granted.token > lease.token


@pytest.mark.parametrize("first_pod", ["stays", "leaves"])
def test_a_pod_with_a_short_wait_opens_a_restarted_redis_for_nobody_else(
    world, redis, proxy, first_pod
):
    (holder,) = pods(world, proxy, 1, **lasting(TTL))
    lease = holder.acquire("stock")
    proxy.refuse()
    redis.restart()

    hasty = world.sidecar(redis, ttl="1s", settle="0")
    let_pass(1.5)
    if first_pod == "leaves":
        hasty.stop()

    assert is_granted_after(holder, lease, start_pod(world, redis, **lasting(TTL)))


def test_a_pod_that_never_waits_is_no_witness_of_a_server_without_an_identity(world, redis):
    mimic = world.mimic(redis, PROVIDERS["kvrocks"])
    wire = world.proxy(mimic)
    world.sidecar(mimic, **lasting(TTL)).stop()
    with_no_pods = redis.snapshot()
    (holder,) = pods(world, wire, 1, **lasting(TTL))
    lease = holder.acquire("stock")
    wire.refuse()
    redis.restart(with_no_pods)

    world.sidecar(mimic, ttl=f"{TTL}s", settle="0")

    assert is_granted_after(holder, lease, start_pod(world, mimic, **lasting(TTL)))


def test_a_dead_pod_and_a_flaky_one_do_not_keep_redis_closed(world, redis):
    mimic = world.mimic(redis, PROVIDERS["dragonfly"])
    wire = world.proxy(mimic)
    start_pod(world, wire, **lasting(3))
    healthy, dead = pods(world, mimic, **lasting(3))
    dead.pod.kill()

    # Without a run_id, each broken connection may have been a restart.
    wire.cut()
    wait_until(lambda: "settling" in healthy.status().redis.message, "the first pause")
    waiter, began = healthy.start_acquire("stock"), now()
    while not waiter.done:
        assert now() < began + PATIENCE, healthy.status().redis.message
        let_pass(2)
        wire.cut()

    assert waiter.result().token > 0


def test_a_dead_pod_does_not_cost_a_restarted_sidecar_its_lease_under_redlock(world):
    before, dead = pods(world, topology_of(world, "redlock"), **lasting(TTL))
    lease = before.acquire("stock")
    assert works(dead, "another")
    dead.pod.kill()

    after = before.pod.restart(wait="socket").session()

    resumed = after.start_resume(before, lease, "stock").result()
    stays_true(lambda: after.holds(resumed), TTL)


def test_a_pod_that_leaves_during_a_roll_call_does_not_make_each_check_in_a_sweep(world, redis):
    holder, dead, leaving = pods(world, redis, 3, **lasting(TTL))
    holder.acquire("stock")
    dead.pod.kill()
    redis.client.flushall()
    for session in (holder, leaving):
        wait_until(lambda s=session: dead.pod.identity in s.status().redis.message, "the roll call")

    leaving.pod.stop()

    # The next sweep of the roster would stay due if it counted a pod that may not lapse yet.
    seconds, _ = redis.client.time()
    assert int(redis.client.hget("sidelock:__sidelock__", "sweep")) > (seconds - TTL) * 1000


def test_a_lease_gets_a_longer_ttl_only_when_the_fleet_knows_of_it(world, redis):
    """After a failover the others would wait only for the TTL that they know."""
    witness, old = pods(world, redis, 2, ttl="8s", settle="11s")
    witness.unlock(witness.acquire("other"))
    lease = old.acquire("stock")
    witness.pod.pause()
    old.pod.kill()
    old.pod.command[:] = ["11s" if word == "8s" else word for word in old.pod.command]

    resuming = old.pod.start(wait="socket").session().start_resume(old, lease, "stock")

    wait_until(lambda: redis.client.pttl("sidelock:stock") > 8000, "its first renewal")
    still_waiting(resuming)
    witness.pod.resume()
    assert resuming.result().token == lease.token

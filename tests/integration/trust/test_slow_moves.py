"""A Cluster's slots move slowly, or many in a row."""

import itertools

from integration.topologies.scenes import pods, works
from integration.trust.contests import TTL, lasting
from integration.trust.servers import let_pass
from support.topologies import Cluster
from support.waiting import now, stays_true


def test_leases_outlast_a_stalled_move_of_the_slot_that_has_their_record(world):
    cluster = Cluster(world)
    holder, rival = pods(world, cluster, prefix="{locks}:", **lasting(TTL))
    lease = holder.acquire("stock")
    source = cluster.primary_of("{locks}")
    move = cluster.migration("{locks}", next(p for p in cluster.primaries if p is not source))

    move.move(*move.keys_left())

    stays_true(lambda: holder.holds(lease), TTL * 1.25)
    move.finish()
    assert works(rival, "another")
    assert rival.busy("stock").holder == holder.pod.identity and holder.holds(lease)


def test_a_lease_outlasts_a_flush_of_the_server_that_its_slot_is_moving_to(world):
    cluster = Cluster(world, shards=2)
    holder, rival = pods(world, cluster, **lasting(2 * TTL))
    lease = holder.acquire("stock", owner="job")
    source = cluster.primary_of("sidelock:stock")
    target = next(each for each in cluster.primaries if each is not source)
    move = cluster.migration("sidelock:stock", target)
    move.move(*move.keys_left())
    target.client.flushall()

    holder.acquire("stock", owner="job")  # a new hold count is written at once

    stays_true(lambda: holder.holds(lease), 0.5)
    move.finish()
    assert works(rival, "{sidelock:stock}another")
    assert rival.busy("stock", wait=1).holder == holder.pod.identity and holder.holds(lease)


def test_a_reshard_recovers_from_a_roll_call_that_a_dead_pod_made_slow(world):
    cluster = Cluster(world)
    session, dead = pods(world, cluster, **lasting(TTL))
    source, target, _ = cluster.primaries
    names = (f"name-{number}" for number in itertools.count())
    movable = (name for name in names if cluster.primary_of(f"sidelock:{name}") is source)
    dead.pod.kill()
    began = now()

    # Slots keep arriving, so one is always waiting for its roll call.
    waiters = []
    while not any(each.done and each.call.ended_at < at + TTL / 2 for at, each in waiters):
        assert now() < began + 6 * TTL, "each slot still waits for the whole of --settle"
        name = next(movable)
        cluster.migration(f"sidelock:{name}", target).finish()
        waiters.append((now(), session.start_acquire(name)))
        let_pass(0.1)

    for _, waiter in waiters:
        waiter.result()

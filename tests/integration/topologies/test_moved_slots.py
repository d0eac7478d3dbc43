"""A slot may come from a primary that had forgotten its locks, so it waits for a roll call."""

import pytest

from integration.topologies.scenes import (
    LEASE,
    SETTLE,
    is_refused,
    name_on,
    pods,
    pods_and_a_frozen_one,
    works,
)
from support.api import Code
from support.client import refused
from support.topologies import Cluster
from support.waiting import now, wait_until


def forget_a_held_lock(world, cluster, name):
    """Returns a pod that holds nothing, and when the frozen holder's lease ends."""
    holder, rival = pods(world, cluster, **LEASE)
    lease = holder.acquire(name)
    holder.pod.pause()
    cluster.primary_of(f"sidelock:{name}").restart()
    cluster.wait_until_up()
    return rival, holder.stopped_by(lease)


def move_all_slots(cluster, source, target):
    slots = cluster.slots_of(source)
    source.client.flushall()
    for server in dict.fromkeys([target, *cluster.primaries]):
        batch = server.client.pipeline(transaction=False)
        for slot in slots:
            if server is target:
                batch.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
            batch.execute_command("CLUSTER", "SETSLOT", slot, "NODE", target.id)
        batch.execute(raise_on_error=False)
    wait_until(lambda: not cluster.slots_of(source), "the source to have no slots")


def is_granted_after(session, name, moment):
    waiting = session.start_acquire(name)
    waiting.result(40)
    return waiting.call.times[0] >= moment


@pytest.mark.parametrize("rival_is", ["running", "new"])
def test_a_slot_from_a_restarted_primary_waits_for_its_forgotten_holder(world, rival_is):
    cluster = Cluster(world)
    source, target, third = cluster.primaries
    name, other = name_on(cluster, source), name_on(cluster, third)
    rival, lease_end = forget_a_held_lock(world, cluster, name)
    cluster.migration(f"sidelock:{name}", target).finish()
    if rival_is == "new":
        rival = world.sidecar(cluster, wait="socket", **LEASE).session()
    else:
        # MOVED for this one makes the sidecar ask for all routes.
        cluster.migration(f"sidelock:{other}", target).finish()
        rival.start_acquire(other)
    assert is_granted_after(rival, name, lease_end)


@pytest.mark.parametrize("rival_is", ["running", "new"])
@pytest.mark.parametrize("leaving", [0, 2], ids=["lowest", "highest"])
def test_the_slots_of_a_shard_that_has_left_settle(world, rival_is, leaving):
    cluster = Cluster(world)
    source, target = cluster.primaries[leaving], cluster.primaries[1]
    name = name_on(cluster, source)
    rival, lease_end = forget_a_held_lock(world, cluster, name)
    if rival_is == "new":
        rival.pod.stop()
    move_all_slots(cluster, source, target)
    source.kill()
    if rival_is == "new":
        rival = world.sidecar(target, wait="socket", **LEASE).session()
    assert is_granted_after(rival, name, lease_end)


def test_a_sidecar_that_saw_a_shard_leave_tells_those_that_start_later(world):
    cluster = Cluster(world)
    source, target, _ = cluster.primaries
    name = name_on(cluster, source)
    witness, lease_end = forget_a_held_lock(world, cluster, name)
    move_all_slots(cluster, source, target)
    source.kill()
    witness.pod.wait_for_log(f"{source.address} no longer serves")
    is_refused(witness, name)  # it checks in with the primary that has the slots now
    witness.pod.stop()
    rival = world.sidecar(target, wait="socket", **LEASE).session()
    assert is_granted_after(rival, name, lease_end)


def test_a_move_that_is_learnt_from_a_redirection_waits_too(world):
    """A frozen primary breaks no link, so nothing else makes the sidecar ask for the routes."""
    cluster = Cluster(world)
    target, source, third = cluster.primaries
    moved = name_on(cluster, source)
    (session,) = pods_and_a_frozen_one(world, cluster, 1)
    cluster.migration(f"sidelock:{moved}", target).finish()
    third.pause()
    with refused(Code.UNAVAILABLE, "settling.*waits for pod-2"):
        session.acquire(moved, wait=0)


def test_a_lock_that_its_only_slot_lost_on_another_primary_is_written_back(world):
    cluster = Cluster(world)
    key = "{locks}:stock"
    home = cluster.primary_of(key)
    away = next(primary for primary in cluster.primaries if primary is not home)
    (session,) = pods(world, cluster, 1, prefix="{locks}:", **LEASE)
    session.acquire("stock")
    session.pod.pause()
    cluster.migration(key, away).finish()
    assert away.client.delete(key)
    cluster.migration(key, home).finish()

    session.pod.resume()

    wait_until(lambda: home.client.exists(key), "the write-back")


def test_a_record_that_came_from_another_primary_opens_no_slot(world):
    cluster = Cluster(world)
    calm, _, third = cluster.primaries
    name = name_on(cluster, calm)
    (first,) = pods(world, cluster, 1, **LEASE)
    assert works(first, name)
    first.pod.stop()
    (record,) = calm.client.keys("*__sidelock__*record")
    (foreign,) = third.client.keys("*__sidelock__*record")
    own_slots = calm.client.hget(record, "scope")
    calm.client.delete(record)
    calm.client.hset(record, mapping=third.client.hgetall(foreign) | {"scope": own_slots})
    third.kill()
    newcomer = world.sidecar(calm, wait="socket", **LEASE).session()
    with refused(Code.UNAVAILABLE, "settling"):
        newcomer.acquire(name, wait=0)


@pytest.mark.parametrize("fault", ["kill", "pause", "restart"])
def test_a_new_sidecar_is_not_held_up_by_another_shard(world, fault):
    cluster = Cluster(world)
    calm, _, struck = cluster.primaries
    name = name_on(cluster, calm)
    (first,) = pods(world, cluster, 1, **LEASE)
    first.unlock(first.acquire(name))
    getattr(struck, fault)()
    newcomer = world.sidecar(calm, wait="socket", **LEASE).session()
    assert newcomer.acquire(name, wait=SETTLE / 2).token


def test_a_moved_slot_alone_waits_for_a_missing_pod(world):
    cluster = Cluster(world)
    target, source, third = cluster.primaries
    moved, stayed = name_on(cluster, source), name_on(cluster, target)
    (session,) = pods_and_a_frozen_one(world, cluster, 1)
    moved_at = now()
    cluster.migration(f"sidelock:{moved}", target).finish()
    third.kill()
    with refused(Code.UNAVAILABLE, "settling.*slots have moved.*waits for pod-2"):
        session.acquire(moved, wait=0)
    assert session.acquire(stayed, wait=0).token
    assert is_granted_after(session, moved, moved_at + SETTLE)


def test_a_sidecar_that_missed_a_move_learns_of_it_from_the_record(world):
    """It would otherwise go on checking in with a shard that is gone."""
    cluster = Cluster(world)
    target, _, source = cluster.primaries
    stayed = name_on(cluster, target)
    (stale,) = pods(world, cluster, 1, **LEASE)
    move_all_slots(cluster, source, target)
    pods(world, target, 1, **LEASE)
    wait_until(
        lambda: works(stale, stayed) and f"{source.address} no longer serves" in stale.pod.log,
        "the stale sidecar to ask for the routes",
    )

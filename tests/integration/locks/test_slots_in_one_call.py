"""On a Cluster, the slots of one primary share a script call, which declares only one's keys."""

import itertools

import pytest
from redis.crc import key_slot

from integration.locks.conftest import OTHER_SERVERS
from support.api import Code, pb
from support.client import refused
from support.topologies import Cluster, ask
from support.waiting import stays_true, wait_until

OTHERS = [
    pytest.param(path, id=label, marks=pytest.mark.all) for label, path in OTHER_SERVERS.items()
]


@pytest.fixture(params=[pytest.param(None, id="default"), *OTHERS])
def cluster(world, request):
    return Cluster(world, request.param, shards=2)


def tags_on_first_primary(cluster, count):
    slots = set(cluster.slots_of(cluster.primaries[0]))
    tags = (f"{{{number}}}" for number in itertools.count())
    return list(itertools.islice((tag for tag in tags if key_slot(tag.encode()) in slots), count))


def together(sidecar, start, things):
    """The sidecar finds all the requests at once, so the first one's slot is the declared one."""
    sidecar.pause()
    calls = [start(each) for each in things]
    sidecar.resume()
    return calls


def results(calls):
    return [call.result() for call in calls]


def test_many_slots_take_few_calls_and_each_tells_its_own_waiters_and_watchers(world, cluster):
    names = tags_on_first_primary(cluster, 60)
    holder, rival = (world.sidecar(cluster).session() for _ in range(2))
    holder.unlock(holder.acquire(names[0]))
    watch = rival.watch(names[2])
    watch.event("lock")
    stays_true(lambda: len(watch.messages) == 1, 0.2)
    before = cluster.primaries[0].script_calls()

    leases = results(together(holder.pod, holder.start_acquire, names))

    assert cluster.primaries[0].script_calls() - before < len(names) / 2
    watch.next(lambda event: event.lock.holder_count == 1, timeout=5)
    waiting = rival.start_acquire(names[1])
    wait_until(lambda: holder.inspect(names[1]).waiting, "the rival to queue")
    results(together(holder.pod, holder.start_release, leases))
    # Unless they are told, they look again only after a third of the TTL.
    assert waiting.result(timeout=5).token > leases[1].token
    watch.next(lambda event: event.lock.holder_count == 0, timeout=5)
    assert cluster.primaries[0].lock_keys() == [f"sidelock:{names[1]}"]


@pytest.mark.parametrize("moved", ["the lock", "all keys", "the slot"])
def test_a_lock_that_has_moved_away_is_not_taken_for_free(world, cluster, moved):
    source, target = cluster.primaries
    first, held, last = tags_on_first_primary(cluster, 3)
    holder, rival = (world.sidecar(cluster).session() for _ in range(2))
    lease = holder.acquire(held)
    rival.unlock(rival.acquire(first))
    migration = cluster.migration(held, target)
    if moved == "the slot":
        migration.finish()
    else:
        migration.move(*(migration.keys_left() if moved == "all keys" else [f"sidelock:{held}"]))

    before, waiting, after = together(rival.pod, rival.start_acquire, [first, held, last])

    results([before, after])
    stays_true(lambda: not waiting.done, 0.3, "the wait")
    assert sorted(source.lock_keys()) == sorted(f"sidelock:{name}" for name in (first, last))
    own = holder.acquire(f"{first}own")
    released = results(together(holder.pod, holder.start_release, [own, lease]))
    assert released[1] == released[0]
    if moved != "the slot":
        migration.finish()
    assert waiting.result().token > lease.token


def test_a_release_in_a_moving_slot_tells_that_its_lock_was_gone(world, cluster):
    source, target = cluster.primaries
    names = tags_on_first_primary(cluster, 2)
    session = world.sidecar(cluster).session()
    leases = [session.acquire(name) for name in names]
    wait_until(lambda: session.inspect(names[1]).holders[0].client, "the first renewal")
    source.client.delete(f"sidelock:{names[1]}")
    cluster.migration(names[1], target)

    kept, gone = results(together(session.pod, session.start_release, leases))

    # After an attempt that had failed, the sidecar could not tell who removed the key.
    assert (kept.result, gone.result) == (pb.RELEASE_RESULT_RELEASED, pb.RELEASE_RESULT_LOST)


def start_beside_a_try(session, start, name):
    """The try follows in the same script call, and fails if the whole call does."""
    calls = [start, lambda: session.start_acquire(name, wait=0)]
    return results(together(session.pod, lambda call: call(), calls))


def test_the_last_reader_of_a_moving_slot_tells_the_watchers_and_fails_nobody(world, cluster):
    moving, free = tags_on_first_primary(cluster, 2)
    session, watcher = (world.sidecar(cluster).session() for _ in range(2))
    lease = session.acquire(moving, mode=pb.MODE_SHARED)
    watch = watcher.watch(moving)
    watch.next(lambda event: event.lock.holder_count == 1)
    wait_until(lambda: session.inspect(moving).holders[0].client, "the first renewal")
    cluster.migration(moving, cluster.primaries[1])

    start_beside_a_try(session, lambda: session.start_release(lease), free)

    watch.next(lambda event: event.lock.holder_count == 0, timeout=5)


def test_the_end_of_a_watch_in_a_moving_slot_fails_nobody(world, cluster):
    source, target = cluster.primaries
    moving, free = tags_on_first_primary(cluster, 2)
    session = world.sidecar(cluster).session()
    session.acquire(moving, mode=pb.MODE_SHARED)
    wait_until(lambda: session.inspect(moving).holders[0].client, "the first renewal")
    [state] = set(cluster.migration(moving, target).keys_left()) - {f"sidelock:{moving}"}
    # As if the counter had expired, and a Watch had come and gone since.
    ask(source, "HSET", state, "watched", "1.1")
    ask(source, "HDEL", state, "counter")

    start_beside_a_try(session, lambda: session.start_acquire(moving, mode=pb.MODE_SHARED), free)


def test_a_try_right_behind_a_release_is_told_that_the_slot_is_moving(world, cluster):
    [name] = tags_on_first_primary(cluster, 1)
    session = world.sidecar(cluster).session()
    lease = session.acquire(name)
    wait_until(lambda: session.inspect(name).holders[0].client, "the first renewal")
    cluster.migration(name, cluster.primaries[1])

    with refused(Code.UNAVAILABLE, "slot is moving"):
        start_beside_a_try(session, lambda: session.start_release(lease), name)


def test_a_further_slots_counter_that_has_gone_back_is_noticed(world, cluster):
    primary = cluster.primaries[0]
    first, second = tags_on_first_primary(cluster, 2)
    session = world.sidecar(cluster).session()
    session.unlock(session.acquire(second))
    [state] = ask(primary, "CLUSTER", "GETKEYSINSLOT", key_slot(second.encode()), 10)
    ask(primary, "HSET", state, "counter", 1)

    results(together(session.pod, session.start_acquire, [first, second]))

    session.pod.wait_for_log("its data is older")

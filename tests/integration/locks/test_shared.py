"""Readers overlap with each other and never with a writer."""

import pytest

from support.api import Code, pb
from support.client import refused
from support.waiting import now, stays_true, still_waiting, wait_until

SHARED = {"mode": pb.MODE_SHARED}


def test_readers_overlap_and_the_writer_follows_the_last(fleet):
    first, second, writer = fleet.sessions(3)
    readers = [(each, each.acquire("catalog", wait=0, **SHARED)) for each in (first, second, first)]
    lock = writer.inspect("catalog")
    assert (lock.mode, lock.holder_count) == (pb.MODE_SHARED, 3)
    first.busy("catalog")
    waiter = fleet.queue(writer, "catalog")

    for session, lease in readers:
        still_waiting(waiter, seconds=0.05)
        session.unlock(lease)

    assert waiter.result(timeout=5).token > max(lease.token for _, lease in readers)
    first.busy("catalog", **SHARED)


def test_all_waiting_readers_enter_together(fleet):
    writer, *others = fleet.sessions(3)
    lease = writer.acquire("catalog")
    waiters = [fleet.queue(other, "catalog", **SHARED) for other in others * 3]
    waiters.append(writer.start_acquire("catalog", **SHARED))

    writer.unlock(lease)

    assert all(waiter.result(timeout=5).token > lease.token for waiter in waiters)


@pytest.mark.parametrize("writer_in_same_pod", [True, False], ids=["same-pod", "other-pod"])
def test_new_readers_queue_behind_a_waiting_writer(fleet, writer_in_same_pod):
    reader, newcomer = fleet.sessions(2)
    writer = reader.pod.session() if writer_in_same_pod else fleet.session()
    lease = reader.acquire("catalog", **SHARED)
    writing = fleet.queue(writer, "catalog")

    # No client has the lock against them, so a job must not be skipped for it.
    for session in (reader, newcomer):
        with refused(Code.UNAVAILABLE, "another caller, which is still waiting"):
            session.acquire("catalog", wait=0, **SHARED)
    reading = fleet.queue(newcomer, "catalog", **SHARED)
    reader.unlock(lease)

    writing.result(timeout=5)
    still_waiting(reading)
    writer.unlock(writing)
    reading.result(timeout=5)


def test_readers_enter_when_the_writer_ahead_gives_up(fleet):
    reader, writer, newcomer = fleet.sessions(3)
    reader.acquire("catalog", **SHARED)
    writing = fleet.queue(writer, "catalog")
    reading = fleet.queue(newcomer, "catalog", **SHARED)

    writer.release(writing)

    reading.result(timeout=5)


@pytest.mark.timed
def test_a_dead_writer_in_the_queue_does_not_block_readers_for_good(fleet):
    reader, writer, newcomer = fleet.sessions(3, ttl="2s")
    lease = reader.acquire("catalog", **SHARED)
    fleet.queue(writer, "catalog")

    writer.pod.kill()

    newcomer.acquire("catalog", wait=10, **SHARED)
    reader.unlock(lease)


@pytest.mark.timed
def test_a_dead_reader_expires_while_another_renews(fleet):
    dead, alive, writer = fleet.session(ttl="1s"), fleet.session(), fleet.session()
    dead.acquire("catalog", **SHARED)
    lease = alive.acquire("catalog", **SHARED)
    waiter = fleet.queue(writer, "catalog")

    dead.pod.kill()
    wait_until(lambda: alive.inspect("catalog").holder_count == 1)
    still_waiting(waiter)
    alive.unlock(lease)

    waiter.result(timeout=5)


@pytest.mark.timed
def test_a_writer_waits_for_a_dead_readers_own_expiry_and_no_longer(fleet):
    dead, alive, writer = fleet.session(ttl="2s"), fleet.session(), fleet.session()
    lease = alive.acquire("catalog", **SHARED)
    orphan = dead.acquire("catalog", **SHARED)
    waiter = fleet.queue(writer, "catalog")

    dead.pod.kill()
    alive.unlock(lease)

    waiter.result(timeout=6)
    assert now() > dead.stopped_by(orphan)


def test_a_reader_with_a_short_lease_does_not_shorten_the_others(fleet):
    long, short = fleet.sessions(2)
    long.acquire("catalog", **SHARED)

    brief = short.acquire("catalog", max_hold=0.3, **SHARED)
    short.wait_for_loss(brief)

    stays_true(lambda: short.busy("catalog"), 0.2)
    assert max(fleet.on_key("PTTL", "catalog")) > 15_000


def test_a_downgrade_admits_readers_and_no_writer(fleet):
    owner, reader, writer = fleet.sessions(3)
    lease = owner.acquire("catalog")
    reading = [fleet.queue(reader, "catalog", **SHARED), owner.start_acquire("catalog", **SHARED)]

    owner.downgrade(lease)

    for waiter in reading:
        waiter.result(timeout=5)
    writing = fleet.queue(writer, "catalog")
    lock = writer.inspect("catalog")
    assert lock.mode == pb.MODE_SHARED
    assert lease.token in [holder.token for holder in lock.holders]
    reader.unlock(reading[0])
    owner.unlock(reading[1])
    still_waiting(writing)
    owner.unlock(lease)
    writing.result(timeout=5)


def test_a_downgrade_leaves_no_gap_for_a_waiting_writer(fleet):
    owner, writer = fleet.sessions(2)
    lease = owner.acquire("catalog")
    waiters = [fleet.queue(writer, "catalog"), owner.start_acquire("catalog")]

    owner.downgrade(lease)

    still_waiting(*waiters)
    owner.unlock(lease)
    wait_until(lambda: any(waiter.done for waiter in waiters), timeout=5)


def test_a_downgraded_lease_is_not_handed_to_a_local_writer(world, redis, sidecar):
    owner, reader = sidecar.session(), world.sidecar(redis).session()
    lease = owner.acquire("catalog")
    owner.downgrade(lease)
    reader.acquire("catalog", wait=0, **SHARED)
    writing = owner.start_acquire("catalog")

    owner.unlock(lease)

    still_waiting(writing)


def test_only_a_plain_exclusive_lease_can_be_downgraded(sidecar):
    session = sidecar.session()
    entered = [session.acquire("twice", owner="worker") for _ in range(2)]

    for lease in (*entered, session.acquire("pool", permits=2)):
        with refused(Code.INVALID_ARGUMENT):
            session.downgrade(lease)

    session.busy("twice", **SHARED)


def test_a_repeated_downgrade_is_harmless(sidecar):
    session = sidecar.session()
    lease = session.acquire("catalog")

    session.downgrade(lease)
    session.downgrade(lease)

    assert session.inspect("catalog").holder_count == 1
    session.unlock(lease)

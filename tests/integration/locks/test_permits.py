"""At most N holders across the fleet."""

import pytest

from support.api import Code, pb
from support.client import refused
from support.waiting import now, still_waiting

pytestmark = pytest.mark.not_on("redlock")


def test_each_release_admits_one_more_holder(fleet):
    first, second = fleet.sessions(2)
    held = [(each, each.acquire("pool", permits=3, wait=0)) for each in (first, second, first)]
    lock = second.inspect("pool")
    assert (lock.mode, lock.permits, lock.holder_count) == (pb.MODE_PERMITS, 3, 3)
    first.busy("pool", permits=3)
    line = [fleet.queue(second, "pool", permits=3) for _ in range(3)]

    for session, lease in held:
        still_waiting(*line, seconds=0.05)
        session.unlock(lease)
        assert line.pop(0).result(timeout=5).token > lease.token

    second.close()
    fleet.wait_until_empty()


def test_releases_that_come_together_admit_as_many(fleet):
    holder, *others = fleet.sessions(3)
    for _ in range(4):
        holder.acquire("pool", permits=4)
    waiters = [fleet.queue(other, "pool", permits=4) for other in others * 2]

    holder.close()

    assert len({waiter.result(timeout=5).token for waiter in waiters}) == 4


def test_permits_never_overlap_with_another_mode(fleet):
    holder, other = fleet.sessions(2)
    holder.acquire("pool", permits=5)
    holder.acquire("stock")
    holder.acquire("catalog", mode=pb.MODE_SHARED)

    for session in (other, holder):
        session.busy("pool")
        session.busy("pool", mode=pb.MODE_SHARED)
        session.busy("stock", permits=5)
        session.busy("catalog", permits=5)


@pytest.mark.timed
def test_the_permit_of_a_dead_pod_returns_within_its_ttl(fleet):
    dead, alive, other = fleet.session(ttl="2s"), fleet.session(), fleet.session()
    kept = alive.acquire("pool", permits=2)
    orphan = dead.acquire("pool", permits=2)
    waiter = fleet.queue(other, "pool", permits=2)

    dead.pod.kill()

    waiter.result(timeout=2 + 3)
    assert now() > dead.stopped_by(orphan)
    other.busy("pool", permits=2)
    alive.unlock(kept)


def test_redlock_refuses_permits(world):
    servers = [word for _ in range(3) for word in world.redis().flags]
    session = world.sidecar(None, *servers, redlock=True).session()

    with refused(Code.INVALID_ARGUMENT, "redlock"):
        session.acquire("pool", permits=2)

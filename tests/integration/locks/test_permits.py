"""At most N holders across the fleet."""

import concurrent.futures
import random
import threading

import pytest

from support.api import Code, pb
from support.client import refused
from support.transport import RpcError
from support.waiting import now, still_waiting, wait_until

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


def test_a_higher_limit_takes_over_as_the_old_holders_leave(fleet):
    old, new = fleet.sessions(2)
    leases = [old.acquire("pool", permits=3) for _ in range(2)]
    new.acquire("pool", permits=5, wait=0)
    for session in (old, new):
        session.busy("pool", permits=5)
    first, second, third, fourth, fifth = (fleet.queue(new, "pool", permits=5) for _ in range(5))

    old.unlock(leases.pop())
    first.result(timeout=5)
    still_waiting(second)
    assert new.inspect("pool").permits == 3

    old.unlock(leases.pop())
    assert all(waiter.result(timeout=5) for waiter in (second, third, fourth))
    still_waiting(fifth)
    assert new.inspect("pool").permits == 5


def test_a_lower_limit_waits_its_turn_and_is_not_passed(fleet):
    old, new, late = fleet.sessions(3)
    leases = [old.acquire("pool", permits=5) for _ in range(3)]
    new.busy("pool", permits=2)
    lower = fleet.queue(new, "pool", permits=2)
    higher = fleet.queue(late, "pool", permits=5)

    old.unlock(leases.pop())
    still_waiting(lower, higher)
    old.unlock(leases.pop())
    lease = lower.result(timeout=5)

    still_waiting(higher)
    new.unlock(lease)
    higher.result(timeout=5)


def test_a_full_lock_is_busy_for_a_caller_behind_another_limit(sidecar):
    session = sidecar.session()
    for _ in range(2):
        session.acquire("pool", permits=2)
    session.start_acquire("pool", permits=3)

    for limit in (1, 4):
        session.busy("pool", permits=limit)


@pytest.mark.parametrize("seed", range(2))
def test_a_caller_enters_exactly_below_the_smallest_limit(sidecar, seed):
    chance, session, held = random.Random(seed), sidecar.session(), []
    for _ in range(120):
        limit = chance.choice([2, 3, 5, 5, 8, 8, 8])
        if held and chance.random() < 0.35:
            session.unlock(held.pop(chance.randrange(len(held)))[1])
        elif len(held) < min([limit] + [each for each, _ in held]):
            held.append((limit, session.acquire("pool", permits=limit, wait=0)))
        else:
            session.busy("pool", permits=limit)
        assert session.inspect("pool").permits == min((each for each, _ in held), default=0)


def test_limits_of_too_many_kinds_are_never_taken_for_more(redis, sidecar):
    session = sidecar.session()
    held = {limit: session.acquire("pool", permits=limit) for limit in range(140, 100, -1)}
    assert len(redis.client.hget("sidelock:pool", "limits").split()) == 2 + 16

    for limit in sorted(held):
        assert 101 <= session.inspect("pool").permits <= limit
        session.unlock(held[limit])


def test_a_change_of_limit_reads_no_other_holder(fleet):
    session = fleet.session()
    for waiter in [session.start_acquire("pool", permits=500) for _ in range(200)]:
        waiter.result()

    with fleet.commands() as heard:
        session.unlock(session.acquire("pool", permits=300))

    commands = {words.split()[0] for words in heard if fleet.key("pool") in words}
    assert "hset" in commands and not commands & {"hgetall", "hscan"}
    assert session.inspect("pool").permits == 500


def test_a_limit_lasts_through_a_resume_and_while_its_permit_is_closed(fleet):
    old, new = fleet.sessions(2)
    new.acquire("pool", permits=5)
    lease = old.acquire("pool", permits=2, min_hold=600)
    resumed = old.pod.restart().session()
    resumed.unlock(resumed.start_resume(old, lease, "pool", permits=2, min_hold=600).result())
    new.busy("pool", permits=5)

    new.revoke("pool", if_token=lease.token)

    new.acquire("pool", permits=5, wait=0)
    assert new.inspect("pool").permits == 5


def test_each_limit_is_written_back(world, redis):
    old, new = (world.sidecar(redis, ttl="6s", settle="6s").session() for _ in range(2))
    closed = old.acquire("pool", permits=3, min_hold=600)
    old.unlock(closed)
    leases = [old.acquire("pool", permits=4), new.acquire("pool", permits=5)]

    redis.restart()

    wait_until(lambda: new.acquire("free", wait=5), ignoring=RpcError)
    lock = new.inspect("pool")
    assert (lock.permits, lock.holder_count) == (3, 3)
    new.revoke("pool", if_token=closed.token)
    assert new.inspect("pool").permits == 4
    old.unlock(leases[0])
    assert new.inspect("pool").permits == 5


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
    kept = alive.acquire("pool", permits=3)
    orphan = dead.acquire("pool", permits=2)
    waiter = fleet.queue(other, "pool", permits=3)

    dead.pod.kill()

    waiter.result(timeout=2 + 3)
    assert now() > dead.stopped_by(orphan)
    other.acquire("pool", permits=3, wait=0)
    other.busy("pool", permits=3)
    alive.unlock(kept)


def test_redlock_refuses_permits(world):
    servers = [word for _ in range(3) for word in world.redis().flags]
    session = world.sidecar(None, *servers, redlock=True).session()

    with refused(Code.INVALID_ARGUMENT, "redlock"):
        session.acquire("pool", permits=2)


@pytest.mark.parametrize("fields", [{"permits": 2}, {"permits": 50}, {"mode": pb.MODE_SHARED}])
def test_a_writer_gets_in_among_callers_who_pass_their_grants_on(fleet, fields):
    busy, writer = fleet.sessions(2)
    tokens, grants, over = [], [], threading.Event()

    def keep_calling():
        while not over.is_set():
            lease = busy.acquire("pool", **fields)
            tokens.append(lease.token)
            grants.append(lease.receipt[:16])  # the grant's id
            busy.unlock(lease)

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        callers = [threads.submit(keep_calling) for _ in range(4)]
        try:
            wait_until(lambda: len(grants) > len(set(grants)), "a hand-over")
            lease = writer.acquire("pool", wait=30)
            before = len(tokens)
            assert lease.token > max(tokens)
            writer.unlock(lease)
            wait_until(lambda: len(tokens) > before, "the callers' next turn")
        finally:
            over.set()
    for caller in callers:
        caller.result()

    assert min(tokens[before:]) > lease.token and len(set(tokens)) == len(tokens)
    fleet.wait_until_empty()

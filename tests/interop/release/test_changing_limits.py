"""Version 0.1 knows one number of permits for a lock, and beside it no limit is exceeded."""

import random

import pytest

from integration.trust.contests import lasting, wait_until_ready
from support.api import Code
from support.client import BusyError, refused
from support.transport import RpcError
from support.waiting import stays_true, wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(600)]


@pytest.fixture
def sessions(redis, old, new):
    pods = [version.sidecar(redis, **lasting(3)) for version in (old, new)]
    wait_until_ready(pods)
    return [pod.session() for pod in pods]


def test_a_rollout_from_three_permits_to_five(sessions):
    old, new = sessions
    leases = [old.acquire("pool", permits=3) for _ in range(2)]
    kept = new.acquire("pool", permits=5, wait=0)
    old.busy("pool", permits=3)
    new.busy("pool", permits=5)
    old.unlock(leases.pop())
    leases.append(old.acquire("pool", permits=3, wait=0))
    waiters = [new.start_acquire("pool", permits=5) for _ in range(4)]

    for lease in leases:
        old.unlock(lease)

    assert all(waiter.result() for waiter in waiters) and new.holds(kept)
    with refused(Code.INVALID_ARGUMENT):
        old.acquire("pool", permits=3)
    new.busy("pool", permits=5)


def test_an_old_holder_keeps_the_limit_that_it_entered_under(sessions):
    old, new = sessions
    new.acquire("pool", permits=5)
    lower = new.acquire("pool", permits=3)
    lease = old.acquire("pool", permits=3, wait=0)
    new.unlock(lower)
    new.acquire("pool", permits=5, wait=0)

    stays_true(lambda: new.busy("pool", permits=5), 1.5)

    old.unlock(lease)
    wait_until(lambda: new.inspect("pool").permits == 5)


def test_random_callers_of_both_versions_stay_within_every_limit(sessions):
    chance, held, entered = random.Random(1), [], set()
    for _ in range(400):
        if held and chance.random() < 0.4:
            session, _, lease = held.pop(chance.randrange(len(held)))
            session.unlock(lease)
            continue
        session, limit = chance.choice(sessions), chance.choice([3, 5, 5])
        try:
            held.append((session, limit, session.acquire("pool", permits=limit, wait=0)))
        except (BusyError, RpcError):
            continue
        limits = frozenset(limit for _, limit, _ in held)
        assert len(held) <= min(limits)
        entered.add((session, limits))
    assert {session for session, limits in entered if limits == {3, 5}} == set(sessions)

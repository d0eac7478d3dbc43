"""Every pod gets turns, and waiters cost little, whether they are many or dead."""

import time

import pytest

from support.api import Code, pb
from support.client import BusyError
from support.crowd import contend
from support.transport import RpcError
from support.waiting import now, wait_until

pytestmark = pytest.mark.timed

SHARED = {"mode": pb.MODE_SHARED}
PODS = 6
FAIR_SHARE = 20
DEAD = 40


def ways_to_contend(topology):
    """For each way, the names and fields that the pods take in rotation."""
    ways = {
        "plain": [(["plain"], {})],
        "readers and writers": [(["catalog"], SHARED), (["catalog"], {})],
        "max_hold": [(["limited"], {"max_hold": 60})],
        "min_hold": [(["paced"], {"min_hold": 0.01})],
        "several names": [(["left", "right"], {})],
    }
    return ways | ({} if topology == "redlock" else {"permits": [(["pool"], {"permits": 2})]})


def test_each_of_six_busy_pods_gets_a_share(fleet):
    gate, *sessions = fleet.sessions(1 + PODS)

    shares = {}
    for way, calls in ways_to_contend(fleet.topology).items():
        calls = {session: calls[at % len(calls)] for at, session in enumerate(sessions)}
        grants = contend(gate, calls, lambda grants: grants.total() >= PODS * FAIR_SHARE)
        shares[way] = list(grants.values())

    # A turn of readers lets in four callers, and one of writers may let in only one.
    assert {way: each for way, each in shares.items() if min(each) < FAIR_SHARE / 5} == {}


def release_to_dead_pods(fleet, holder, doomed, live=None):
    """One pod really waits and dies, and its line in the queue is copied for the others."""
    lease = holder.acquire("stock")
    servers, key = fleet.servers_of("stock"), fleet.key("stock")

    def join(session):
        def is_queued(server):
            return f" {session.pod.identity}\n" in (server.client.hget(key, "queue") or "")

        waiter = session.start_acquire("stock")
        wait_until(lambda: all(map(is_queued, servers)), "its place")
        return waiter

    join(doomed)
    doomed.pod.kill()
    for server in servers:
        instance, rest = server.client.hget(key, "queue").split(":", 1)
        lines = [f"{number:0{len(instance)}x}:{rest}" for number in range(1, DEAD + 1)]
        server.client.hset(key, "queue", "".join(lines))
    waiter = live and join(live)
    holder.unlock(lease)
    return waiter


def test_forty_dead_waiters_are_passed_over_together(fleet):
    holder, doomed, live = fleet.sessions(3)

    waiter = release_to_dead_pods(fleet, holder, doomed, live)

    # One after another, their reservations would take ten seconds.
    waiter.result(timeout=6)


def test_a_try_is_never_busy_for_dead_waiters(fleet):
    holder, doomed, cron = fleet.sessions(3)
    release_to_dead_pods(fleet, holder, doomed)
    wait_until(lambda: not any(fleet.on_key("HEXISTS", "stock", "token")), "the release everywhere")

    def runs():
        try:
            return cron.acquire("stock", wait=0)
        except RpcError as error:
            assert error.code == Code.UNAVAILABLE, error

    wait_until(runs, "a grant", timeout=6)


def questions_per_second(fleet, session, count, fields):
    """How often Redis is asked about a held lock, while calls come and wait for it in vain."""
    with fleet.commands() as heard:
        began = now()
        waiters = []
        for _ in range(count):
            waiters.append(session.start_acquire("catalog", wait=1, **fields))
            time.sleep(0.4 / count)
        for waiter in waiters:
            with pytest.raises(BusyError):
                waiter.result()
        elapsed = now() - began
    reading = f"hmget {fleet.key('catalog')} mode"
    questions = sum(command.startswith(reading) for command in heard)
    return questions / len(fleet.servers_of("catalog")) / elapsed


def test_waiters_cost_redis_the_same_whatever_their_mode_and_number(fleet):
    writer, session = fleet.sessions(2)
    writer.acquire("catalog")
    modes = {"writers": {}, "readers": SHARED}
    if fleet.topology != "redlock":
        modes["permits"] = {"permits": 100}

    few = questions_per_second(fleet, session, 4, {})
    many = {mode: questions_per_second(fleet, session, 100, modes[mode]) for mode in modes}

    assert few > 0 and max(many.values()) < 4 * few, (few, many)

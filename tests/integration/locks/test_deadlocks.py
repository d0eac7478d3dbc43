"""Owners that each hold what another waits for are reported, and nobody else is.

A wait is looked into after four seconds, so each test sets up many cases at once.
"""

import json
import subprocess

import pytest

from integration.process.scraping import scrape
from support.api import Code, pb
from support.client import refused
from support.paths import program
from support.ports import reserved_port
from support.waiting import stays_true, still_waiting, wait_until

pytestmark = pytest.mark.timed

SHARED = {"mode": pb.MODE_SHARED}


class Owner:
    def __init__(self, session, name):
        self.session, self.name = session, name

    def hold(self, *names, **fields):
        self.lease = self.session.acquire(*names, owner=self.name, wait=5, **fields)
        return self

    def wait(self, *names, **fields):
        self.waiter = self.session.start_acquire(*names, owner=self.name, **fields)
        return self


@pytest.fixture
def port():
    with reserved_port() as number:
        yield number


def cycle(session, name):
    return [(step.owner, step.holds, step.waits_for) for step in session.inspect(name).deadlock]


def wait_for_cycle(session, name):
    return wait_until(lambda: cycle(session, name), f"a deadlock on {name}")


def test_a_cycle_through_three_pods_is_reported_until_a_revoke_breaks_it(fleet, port):
    pods = [fleet.pod(metrics=f"127.0.0.1:{port}"), fleet.pod(), fleet.pod()]
    operator = fleet.session()
    owners = [
        Owner(pod.session(client=f"shop[{name}]"), name.upper()).hold(name)
        for pod, name in zip(pods, "abc", strict=True)
    ]
    for owner, name in zip(owners, "bca", strict=True):
        owner.wait(name)

    steps = [("A", "a", "b"), ("B", "b", "c"), ("C", "c", "a")]
    for turn, name in enumerate("abc"):
        assert wait_for_cycle(operator, name) == steps[turn:] + steps[:turn]
    shown = wait_until(lambda: operator.inspect("b").deadlock)[0]
    assert (shown.identity, shown.client) == (pods[1].identity, "shop[b]")
    for pod in pods:
        pod.wait_for_log(f"deadlock of 3 owners.*: {pod.identity} .*holds 'b' and waits for 'c'")
    wait_until(lambda: scrape(port)["deadlocked_holders"] == 1)
    still_waiting(*(owner.waiter for owner in owners))

    operator.revoke("a")

    assert [cycle(operator, name) for name in "abc"] == [[], [], []]
    with refused(Code.CANCELLED):
        owners[0].waiter.result(timeout=5)
    wait_until(lambda: scrape(port)["deadlocked_holders"] == 0)
    owners[0].session.release(owners[0].lease)
    owners[2].waiter.result(timeout=5)
    wait_until(lambda: not any(fleet.on_key("HEXISTS", "c", "blocked")), "the field to go")
    for owner in owners:
        owner.session.close()
    fleet.wait_until_empty()


def test_only_waits_that_can_never_end_are_in_a_deadlock(world, redis):
    here, there = (world.sidecar(redis).session() for _ in range(2))

    def pair(case, held, wanted):
        """`case` is held by one who waits for a lock whose holder waits for `case`."""
        first = Owner(here, f"{case}1").hold(case, **held)
        Owner(there, f"{case}2").hold(f"{case}-back").wait(case, **wanted)
        first.wait(f"{case}-back")

    Owner(here, "idle").hold("readers", **SHARED)
    pair("readers", SHARED, {})
    Owner(here, "idle").hold("spare", permits=2)
    pair("spare", {"permits": 2}, {"permits": 2})
    Owner(here, "idle").hold("lower", permits=2)
    pair("lower", {"permits": 2}, {"permits": 1})
    second = Owner(there, "second").hold("pool", permits=2)
    pair("pool", {"permits": 2}, {"permits": 2})
    second.wait("pool-back")
    # A reader that waits only behind a writer is not kept out by the holder.
    reader = Owner(here, "reader").hold("behind", **SHARED)
    there.start_acquire("behind")
    Owner(there, "next reader").hold("behind-back").wait("behind", **SHARED)
    reader.wait("behind-back")
    # One owner in name, but of two sessions; and no owner at all.
    Owner(here.pod.session(), "twin").hold("twin")
    Owner(there, "twin").hold("twin-back").wait("twin")
    Owner(here, "twin").wait("twin-back")
    here.acquire("nobody")
    Owner(there, "somebody").hold("nobody-back").wait("nobody")
    here.start_acquire("nobody-back")
    # A lease keeps its first name while it waits for the next, with or without an owner.
    several = Owner(there, "several").hold("several-2")
    here.start_acquire("several-1", "several-2")
    wait_until(lambda: here.inspect("several-1").holders)
    several.wait("several-1")
    # An owner that asks twice waits for its own first lease, which is not a deadlock.
    Owner(there, "idle").hold("twice-2")
    Owner(here, "twice").wait("twice-1", "twice-2").wait("twice-1")
    # Behind a deadlock is not in it.
    Owner(here, "victim").hold("victim").wait("readers-back")
    # Within one session, and with a lock that comes after the wait began.
    Owner(here, "late1").hold("late-back")
    late = Owner(here, "late2").wait("late-back")
    late.hold("late")
    Owner(here, "late1").wait("late")

    assert wait_for_cycle(here, "late") == [
        ("late2", "late", "late-back"),
        ("late1", "late-back", "late"),
    ]
    for name in ("readers", "lower", "pool", "several-1"):
        assert len(wait_for_cycle(there, name)) == 2
    harmless = ("spare", "spare-back", "behind", "twin", "nobody-back", "twice-1", "victim")
    stays_true(lambda: not any(cycle(here, name) for name in harmless), 1.2)
    assert not any(f"holds '{name}'" in here.pod.log + there.pod.log for name in harmless)


def test_a_wait_that_has_ended_or_whose_pod_is_dead_is_in_no_deadlock(world, redis):
    alive, doomed = (world.sidecar(redis).session() for _ in range(2))
    first = {case: Owner(alive, case).hold(f"{case}-1") for case in ("ended", "dead", "after")}
    second = {case: Owner(doomed, case).hold(f"{case}-2").wait(f"{case}-1") for case in first}
    for case in ("ended", "dead"):
        first[case].wait(f"{case}-2")
    wait_for_cycle(alive, "dead-1")
    wait_for_cycle(doomed, "ended-1")

    doomed.release(second["ended"].waiter)
    assert not cycle(doomed, "ended-1")

    doomed.pod.kill()
    first["after"].wait("after-2")
    wait_until(lambda: not cycle(alive, "dead-1"))
    wait_until(
        lambda: cycle(alive, "after-1") or redis.client.hexists("sidelock:after-1", "blocked")
    )
    assert not cycle(alive, "after-1") and "after-1" not in alive.pod.log
    assert alive.inspect("after-2").holders and redis.client.hexists("sidelock:after-2", "blocked")


def test_a_deadlock_is_shown_while_a_dead_reader_is_swept_away(world, redis):
    session = world.sidecar(redis).session()
    doomed = world.sidecar(redis, ttl="2s").session()
    doomed.acquire("a", **SHARED)
    reader, writer = (
        Owner(session, "reader").hold("a", **SHARED),
        Owner(session, "writer").hold("b"),
    )
    reader.wait("b")
    writer.wait("a")
    wait_for_cycle(session, "b")

    doomed.pod.kill()

    def is_swept():
        lock = session.inspect("a")
        assert lock.deadlock
        return len(lock.holders) == 1

    wait_until(is_swept)


def test_redis_hears_only_of_long_waiters_that_hold_and_of_a_bounded_number(world, redis):
    session = world.sidecar(redis).session()
    session.acquire("busy")
    Owner(session, "standby").wait("busy")
    hasty = Owner(session, "hasty").hold("hasty").wait("busy", wait=2)
    hoarder = Owner(session, "hoarder")
    for batch in range(6):
        hoarder.hold(*(f"hoard-{batch}-{n}" for n in range(64)))
    hoarder.wait("busy")
    Owner(session, "modest").hold("modest").wait("busy")

    def noted():
        return [key for key in redis.lock_keys() if redis.client.hexists(key, "blocked")]

    wait_until(lambda: redis.client.hexists("sidelock:modest", "blocked"))
    wait_until(lambda: len(noted()) == 256 + 1)
    assert hasty.waiter.done and not {"sidelock:hasty", "sidelock:busy"} & set(noted())

    session.release(hoarder.waiter)
    wait_until(lambda: noted() == ["sidelock:modest"])


def test_the_command_prints_the_cycle_as_text(sidecar):
    session = sidecar.session(client="shop\x1b[2J")
    first, second = Owner(session, "one\n").hold("a"), Owner(session, "two").hold("b\x07")
    first.wait("b\x07")

    def inspect(*words):
        command = [program("sidelock"), "--socket", sidecar.socket, "inspect", *words, "a"]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    assert "deadlock" not in inspect() + inspect("--json")
    second.wait("a")
    wait_for_cycle(session, "a")
    table = wait_until(lambda: inspect().partition("\n\ndeadlock")[2]).splitlines()[1:]
    assert [row.split() for row in table] == [
        ["HOLDS", "WAITS-FOR", "HOLDER", "CLIENT", "OWNER"],
        ["a", "b\\x07", sidecar.identity, "shop\\x1b[2J", "one\\x0a"],
        ["b\\x07", "a", sidecar.identity, "shop\\x1b[2J", "two"],
    ]
    assert wait_until(lambda: json.loads(inspect("--json")).get("deadlock"))[0] == {
        "identity": sidecar.identity,
        "client": "shop\x1b[2J",
        "owner": "one\n",
        "holds": "a",
        "waits_for": "b\x07",
    }
    sidecar.wait_for_log("deadlock of 2 owners")
    assert "\x1b" not in sidecar.log

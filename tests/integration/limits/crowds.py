"""A crowd of each kind that has a limit, taken through its life, with the CPU time of each step."""

import contextlib
import time
from pathlib import Path

from integration.limits.floods import (
    FLOOD_PATIENCE,
    acquires,
    finish_all,
    hold_all,
    limit,
    padded,
    releases,
    resumes,
)
from support.api import pb
from support.waiting import wait_until


def cpu_seconds(process):
    """Of its main thread, to the nanosecond."""
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


class Life:
    """`costs` has, for each step, the CPU seconds of the sidecar and of Redis."""

    def __init__(self, world, count, name_size):
        self.world, self.count, self.name_size = world, count, name_size
        self.redis = world.redis()
        self.sidecar = world.sidecar(self.redis, ttl="10m")
        self.session = self.sidecar.session()
        self.costs = {}

    def name(self, at=0):
        return padded(at, self.name_size)

    @contextlib.contextmanager
    def step(self, label):
        before = [cpu_seconds(process) for process in (self.sidecar, self.redis)]
        yield
        self.sidecar.status(page_size=1)
        after = [cpu_seconds(process) for process in (self.sidecar, self.redis)]
        self.costs[label] = [late - early for late, early in zip(after, before, strict=True)]

    @contextlib.contextmanager
    def stall(self):
        """Redis is silent while the calls are sent, and until the sidecar has read them all."""
        self.redis.pause()
        try:
            yield
            self.session.start("Status", page_size=1).result(FLOOD_PATIENCE)
        finally:
            self.redis.resume()

    def start_in_a_stall(self, requests):
        with self.stall():
            return self.session.transport.start_all(requests)

    def restart(self):
        self.sidecar.restart()
        old, self.session = self.session, self.sidecar.session()
        return old

    def wait_until(self, condition):
        wait_until(condition, timeout=FLOOD_PATIENCE)

    def hang_up(self):
        with self.step("hang up"):
            self.session.close()
            self.wait_until(lambda: self.sidecar.status(page_size=1).sessions == 0)
            self.sidecar.session().acquire("behind the releases")


def results(calls):
    calls[-1].wait(FLOOD_PATIENCE)
    return [call.result(FLOOD_PATIENCE) for call in calls]


def holders(life, names_at, count=None, **fields):
    count = count or life.count
    with life.step("take"):
        held = hold_all(life.session, names_at, count, **fields)
    assert len(held) == count
    life.session.acquire("lets the counts be written", min_hold=0.001)
    old = life.restart()
    with life.step("resume"):
        answers = results(life.start_in_a_stall(resumes(life.session, old, held, **fields)))
    lease_ids = [answer.lease.lease_id for answer in answers]
    with life.step("report"):
        assert sum(len(page.leases) for page in life.session.pages("Status")) == count
    with life.step("release"):
        finish_all(life.session, releases(life.session, lease_ids[: count // 2]), 500)
    life.hang_up()


def names(life):
    holders(life, lambda at: [life.name(at)])


def names_in_leases_of_64(life):
    holders(
        life, lambda at: [life.name(64 * at + part) for part in range(64)], life.count // 64 - 1
    )


def permits(life):
    holders(life, lambda _: [life.name()], permits=100_000)


def readers(life):
    holders(life, lambda _: [life.name()], mode=pb.MODE_SHARED)


def reentries(life):
    holders(life, lambda _: [life.name()], owner="worker")


def reentries_with_options(life):
    holders(life, lambda _: [life.name()], owner="worker", max_hold=3000, crash_delay=1)


def closed_locks(life):
    with life.step("take"):
        held = hold_all(life.session, lambda at: [life.name(at)], life.count, min_hold=3000)
    with life.step("release"):
        finish_all(life.session, releases(life.session, [one.lease_id for _, one in held]), 500)
    life.hang_up()


def closed_permits(life):
    with life.step("take and release"):
        for _ in range(life.count // 500):
            fields = {"permits": 100_000, "min_hold": 3000}
            held = hold_all(life.session, lambda _: [life.name()], 500, **fields)
            finish_all(life.session, releases(life.session, [one.lease_id for _, one in held]))
    with life.step("try"):
        for _ in range(life.count // 100):
            life.session.busy(life.name())
    with life.step("cancel"), life.stall():
        for _ in range(life.count // 20):
            lease_id = life.session.start_acquire(life.name(), permits=100_000).lease_id
            life.session.release(lease_id)
    life.hang_up()


def _waiters(life, names_at, **fields):
    """They wait for another pod, come back after a restart, and are then all granted."""
    rival = life.world.sidecar(life.redis, ttl="10m").session()
    each_names = [names_at(at) for at in range(life.count)]
    hold_all(rival, names_at, len({names[0] for names in each_names}))
    for label in ("wait", "wait again"):
        life.restart()
        with life.step(label):
            calls = life.start_in_a_stall(acquires(life.session, each_names, **fields))
            life.wait_until(lambda: rival.inspect(each_names[-1][0]).waiting)
    rival.close()
    return calls


def waiters_for_their_own_names(life):
    calls = _waiters(life, lambda at: [life.name(at)])
    with life.step("grant"):
        results(calls)
    life.hang_up()


def waiters_for_one_name(life):
    calls = _waiters(life, lambda _: [life.name()])
    with life.step("grant"):
        for call in calls[: life.count // 10]:
            life.session.start_release(call.result(FLOOD_PATIENCE).lease)
    life.hang_up()


def waiting_readers(life):
    calls = _waiters(life, lambda _: [life.name()], mode=pb.MODE_SHARED)
    with life.step("grant"):
        results(calls)
    life.hang_up()


def waiting_owners(life):
    calls = _waiters(life, lambda _: [life.name()], owner="worker")
    with life.step("grant"):
        results(calls)
    life.hang_up()


def tries_in_a_stall(life):
    """Readers that are all overdue, while Redis's answers about their name come one by one."""
    life.world.sidecar(life.redis, ttl="10m").session().acquire(life.name())
    requests = acquires(life.session, [[life.name()]] * life.count, mode=pb.MODE_SHARED, wait=0)
    with life.step("try"):
        for call in life.start_in_a_stall(requests):
            call.wait(FLOOD_PATIENCE)
    life.hang_up()


def tries_that_succeed(life):
    """Each answer from Redis grants one of them, while all the others are overdue."""
    requests = acquires(life.session, [[life.name()]] * life.count, mode=pb.MODE_SHARED, wait=0)
    with life.step("try"):
        for call in life.start_in_a_stall(requests):
            call.wait(FLOOD_PATIENCE)
    life.hang_up()


def reentries_that_trickle(life):
    """Redis is told of each new count, on behalf of all the leases that share the grant."""
    with life.step("take"):
        hold_all(life.session, lambda _: [life.name()], life.count, owner="worker")
    with life.step("enter and leave"):
        for _ in range(life.count // 1000):
            life.session.unlock(life.session.acquire(life.name(), owner="worker"))
            time.sleep(0.02)
    life.hang_up()


def sessions(life):
    requests = [("Hold", pb.HoldRequest(names=[life.name(at)])) for at in range(life.count - 1)]
    with life.step("take"):
        life.start_in_a_stall(requests)
        life.wait_until(lambda: life.sidecar.status(page_size=1).held == len(requests))
    life.hang_up()


def unknown_releases(life):
    with life.step("release"):
        finish_all(life.session, releases(life.session, range(1, 2 * life.count)))
    life.hang_up()


def _watches(life, name_at):
    requests = [("Watch", pb.WatchRequest(name=name_at(at))) for at in range(life.count)]

    def all_have_seen(holders):
        for call in calls:
            call.next(
                lambda event: event.HasField("lock") and event.lock.holder_count == holders,
                FLOOD_PATIENCE,
            )

    with life.step("watch"):
        calls = life.start_in_a_stall(requests)
        all_have_seen(0)
    with life.step("change"):
        distinct = len({name_at(0), name_at(1)}) > 1
        hold_all(life.session, lambda at: [name_at(at)], life.count if distinct else 1)
        all_have_seen(1)
    life.hang_up()


def watches_of_their_own_names(life):
    _watches(life, life.name)


def watches_of_one_name(life):
    _watches(life, lambda _: life.name())


def inspections(life):
    hold_all(life.session, lambda _: [life.name()], 1000, mode=pb.MODE_SHARED)
    with life.step("inspect"):
        requests = [("Inspect", pb.InspectRequest(name=life.name()))] * life.count
        for call in life.start_in_a_stall(requests):
            call.wait(FLOOD_PATIENCE)


# Each kind, with its size at the limit. Readers and re-entries have no limit but that on names.
KINDS = {
    names: 100_000,
    names_in_leases_of_64: limit("CORE_CLAIMS_MAX"),
    permits: 100_000,
    readers: 100_000,
    reentries: 100_000,
    reentries_with_options: 100_000,
    closed_locks: 65_536,
    closed_permits: 65_536,
    waiters_for_their_own_names: limit("CORE_WAITERS_MAX"),
    waiters_for_one_name: limit("CORE_WAITERS_MAX"),
    waiting_readers: limit("CORE_WAITERS_MAX"),
    waiting_owners: limit("CORE_WAITERS_MAX"),
    tries_in_a_stall: limit("CORE_WAITERS_MAX"),
    tries_that_succeed: limit("CORE_WAITERS_MAX"),
    reentries_that_trickle: 100_000,
    sessions: limit("CORE_SESSIONS_MAX"),
    unknown_releases: limit("CORE_REFUSALS_MAX"),
    watches_of_their_own_names: limit("SERVICE_WATCHES_MAX"),
    watches_of_one_name: limit("SERVICE_WATCHES_MAX"),
    inspections: limit("SERVICE_QUESTIONS_MAX"),
}

"""Version 0.1 and the present one share locks, and each serves the other's clients."""

import itertools
import json

import pytest

from integration.command.helpers import BUSY
from integration.trust.contests import lasting, wait_until_ready
from integration.trust.kinds import SHARED, EveryKind
from integration.trust.servers import on_each_topology, restart_all, topology_of
from support.api import pb, seconds
from support.waiting import stays_true, wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(600)]

# A Cluster's node serves nothing for two seconds after its start, which a lease has to outlast.
TTL = 6


@on_each_topology
def test_sidecars_exclude_each_other_in_every_mode_through_a_restart(world, old, new, kind):
    topology = topology_of(world, kind)
    pods = [version.sidecar(topology, **lasting(TTL)) for version in (old, new)]
    wait_until_ready(pods)
    sessions = [pod.session() for pod in pods]
    holdings = {
        rival: EveryKind(holder, f"{holder.pod.identity}/")
        for holder, rival in itertools.permutations(sessions)
    }
    for rival, held in holdings.items():
        held.exclude(rival)

    restart_all(topology.primaries)

    stays_true(lambda: all(held.are_held() for held in holdings.values()), TTL)
    wait_until_ready(pods)
    for rival, held in holdings.items():
        held.exclude(rival)
        held.pass_to(rival)


@on_each_topology
def test_tokens_rise_as_a_lock_passes_between_versions(world, old, new, kind):
    topology = topology_of(world, kind)
    sessions = [version.sidecar(topology).session() for version in (old, new)]
    tokens = []
    for session in sessions * 3:
        # A hand-over within the pod takes its token from a range that was set aside.
        for waiter in [session.start_acquire("stock") for _ in range(3)]:
            tokens.append(waiter.result().token)
            session.unlock(waiter)
    assert tokens == sorted(set(tokens))


MODES = {
    "exclusive": ({}, []),
    "shared": ({"shared": True}, ["--shared"]),
    "permit": ({"permits": 1}, ["--permits", "1"]),
}


class Clients:
    """The library and the command of one version on a sidecar, which each hold every mode."""

    def __init__(self, version, pod):
        self.version, self.pod = version, pod
        self.library = version.application(pod)
        self.leases, self.jobs = {}, {}
        for mode, (options, words) in MODES.items():
            name = f"{pod.identity}/{mode}"
            self.leases[f"library/{name}"] = self.library.lock(f"library/{name}", **options)
            self.jobs[f"command/{name}"] = version.job(pod, *words, f"command/{name}")

    @property
    def names(self):
        return [*self.leases, *self.jobs]

    def hold(self):
        running = all(job.running for job in self.jobs.values())
        return running and all(map(self.library.holds, self.leases.values()))

    def are_excluded_by(self, holders):
        for name, (mode, (options, words)) in itertools.product(holders.names, MODES.items()):
            shares = mode == "shared" and name.endswith("/shared")
            answer = self.library.try_lock(name, **options)
            assert answer.result == ("ok" if shares else "busy"), (name, mode, answer)
            if shares:
                assert self.library.unlock(answer) == "ok"
            done = self.version.command(self.pod, "run", "-n", *words, name, "--", "true")
            assert done.returncode == (0 if shares else BUSY), (name, mode, done.stderr)

    def let_go(self):
        assert {self.library.unlock(lease) for lease in self.leases.values()} == {"ok"}
        for job in self.jobs.values():
            job.popen.stdin.close()
            assert job.wait() == 0


def test_clients_on_the_other_versions_sidecar_exclude_each_other(redis, old, new):
    pods = [version.sidecar(redis, **lasting(TTL)) for version in (old, new)]
    wait_until_ready(pods)
    both = Clients(new, pods[0]), Clients(old, pods[1])
    for rivals, holders in itertools.permutations(both):
        rivals.are_excluded_by(holders)

    redis.restart()

    stays_true(lambda: all(clients.hold() for clients in both), TTL)
    wait_until_ready(pods)
    for rivals, holders in itertools.permutations(both):
        rivals.are_excluded_by(holders)
    for rivals, holders in itertools.permutations(both):
        holders.let_go()
        for name, lease in holders.leases.items():
            assert rivals.library.lock(name).token > lease.token


def test_each_command_reports_on_the_other_versions_sidecar(redis, old, new):
    for command, served_by in itertools.permutations((old, new)):
        pod = served_by.sidecar(redis)
        name = f"held-by-{pod.identity}"
        token = pod.session().acquire(name).token
        for words in (["status"], ["list"], ["inspect", name]):
            done = command.command(pod, *words, "--json")
            assert done.returncode == 0, done.stderr
            assert name in done.stdout and str(token) in json.dumps(json.loads(done.stdout))
        assert "one holder" in command.command(pod, "doctor").stdout
        assert command.command(pod, "revoke", name).returncode == 0


def without_times(lock):
    fields = ("identity", "token", "hold_count", "revoked", "gone")
    holders = sorted(tuple(getattr(each, field) for field in fields) for each in lock.holders)
    return lock.name, lock.mode, lock.permits, lock.holder_count, holders, list(lock.waiting)


@on_each_topology
def test_all_that_the_old_version_stored_is_read_whole(world, old, new, kind):
    topology = topology_of(world, kind)
    writer, first, second = (old.sidecar(topology).session() for _ in range(3))
    held = EveryKind(writer)
    first.acquire("shared", **SHARED)
    writer.unlock(writer.acquire("report", min_hold=600))
    crashing = writer.pod.session()
    crashing.acquire("crashed", crash_delay=600)
    crashing.close()
    revoked = writer.acquire("revoked")
    assert writer.revoke("revoked") == 1
    queue = [] if kind == "redlock" else [first, second]
    waiters = []
    for place, session in enumerate(queue, 1):
        waiters.append(session.start_acquire("plain"))
        wait_until(lambda place=place: len(writer.inspect("plain").waiting) == place)
    wait_until(lambda: writer.inspect("crashed").holders[0].gone)
    wait_until(lambda: writer.inspect("entered").holders[0].hold_count == 2)

    reader = new.sidecar(topology)
    wait_until_ready([reader])
    reader = reader.session()

    stored, read = writer.list(), reader.list()
    assert sorted(map(without_times, read.values())) == sorted(map(without_times, stored.values()))
    for name in stored:
        assert without_times(reader.inspect(name)) == without_times(writer.inspect(name))
    assert (read["shared"].mode, read["shared"].holder_count) == (pb.MODE_SHARED, 2)
    assert list(read["plain"].waiting) == [session.pod.identity for session in queue]
    assert [(each.token, each.revoked) for each in read["revoked"].holders] == [
        (revoked.token, True)
    ]
    for name in ("report", "crashed"):
        (holder,) = read[name].holders
        assert holder.gone and 500 < seconds(holder.remaining_ttl) <= 600
        assert reader.busy(name).holder == writer.pod.identity

    # The new version takes its place behind the old one's waiters, and its revocation is heard.
    last = reader.start_acquire("plain")
    wait_until(lambda: not queue or len(writer.inspect("plain").waiting) == 3)
    assert reader.revoke("plain") == 1
    assert writer.wait_for_loss(held.leases[0])[0].reason == pb.LOSS_REASON_REVOKED
    writer.release(held.leases[0])
    for session, waiter in zip(queue, waiters, strict=True):
        assert waiter.result() and not last.done
        session.unlock(waiter)
    assert last.result().token > held.leases[0].token


def test_watches_of_both_versions_hear_of_the_holders_of_both(world, redis, old, new):
    pods = [version.sidecar(redis) for version in (new, old)]
    wait_until_ready(pods)
    sessions, watches = [pod.session() for pod in pods], {}
    # The present version watches alone, then both do, and then it marks a name once more.
    for name, observer in zip("abc", [*sessions, sessions[0]], strict=True):
        watches[name] = observer.watch(name)
        watches[name].event("lock")
        for holder, (watched, watch) in itertools.product(sessions, watches.items()):
            # Unless it is told, a watch looks again only after a third of its TTL.
            lease = holder.acquire(watched)
            watch.next(lambda event: event.lock.holder_count == 1, timeout=5)
            holder.unlock(lease)
            watch.next(lambda event: event.lock.holder_count == 0, timeout=5)

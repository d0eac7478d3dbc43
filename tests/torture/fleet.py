"""The processes of a torture run: Redis in some topology, three pods, and two workers in each."""

import contextlib
import functools
import itertools
import json
import re
import signal
import subprocess
import threading
import time

import redis

from conformance.registry import registration
from support.api import pb
from support.paths import program
from support.providers import PROVIDERS
from support.topologies import Cluster, Redlock, SentinelGroup, ask, single
from support.waiting import now, wait_until
from torture.history import History, note
from torture.named import Named
from torture.network import Network

C = "c"
TTL = 2.0
PODS = 3
WORKERS_PER_POD = 2
PERMITS = 2
REST = 0.2  # the mean pause of a worker's thread between two locks
NAMES = ("leader", "stock:a", "stock:b", "stock:{c}", "table", "pool", "cron", "fragile")
PREFIX = "sidelock:"
RECORD = PREFIX + "__sidelock__"
RECENT_BYTES = 200_000
# For what takes a TTL or two, on a machine that is overloaded and among further faults.
PATIENCE = 30 * TTL


def _brisk_sentinels(world, **settings):
    """They notice within a second, not ten, that a replica is back or that a stall has passed."""
    group = SentinelGroup(world, **settings)
    for sentinel in group.sentinels:
        with contextlib.suppress(redis.ResponseError):  # before Redis 7
            ask(sentinel, "SENTINEL", "DEBUG", "INFO-PERIOD", 1000, "TILT-PERIOD", 1000)
    return group


TOPOLOGIES = {
    "single": single,
    "named": Named,
    "anonymous": functools.partial(Named, provider=PROVIDERS["kvrocks"]),  # no run_id
    "sentinel": _brisk_sentinels,
    "cluster": functools.partial(Cluster, replicas=1),
    "redlock": Redlock,
}


def _puppet_env(client):
    entry = registration(client)
    command = [str(word) for word in entry.command()]
    return getattr(entry, "ENV", {}) | {"TORTURE_PUPPET": json.dumps(command)}


class ProductError(Exception):
    """Sidelock crashed or stood still. Unlike trouble with Redis, this always ends the run."""


def must_be_running(process):
    if not process.running:
        raise ProductError(f"{process.command[0]} ended by itself:\n{process.log[-4000:]}")
    return process


def terminate(process, insist=False):
    """SIGTERM, which must end it cleanly. To `insist` repeats it, so no session is awaited."""
    must_be_running(process).signal(signal.SIGTERM)
    deadline = now() + PATIENCE
    status = None
    while status is None and now() < deadline:
        try:
            status = process.wait(0.1)
        except subprocess.TimeoutExpired:
            if insist:
                process.signal(signal.SIGTERM)
    # One that has only just started has no handler yet.
    if status not in (0, -signal.SIGTERM):
        raise ProductError(f"SIGTERM gave {status} for {process.command}:\n{process.log[-4000:]}")


class Pod:
    """Whoever stops or starts its processes, or disturbs its links, holds `turn`."""

    def __init__(self):
        self.sidecar = None
        self.workers = []
        self.turn = threading.Lock()


class Fleet:
    """`sidecar` and `worker` are the programs' paths, if they are not the usual ones.
    The `clients` take turns at being a new worker's.

    No fault touches the `elder`, if there is one, so that a live sidecar remembers the past.
    """

    def __init__(self, world, topology, seed, sidecar=None, worker=None, settle=TTL, clients=(C,)):
        self._puppets = {client: _puppet_env(client) for client in clients if client != C}
        self._next_clients = itertools.cycle(clients)
        self.clients = clients
        self.world = world
        self.topology = topology
        self.history_path = world.folder / "history"
        self.history_path.touch()
        self.network = Network(world)
        self.redis = TOPOLOGIES[topology](world, network=self.network, steppable=True)
        for server in self.redis.servers:
            # A CONFIG REWRITE during an eviction must not make that outlast a restart.
            server.command += ["--maxmemory", "0", "--maxmemory-policy", "noeviction"]
        self.spare = self._make_spare()
        self.elder = None
        self._seeds = itertools.count(seed * 100_000)
        self._sidecar_program = sidecar or program("sidelockd")
        self._worker_program = worker or program("torture_worker")
        self._settle = settle
        self.pods = [self.start(Pod()) for _ in range(PODS)]

    def _make_spare(self):
        """A server that is not started yet. As a replica, it gives Sentinels no way to reach it."""
        spare = self.world.redis(config=f"replica-announce-port {self.world.port()}", start=False)
        self.network.members.append(spare)
        return spare

    def start(self, pod, workers=WORKERS_PER_POD, ttl=TTL, settle=None, client=None):
        """Gives the pod a new identity."""
        flags = {"ttl": ttl, "settle": settle or self._settle}
        with self.network.joining:
            binary = self._sidecar_program
            pod.sidecar = self.world.sidecar(self.redis, wait=None, binary=binary, **flags)
            self.network.members.append(pod.sidecar)
        self.note("event", "join", pod.sidecar.identity, ttl)
        pod.workers = [self.start_worker(pod, ttl, client) for _ in range(workers)]
        return pod

    def start_worker(self, pod, ttl=TTL, client=None):
        client = client or next(self._next_clients)
        seed = next(self._seeds)
        label = f"{pod.sidecar.identity}.{client}-{seed}"
        permits = 0 if self.topology == "redlock" else PERMITS
        settings = (label, seed, int(ttl * 1000), int(REST * 1000), permits)
        binary = self._worker_program if client == C else program("torture_puppeteer")
        env = pod.sidecar.client_env | self._puppets.get(client, {})
        worker = self.world.spawn(binary, self.history_path, *settings, env=env)
        worker.label = label
        return worker

    def kill_worker(self, worker):
        self.note("kill", worker.label)
        must_be_running(worker).kill()

    @property
    def workers(self):
        return [worker for pod in self.pods for worker in pod.workers]

    @property
    def younger_pods(self):
        return [pod for pod in self.pods if pod is not self.elder]

    def leader(self):
        """The identity that was last granted "leader", or None if that was long ago."""
        recent = self.records(max(self.mark() - RECENT_BYTES, 0))
        grants = re.findall(r" grant ([^ .]+)\.\S+ .* leader $", "".join(recent), re.MULTILINE)
        return grants[-1] if grants else None

    def leading_pod(self):
        leader = self.leader()
        return next((pod for pod in self.pods if pod.sidecar.identity == leader), None)

    def _claim(self, random):
        """Mostly a pod with a long lease to lose."""
        while True:
            pod = (random.random() < 0.5 and self.leading_pod()) or random.choice(self.pods)
            if pod.turn.acquire(blocking=False):
                return pod
            time.sleep(0.02)

    @contextlib.contextmanager
    def some_pod(self, random):
        """Has the turn of a pod during the block."""
        pod = self._claim(random)
        try:
            yield pod
        finally:
            pod.turn.release()

    def appoint_elder(self, random):
        """The old one stays until the new one knows all that it knew."""
        pod = self._claim(random)
        self.wait_for_grants(self.mark(), workers=pod.workers[:1])
        must_be_running(pod.sidecar).wait_for_state(pb.REDIS_STATE_READY, PATIENCE)
        self.dismiss_elder()
        self.elder = pod
        self.note("event", "elder", pod.sidecar.identity)

    def dismiss_elder(self):
        if self.elder:
            self.elder.turn.release()
        self.elder = None

    def note(self, *words):
        note(self.history_path, *words)

    def mark(self):
        """The offset at which the history ends now."""
        return self.history_path.stat().st_size

    def records(self, start=0):
        """The complete records from that offset on."""
        with self.history_path.open(encoding="latin-1", newline="\n") as file:
            file.seek(start)
            yield from (line for line in file if line.endswith("\n"))

    def history(self):
        return History(self.records())

    def wait_for_grants(self, start, names=(), workers=()):
        """Until each name, and each worker, has had a grant since that offset of the history."""
        missing = {*names, *(worker.label for worker in workers)}

        def granted():
            nonlocal start
            for record in self.records(start):
                start += len(record)
                if (fields := record.split())[1:2] == ["grant"]:
                    missing.difference_update([fields[2].partition("/")[0], *fields[10:]])
            return not missing

        with contextlib.suppress(AssertionError):
            wait_until(granted, timeout=PATIENCE)
        if missing:
            raise ProductError(f"progress: no grant for {sorted(missing)}")

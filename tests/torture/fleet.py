"""The processes of a torture run: Redis in some topology, three pods, and two workers in each."""

import itertools
import re
import signal
import threading

from support.paths import program
from support.topologies import Cluster, Redlock, SentinelGroup, single
from torture.history import History, note
from torture.network import Network

TTL = 2.0
PODS = 3
WORKERS_PER_POD = 2
PERMITS = 2
REST = 0.2  # the mean pause of a worker's thread between two locks
NAMES = ("leader", "stock:a", "stock:b", "stock:{c}", "table", "pool", "cron", "fragile")
PREFIX = "sidelock:"
RECENT_BYTES = 200_000

TOPOLOGIES = {
    "single": single,
    "sentinel": SentinelGroup,
    "cluster": lambda world, **settings: Cluster(world, replicas=1, **settings),
    "redlock": Redlock,
}


class Pod:
    """Whoever stops or starts its processes holds `turn`."""

    def __init__(self, sidecar):
        self.sidecar = sidecar
        self.workers = []
        self.turn = threading.Lock()


class Fleet:
    """`sidecar` and `worker` name the programs."""

    def __init__(
        self, world, topology, seed, sidecar="sidelockd", worker="torture_worker", settle=TTL
    ):
        self.world = world
        self.topology = topology
        self.history_path = world.folder / "history"
        self.history_path.touch()
        self.network = Network(world)
        self.redis = TOPOLOGIES[topology](world, network=self.network)
        self._seeds = itertools.count(seed * 10_000)
        self._worker_program = program(worker)
        self.pods = [self._start_pod(program(sidecar), settle) for _ in range(PODS)]
        for pod in self.pods:
            pod.workers = [self.start_worker(pod) for _ in range(WORKERS_PER_POD)]

    def _start_pod(self, binary, settle):
        sidecar = self.world.sidecar(self.redis, wait=None, binary=binary, ttl=TTL, settle=settle)
        self.network.members.append(sidecar)
        return Pod(sidecar)

    def start_worker(self, pod):
        seed = next(self._seeds)
        label = f"{pod.sidecar.identity}.{seed}"
        permits = 0 if self.topology == "redlock" else PERMITS
        settings = (label, seed, int(TTL * 1000), int(REST * 1000), permits)
        worker = self.world.spawn(
            self._worker_program, self.history_path, *settings, env=pod.sidecar.client_env
        )
        worker.label = label
        return worker

    @property
    def workers(self):
        return [worker for pod in self.pods for worker in pod.workers]

    def leading_pod(self):
        """The one that was last granted "leader", or None if that was long ago."""
        recent = self.records(max(self.history_path.stat().st_size - RECENT_BYTES, 0))
        grants = re.findall(r" grant (\S+)\.\d+/.* leader $", "".join(recent), re.MULTILINE)
        return next((pod for pod in self.pods if [pod.sidecar.identity] == grants[-1:]), None)

    def some_pod(self, random):
        """Mostly one with a long lease to lose."""
        pod = random.choice(self.pods)
        return (random.random() < 0.5 and self.leading_pod()) or pod

    def note(self, kind, subject):
        note(self.history_path, kind, subject)

    def records(self, start=0):
        """The complete records from that offset on."""
        with self.history_path.open(encoding="latin-1", newline="\n") as file:
            file.seek(start)
            yield from (line for line in file if line.endswith("\n"))

    def history(self):
        return History(self.records())

    def stop_workers(self):
        for worker in self.workers:
            must_be_running(worker).signal(signal.SIGTERM)
        for worker in self.workers:
            assert worker.wait() == 0, f"a worker did not end cleanly:\n{worker.log}"


def must_be_running(process):
    assert process.running, f"{process.command[0]} ended by itself:\n{process.log[-4000:]}"
    return process

"""Fleets of many real sidecars with default settings, each fleet on one Redis of its own."""

import contextlib
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from bench.cores import Cores
from bench.drivers import PATIENCE, BenchError, cpu_seconds
from bench.failover import pause_ms, wait_until_resumed
from bench.outages import restart
from bench.parties import DEFAULT_SETTINGS, Place, Sidelock, first_session
from bench.report import number, section
from bench.stage import Site, Stage, wait_out_first_use
from support.waiting import now, wait_until
from support.world import World

SETTLE = 30
LEASES_PER_POD = 100
IDLE_SECONDS = 30  # three check-ins of an idle sidecar
HOLDING_SECONDS = 10  # one renewal of each lease
NEWCOMERS = 9
RESTARTS = 3
SURGE = 0.1  # the share of the pods that a rollout replaces at once
RECORD = "sidelock:__sidelock__"

Figures = dict[str, float]


@dataclass
class Usage:
    seconds: float = 0
    redis_cpu: float = 0
    redis_bytes: float = 0
    pods_cpu: tuple[float, ...] = ()


@contextlib.contextmanager
def _usage(server: Any, pods: list[Any]) -> Iterator[Usage]:
    """What is used during the block."""

    def counters() -> list[float]:
        stats = server.client.info("stats")
        traffic = stats["total_net_input_bytes"] + stats["total_net_output_bytes"]
        return [now(), cpu_seconds(server.pid), traffic, *(cpu_seconds(pod.pid) for pod in pods)]

    usage, before = Usage(), counters()
    yield usage
    growth = [later - earlier for earlier, later in zip(before, counters(), strict=True)]
    usage.seconds, usage.redis_cpu, usage.redis_bytes = growth[:3]
    usage.pods_cpu = tuple(growth[3:])


def _rates(state: str, usage: Usage) -> Figures:
    millicores = [1000 * cpu / usage.seconds for cpu in usage.pods_cpu]
    return {
        f"{state}: Redis's CPU, millicores": 1000 * usage.redis_cpu / usage.seconds,
        f"{state}: Redis's traffic, kB/s": usage.redis_bytes / 1000 / usage.seconds,
        f"{state}: a sidecar's CPU, mean, millicores": statistics.mean(millicores),
        f"{state}: a sidecar's CPU, worst, millicores": max(millicores),
    }


class Fleet:
    """It has one pod until it grows. Each measure_ step returns its figures."""

    def __init__(self, world: World, site: Site, size: int) -> None:
        self.size = size
        self._world, self._site = world, site
        [self._server] = site.servers
        self.pods = [self._start_pod()]
        self._sessions: list[Any] = []
        self._killed_at = 0.0

    def _start_pod(self) -> Any:
        return self._world.sidecar(self._site.target, wait=None, **DEFAULT_SETTINGS)

    def _start_pods(self, count: int) -> list[Any]:
        pods = [self._start_pod() for _ in range(count)]
        wait_out_first_use(pods)
        return pods

    def _stop_pods(self, pods: list[Any]) -> None:
        for pod in pods:
            pod.hang_up_clients()
            pod.signal(signal.SIGTERM)
        for pod in pods:
            if pod.wait(PATIENCE):
                raise BenchError(f"a sidecar did not exit cleanly:\n{pod.log}")

    def _waves(self, count: int) -> list[int]:
        wave = max(1, round(SURGE * self.size))
        return [min(wave, count - done) for done in range(0, count, wave)]

    def _listed(self) -> int:
        return sum(field.startswith("@") for field in self._server.client.hkeys(RECORD))

    def measure_idle(self) -> Figures:
        for wave in self._waves(self.size - 1):
            self.pods += self._start_pods(wave)
        time.sleep(SETTLE / 6)
        with _usage(self._server, self.pods) as usage:
            time.sleep(IDLE_SECONDS)
        memory = max(pod.memory for pod in self.pods) / 2**20
        return _rates("Idle", usage) | {"Idle: a sidecar's memory, worst, MiB": memory}

    def measure_newcomers(self) -> Figures:
        times = []
        for _ in range(NEWCOMERS):
            time.sleep(0.5)
            start = now()
            pod = self._start_pod()
            session = first_session(pod)
            call = session.start_acquire("first")
            session.unlock(call.result(PATIENCE))
            times.append(1000 * (call.call.times[0] - start))
            self._stop_pods([pod])
        return {
            "A new pod's first grant, median, ms": statistics.median(times),
            "A new pod's first grant, worst, ms": max(times),
        }

    def measure_rollout(self) -> Figures:
        with _usage(self._server, []) as usage:
            for wave in self._waves(self.size):
                self.pods += self._start_pods(wave)
                self._stop_pods(self.pods[:wave])
                del self.pods[:wave]
        return {
            "Rollout: its length, s": usage.seconds,
            "Rollout: Redis's CPU for each pod, ms": 1000 * usage.redis_cpu / self.size,
            "Rollout: Redis's traffic for each pod, kB": usage.redis_bytes / 1000 / self.size,
            "Rollout: departed pods on the roster": self._listed() - self.size,
        }

    def measure_holding(self) -> Figures:
        for pod in self.pods:
            session = pod.session()
            calls = [session.start_acquire(f"{pod.identity}:{n}") for n in range(LEASES_PER_POD)]
            for call in calls:
                call.result(PATIENCE)
            self._sessions.append(session)
        with _usage(self._server, self.pods) as usage:
            time.sleep(HOLDING_SECONDS)
        return _rates(f"{LEASES_PER_POD} leases each", usage)

    def _pause_after_restart(self, probe: Sidelock) -> tuple[float, int]:
        """And how many leases Redis lacked when it granted again."""
        probe.play("probe", Place("single", None, [], {"probe": self.pods[0]}), "probe")
        wait_until_resumed(probe, now())
        answered = restart(self._server)
        wait_until(lambda: probe.said["granted"][-1] > answered, "a grant", PATIENCE)
        missing = self.size * LEASES_PER_POD - self._server.client.dbsize()
        wait_until_resumed(probe, now())
        until = now()
        return pause_ms(probe.stop()["granted"], answered, until), max(missing, 0)

    def measure_restarts(self) -> Figures:
        probe = Sidelock(self._world)
        pauses, missing = zip(
            *(self._pause_after_restart(probe) for _ in range(RESTARTS)), strict=True
        )
        lost = sum(len(session.losses) for session in self._sessions)
        return {
            "Empty restart: the pause, median, ms": statistics.median(pauses),
            "Empty restart: the pause, worst, ms": max(pauses),
            "Empty restart: leases lost or not written back": lost + sum(missing),
        }

    def kill_all_but_one(self) -> None:
        while len(self.pods) > 1:
            self.pods[-1].kill()
            self.pods.pop().hang_up_clients()
        self.pods[0].hang_up_clients()
        self._killed_at = now()

    def measure_leftovers(self) -> Figures:
        with contextlib.suppress(AssertionError):
            patience = self._killed_at + 2 * SETTLE - now()
            wait_until(lambda: self._listed() == 1, timeout=patience)
        return {"Killed pods on the roster a minute later": self._listed() - 1}


def measure(sizes: list[int], say: Callable[[str], None]) -> str:
    """The table. A fleet shares the machine only with one idle pod of each other fleet."""
    with World() as world:
        cores = Cores(world)
        cores.place("free")
        lone = Fleet(world, Stage(world, cores).site("tls"), 1)
        fleets = [Fleet(world, Stage(world, cores).site("near"), size) for size in sizes]
        wait_out_first_use([fleet.pods[0] for fleet in (lone, *fleets)])
        columns: dict[Fleet, Figures] = {fleet: {} for fleet in (lone, *fleets)}

        def take(fleet: Fleet, step: Callable[[Fleet], Figures]) -> None:
            figures = step(fleet)
            columns[fleet] |= figures
            for name, value in figures.items():
                say(f"{fleet.size:5} pods  {name}: {number(value)}")

        take(lone, Fleet.measure_idle)
        for fleet in fleets:
            for step in STEPS:
                take(fleet, step)
            fleet.kill_all_but_one()
        for fleet in fleets:
            take(fleet, Fleet.measure_leftovers)

    lines = [
        [name, *(number(each[name]) if name in each else "" for each in columns.values())]
        for name in columns[fleets[0]]
    ]
    return section("Fleets", ["Sidecars", "1, on TLS", *(f"{n:,}" for n in sizes)], lines, 1)


# The restarts follow the rollout, whose departed pods they must not wait for.
STEPS = (
    Fleet.measure_idle,
    Fleet.measure_newcomers,
    Fleet.measure_rollout,
    Fleet.measure_holding,
    Fleet.measure_restarts,
)

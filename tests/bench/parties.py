"""The pods of each lock in a failover row. Each is a client of its own, and plays one part.

    hold     takes the lock, says "held", and keeps it. It says "lost" if it learns that it did.
    rival    tries that lock every 50 ms, and says "entered" when it is granted.
    probe    tries a new name every 10 ms, also while earlier tries hang, and says "granted".

A peer's program reads "PART TOPOLOGY HOST:PORT,... NAME" for each pod, and prints what they say.
On "stop" it ends them all, and says "stopped".
"""

import collections
import contextlib
import itertools
import subprocess
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from bench.drivers import PATIENCE, BenchError, java
from support.client import BusyError
from support.paths import BUILD, program
from support.transport import RpcError
from support.waiting import now, wait_until
from support.world import World

PROBE_INTERVAL, RIVAL_INTERVAL = 0.01, 0.05
DEFAULT_SETTINGS: dict[str, Any] = {"settle": None}


@dataclass
class Place:
    """Where a row's Redis is."""

    topology: str  # single, sentinel or cluster
    target: Any  # what World.sidecar takes
    addresses: list[str]  # for the peers
    pods: dict[str, Any] = field(default_factory=dict)  # Sidelock's sidecars, by their parts


class Party:
    def __init__(self) -> None:
        self.said: dict[str, list[float]] = collections.defaultdict(list)  # when, by word

    def play(self, part: str, place: Place, name: str) -> None:
        raise NotImplementedError

    def stop(self) -> dict[str, list[float]]:
        """Ends its pods, and returns all that they said."""
        raise NotImplementedError

    def wait_for(self, word: str) -> None:
        wait_until(lambda: self.said[word], f'"{word}"', PATIENCE)


class Peer(Party):
    def __init__(self, world: World, kind: str) -> None:
        super().__init__()
        command = {"go": [BUILD / "go/failover"], "java": java("Failover")}[kind]
        pipe = subprocess.PIPE
        self._process = world.spawn(*command, stdin=pipe, stdout=pipe, text=True, bufsize=1)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self._process.popen.stdout:
            self.said[line.strip()].append(now())

    def _tell(self, *words: str) -> None:
        if not self._process.running:
            raise BenchError(f"a peer's program ended:\n{self._process.log[-2000:]}")
        print(*words, file=self._process.popen.stdin)

    def play(self, part: str, place: Place, name: str) -> None:
        self._tell(part, place.topology, ",".join(place.addresses), name)

    def stop(self) -> dict[str, list[float]]:
        self._tell("stop")
        self.wait_for("stopped")
        said, self.said = self.said, collections.defaultdict(list)
        return said


def first_session(sidecar: Any) -> Any:
    """As soon as a starting sidecar listens."""
    while sidecar.running:
        with contextlib.suppress(OSError):
            return sidecar.session()
        time.sleep(0.0005)
    raise BenchError(f"a sidecar ended:\n{sidecar.log}")


class Sidelock(Party):
    """The holder is `sidelock run`, as the library must resume its lease from a new sidecar."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world = world
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def play(self, part: str, place: Place, name: str) -> None:
        if part not in place.pods:
            place.pods[part] = self._world.sidecar(place.target, wait=None, **DEFAULT_SETTINGS)
        elif not place.pods[part].running:
            place.pods[part].start(wait=None)
        job = {"hold": self._hold, "rival": self._rival, "probe": self._probe}[part]
        thread = threading.Thread(target=job, args=(place.pods[part], name), daemon=True)
        self._threads.append(thread)
        thread.start()

    def stop(self) -> dict[str, list[float]]:
        self._stopping.set()
        while self._threads:
            self._threads.pop().join()
        self._stopping.clear()
        said, self.said = self.said, collections.defaultdict(list)
        return said

    def _hold(self, sidecar: Any, name: str) -> None:
        command = (program("sidelock"), "run", name, "--", "sleep", "infinity")
        holder = self._world.spawn(*command, env=sidecar.client_env)
        [token] = wait_until(lambda: [each.token for each in sidecar.inspect(name).holders])
        self.said["held"].append(now())
        while holder.running and not self._stopping.wait(PROBE_INTERVAL):
            pass
        if not holder.running or [each.token for each in sidecar.inspect(name).holders] != [token]:
            self.said["lost"].append(now())
        holder.popen.terminate()
        holder.wait()

    def _rival(self, sidecar: Any, name: str) -> None:
        self._try(first_session(sidecar), itertools.repeat(name), RIVAL_INTERVAL, "entered")

    def _probe(self, sidecar: Any, name: str) -> None:
        session = first_session(sidecar)
        # The first call waits, so that a new pod's first grant is not rounded up to the interval.
        first = session.start_acquire(f"{name}:first")
        names = (f"{name}:{number}" for number in itertools.count())
        self._try(session, names, PROBE_INTERVAL, "granted", first)

    def _try(self, session: Any, names: Any, interval: float, word: str, *begun: Any) -> None:
        calls = list(begun)
        while not self._stopping.wait(interval):
            for call in [each for each in calls if each.done]:
                calls.remove(call)
                with contextlib.suppress(BusyError, RpcError):
                    session.start_release(call.result())
                    self.said[word].append(call.call.times[0])
            calls.append(session.start_acquire(next(names), wait=0))
        session.close()

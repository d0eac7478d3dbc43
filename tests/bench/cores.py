"""Which core each process runs on. docs/performance.md gives the reasons.

together   the application, its sidecars and Redis share one core
apart      Redis and the delay proxy have a second core to themselves
free       the kernel decides, and the cores may idle
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from support.paths import program
from support.world import World

PLACEMENTS = ("together", "apart", "free")
ALL = sorted(os.sched_getaffinity(0))
# The first core takes most interrupts, and a neighbour may be a thread of the same core.
POD, REDIS = ALL[-1], ALL[(len(ALL) - 1) // 2]


def _pin(pid: int, cores: Iterable[int]) -> None:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), cores)


class Cores:
    """`forced` is a placement to use in place of each row's own."""

    def __init__(self, world: World, forced: str | None = None) -> None:
        self.forced = forced
        self._spinner = world.spawn(program("bench-spinner"), *{POD, REDIS})
        world.callback(os.sched_setaffinity, 0, ALL)

    def place(self, placement: str, pod: Iterable[int] = (), redis: Iterable[int] = ()) -> None:
        """Takes process ids. This process counts as the pod's, and so does what it starts."""
        if placement == "free":
            self._spinner.pause()
            pod_cores = redis_cores = ALL
        else:
            # A kernel that shares the CPU out by session would give the spinner half of it.
            with contextlib.suppress(OSError):
                Path(f"/proc/{self._spinner.pid}/autogroup").write_text("19")
            self._spinner.resume()
            pod_cores, redis_cores = [POD], [REDIS if placement == "apart" else POD]
        for pid in (os.getpid(), *pod):
            _pin(pid, pod_cores)
        for pid in redis:
            _pin(pid, redis_cores)

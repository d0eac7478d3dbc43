"""The programs that lock and unlock. Each takes a job in three steps: see c/driver.c."""

import ctypes
import json
import os
import resource
import select
import subprocess
import time
from pathlib import Path
from typing import Any

from bench.rows import Words
from support.paths import BUILD, ROOT
from support.world import World

# Enough for a peer that lost a wake-up to wait out its TTL.
PATIENCE = 90.0
DEFAULTS: Words = {"callers": 1, "seconds": 0.01}
# The lower thresholds let the slow rows reach the optimising compiler within their warm-up.
# A JVM that counts one core starts a thread for each asynchronous task.
JVM = [
    *("java", "-XX:+UseParallelGC", "-Xms1g", "-Xmx1g"),
    *("-XX:CompileThresholdScaling=0.2", "-XX:ActiveProcessorCount=2"),
]
PYTHON = [
    *("env", f"PYTHONPATH={ROOT}/client/python"),
    *(BUILD / "python/bin/python", ROOT / "tests/bench/python/driver.py"),
]


class BenchError(Exception):
    """A measurement cannot be trusted, or cannot be taken."""


def cpu_seconds(pid: int) -> float:
    """Of all its threads. /proc counts in ticks of 10 ms, which is too coarse for a short round."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"process {pid} has ended")
    return time.clock_gettime(clock.value)


def java(main_class: str) -> list[str]:
    return [*JVM, "-cp", f"{BUILD}/java/classes:{BUILD}/java/lib/*", main_class]


class Driver:
    """Two builds are compared through the C driver, so only that one comes from `build`."""

    def __init__(self, world: World, kind: str, build: Path) -> None:
        command = {
            "c": [build / "tests/bin/bench-driver"],
            "go": [BUILD / "go/driver"],
            "java": java("Driver"),
            "node": ["node", BUILD / "node/driver.js"],
            "python": PYTHON,
        }[kind]
        pipe = subprocess.PIPE
        self.process = world.spawn(*command, stdin=pipe, stdout=pipe, text=True, bufsize=1)
        self.pids = [self.process.pid]
        self._job = ""
        self._seconds = 0.0

    def fileno(self) -> int:
        return int(self.process.popen.stdout.fileno())

    def answer(self) -> str:
        if not select.select([self], [], [], self._seconds + PATIENCE)[0]:
            raise BenchError(f"no answer to: {self._job}")
        if not (line := self.process.popen.stdout.readline()):
            raise BenchError(f"{self.process.log.strip()}\nThat ended the job: {self._job}")
        return str(line)

    def submit(self, words: Words) -> None:
        """The answer comes once the job is set up."""
        words = DEFAULTS | words
        self._job = " ".join(f"{key}={value}" for key, value in words.items())
        self._seconds = float(words["seconds"])
        self.process.resume()
        print(self._job, file=self.process.popen.stdin)

    def prepare(self, words: Words) -> None:
        self.submit(words)
        self.answer()

    def proceed(self) -> None:
        print(file=self.process.popen.stdin)

    def run(self) -> None:
        self.proceed()
        self.answer()

    def finish(self) -> Any:
        """Returns the tally. Until the next job the driver is stopped, so that its compiler and its
        collector take nothing from the other contenders."""
        self.proceed()
        tally = json.loads(self.answer())
        self.process.pause()
        return tally

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)


def _command_line(words: Words, caller: int, run: int) -> list[str]:
    name = str(words["name"]) if "hot" in words else f"{words['name']}:{caller}"
    if "work" in words:
        return [str(words["work"]), *([name] if words["work"] == "inspect" else [])]
    options = {"shared": ["-s"], "permits": [f"--permits={words.get('permits')}"]}.get(
        str(words.get("mode")), []
    )
    if "value_bytes" in words:
        options += ["--value", "v" * int(words["value_bytes"])]
    if "once_ms" in words:
        name, options = f"{name}/{run}", ["--once", f"{words['once_ms']}ms"]
    names = [name, *(f"{name}:{extra}" for extra in range(1, int(words.get("names", 1))))]
    padded = [name.ljust(int(words.get("name_bytes", 0)), "-") for name in names]
    return ["run", *options, *padded, "--", "true"]


class CommandDriver:
    """Runs the `sidelock` command again and again, for all its callers at once."""

    def __init__(self, build: Path) -> None:
        self._path = str(build / "bin/sidelock")
        self.pids: list[int] = []
        self._words: Words = {}
        self._times: list[int] = []

    def prepare(self, words: Words) -> None:
        self._words = DEFAULTS | words
        self._times = []

    def run(self) -> None:
        path = self._path
        callers = range(int(self._words["callers"]))
        env = os.environ | {"SIDELOCK_SOCKET": str(self._words["pods"]).split(",")[0]}
        silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        while sum(self._times) < float(self._words["seconds"]) * 1e9:
            lines = [_command_line(self._words, each, len(self._times)) for each in callers]
            start = time.perf_counter_ns()
            pids = [
                os.posix_spawn(path, [path, *each], env, file_actions=silence) for each in lines
            ]
            statuses = [os.waitpid(pid, 0)[1] for pid in pids]
            self._times.append(time.perf_counter_ns() - start)
            if any(statuses):
                raise BenchError(f"this failed: sidelock {' '.join(lines[0])}")

    def finish(self) -> Any:
        times = sorted(self._times)
        runs = len(times) * int(self._words["callers"])
        return {
            "pairs": runs * float(self._words["seconds"]) * 1e9 / sum(times),
            "grants": runs,
            "overlaps": 0,
            "p50_ns": times[len(times) // 2],
            "p99_ns": times[len(times) * 99 // 100],
            "worst_ns": times[-1],
        }

    def cpu_seconds(self) -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

"""The line that says where, and against which versions, a run was measured."""

import os
import platform
import re
from pathlib import Path

from bench.stage import Stage

HERE = Path(__file__).parent


def _find(pattern: str, path: Path | str) -> str:
    match = re.search(pattern, Path(path).read_text())
    return match[1] if match else "unknown"


def describe(stage: Stage, rounds: int, seconds: float) -> str:
    near, far = stage.site("near"), stage.site("far")
    model = _find(r"model name\s*: (.*)", "/proc/cpuinfo")
    virtual = ", virtual" if " hypervisor" in Path("/proc/cpuinfo").read_text() else ""
    redisson = _find(r"redisson</artifactId>\s*<version>(.*)<", HERE / "java/pom.xml")
    redsync = _find(r"redsync/v4 v(\S+)", HERE / "go/go.mod")
    rueidis = _find(r"redis/rueidis v(\S+)", HERE / "go/go.mod")
    redis_py = _find(r"\nredis==(\S+)", HERE.parents[1] / "scripts/packages/pip-bench.txt")
    redlock, semaphore = (
        _find(f'"{name}": "(.*)"', HERE / "node/package.json")
        for name in ("redlock", "redis-semaphore")
    )
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores ({model}{virtual}) that clients,"
        f" sidecars and Redis share, with {platform.freedesktop_os_release()['PRETTY_NAME']},"
        f" Redis {near.servers[0].client.info()['redis_version']}, Redisson {redisson},"
        f" redsync {redsync}, rueidislock {rueidis}, redis-py {redis_py}, redlock {redlock} and"
        f" redis-semaphore {semaphore}. A PING takes {near.round_trip_ms():.3f} ms"
        f" on loopback and {far.round_trip_ms():.3f} ms through the delay proxy. Medians of"
        f" {rounds} rounds of {seconds:g} s."
    )

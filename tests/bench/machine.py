"""The line that says where, and against which versions, a run was measured."""

import platform
import re
from pathlib import Path

from bench import cores
from bench.stage import Stage

HERE = Path(__file__).parent


def _find(pattern: str, path: Path | str) -> str:
    match = re.search(pattern, Path(path).read_text())
    return match[1] if match else "unknown"


def describe(stage: Stage, rounds: int, seconds: float) -> str:
    near, far = stage.site("near"), stage.site("far")
    placed = f" Every row is placed as {stage.cores.forced}." if stage.cores.forced else ""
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
        f"Measured on {len(cores.ALL)} cores ({model}{virtual}), with"
        f" {platform.freedesktop_os_release()['PRETTY_NAME']},"
        f" Redis {near.servers[0].client.info()['redis_version']}, Redisson {redisson},"
        f" redsync {redsync}, rueidislock {rueidis}, redis-py {redis_py}, redlock {redlock} and"
        f" redis-semaphore {semaphore}. A PING takes {far.ping_ms:.3f} ms through the delay proxy."
        f" Each figure is the median of at least {rounds} rounds. The usual turn lasts"
        f" {seconds:g} s.{placed}"
    )

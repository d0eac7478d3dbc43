"""The real Redisson, in each version that Sidelock is tested with."""

import contextlib
import fcntl
import functools
import os
import subprocess
from pathlib import Path

import pytest

from interop.redisson.agent import Redisson
from packages.java.builds import MAVEN, QUICK_JVM
from support.paths import BUILD
from support.world import World

HERE = Path(__file__).parent
# One worker runs all tests of a version, and so starts its only JVM. The first waits for Maven.
VERSIONS = [
    pytest.param(
        version, marks=[pytest.mark.all, pytest.mark.timeout(400), pytest.mark.xdist_group(version)]
    )
    for version in ("4.8.0", "3.52.0")
]


def build(version):
    """Returns the class path. Parallel workers share the result, and Maven's repository."""
    folder = BUILD / "redisson" / version
    folder.mkdir(parents=True, exist_ok=True)
    built, path = folder / "Agent.class", f"{folder}:{folder}/lib/*"
    with (folder.parent / "lock").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        newest = max((HERE / source).stat().st_mtime for source in ("Agent.java", "pom.xml"))
        if not built.exists() or built.stat().st_mtime < newest:
            maven = [*MAVEN, "dependency:copy-dependencies"]
            settings = [f"-Dredisson.version={version}", f"-DoutputDirectory={folder}/lib"]
            javac = ["javac", "-Xlint:all,-path", "-Werror", "-cp", path, "-d", folder]
            env = os.environ | {"JAVA_TOOL_OPTIONS": " ".join(QUICK_JVM)}
            for command in ([*maven, *settings], [*javac, "Agent.java"]):
                subprocess.run(command, cwd=HERE, env=env, check=True)
    return path


@pytest.fixture(scope="session")
def agents():
    """Gives the socket of a version's JVM, which starts when it is first asked for."""
    with World() as world:

        @functools.cache
        def agent(version):
            path = world.folder / f"{version}.sock"
            jvm = world.spawn("java", *QUICK_JVM, "-cp", build(version), "Agent", path)
            jvm.wait_for_log("listening")
            return path

        yield agent


@pytest.fixture(params=VERSIONS)
def connect(request, agents, world):
    """Makes Redisson clients that end with the test."""
    path = agents(request.param)

    def client(server, **settings):
        return world.enter_context(contextlib.closing(Redisson(path, server.url, **settings)))

    return client


@pytest.fixture
def redisson(connect, redis):
    return connect(redis)


@pytest.fixture
def sidecar(world, redis):
    return world.sidecar(redis, redisson=True)

"""Version 0.1, built from the repository's own history, and applications of either version."""

import fcntl
import shutil
import subprocess

import pytest

from integration.library.puppet import Puppet
from support.paths import BUILD, ROOT
from support.process import environment

COMMIT = "acc5d5e35487f14baf2172bce028707c11522fab"
FOLDER = ROOT / "build/release-0.1"
TARGETS = ["sidelockd", "sidelock", "library_puppet"]


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, env=environment(), **options)
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, f"{command} failed:\n{output[-4000:]}"
    return done.stdout


def _build():
    found = subprocess.run(["git", "-C", ROOT, "cat-file", "-e", COMMIT], capture_output=True)
    if found.returncode != 0:
        pytest.fail(
            f"version 0.1 is built from commit {COMMIT}, which this copy lacks: "
            "test in a clone with its history (git fetch --unshallow)",
            pytrace=False,
        )
    shutil.rmtree(FOLDER, ignore_errors=True)
    source = FOLDER / "source"
    source.mkdir(parents=True)
    _run("tar", "-xC", source, input=_run("git", "-C", ROOT, "archive", COMMIT))
    # Without optimisation it builds in half the time.
    _run("cmake", "-S", source, "-B", FOLDER / "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None")
    _run("cmake", "--build", FOLDER / "build", "--target", *TARGETS)


def build_once():
    """The first worker builds it while the others wait, and later runs find it."""
    FOLDER.parent.mkdir(exist_ok=True)
    with FOLDER.with_name(f"{FOLDER.name}.lock").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        if not (FOLDER / COMMIT).exists():
            _build()
            (FOLDER / COMMIT).touch()


class Application(Puppet):
    """The library's Puppet, from any build."""

    def __init__(self, world, sidecar, program):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = world.spawn(program, env=sidecar.client_env, **pipes)
        world.callback(self._end)


class Version:
    """Starts the programs of one build."""

    def __init__(self, world, build):
        self.world = world
        self.sidelockd = build / "bin/sidelockd"
        self._build = build

    def sidecar(self, redis, **flags):
        return self.world.sidecar(redis, wait="socket", binary=self.sidelockd, **flags)

    def application(self, sidecar):
        return Application(self.world, sidecar, self._build / "tests/bin/library_puppet")

    def command(self, sidecar, *words):
        return self.world.run(self._build / "bin/sidelock", *words, env=sidecar.client_env)

    def job(self, sidecar, *words):
        """A `run` whose command has started, and ends when its input does."""
        command = [self._build / "bin/sidelock", "run", *words, "--", "sh", "-c", "echo on; cat"]
        job = self.world.spawn(*command, env=sidecar.client_env, stdin=subprocess.PIPE)
        job.wait_for_log("on\n")
        return job


def old_version(world):
    build_once()
    return Version(world, FOLDER / "build")


def new_version(world):
    return Version(world, BUILD)

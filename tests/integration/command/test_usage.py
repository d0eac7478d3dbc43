"""Help, mistakes, and `install`: what needs no sidecar."""

import os
import re
import stat
import subprocess

import pytest

from integration.command.helpers import UNAVAILABLE, USAGE
from support.paths import BUILD, ROOT, program

COMMANDS = [
    "run",
    "status",
    "top",
    "inspect",
    "list",
    "watch",
    "revoke",
    "pods",
    "health",
    "doctor",
    "install",
]
RUN = ["--", "touch", "ran"]


@pytest.fixture
def sidelock(world):
    def call(*words, **options):
        env = {"SIDELOCK_SOCKET": world.folder / "absent.sock"}
        return world.run(program("sidelock"), *words, env=env, cwd=world.folder, **options)

    return call


def test_each_command_has_help_and_the_manual_has_its_options(sidelock):
    overview = sidelock("--help")
    assert overview.returncode == 0
    assert re.findall(r"^  (\w+) ", overview.stdout, re.MULTILINE) == COMMANDS
    manual = (ROOT / "docs/command.md").read_text()
    for command in COMMANDS:
        done = sidelock(command, "--help")
        assert done.returncode == 0
        assert done.stdout.startswith(f"Usage: sidelock {command} ")
        assert max(map(len, done.stdout.splitlines())) <= 80
        for option in re.findall(r"--[a-z-]+", done.stdout):
            assert option in manual
    assert sidelock("help", "RUN").stdout == sidelock("run", "-h").stdout


def test_version(sidelock):
    assert re.fullmatch(r"sidelock \d+\.\d+\.\d+\n", sidelock("--version").stdout)
    assert sidelock("-V").stdout == sidelock("--VERSION\r").stdout == sidelock("--version").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Usage: sidelock COMMAND"),
        (["--socket"], "Usage: sidelock COMMAND"),
        (["lock"], "'lock' is not a command; begin with one of these\nUsage: "),
        (["\x1b[0m"], r"'\x1b[0m' is not a command"),
        (["run"], "a lock name is missing"),
        (["run", *RUN], "a lock name is missing"),
        (["run", "job"], "the command is missing"),
        (["run", "job", "--"], "the command is missing"),
        (["run", "job", "touch", "ran"], "put -- between"),
        (["run", "job", "ls", "-h"], "put -- between"),
        (["run", "job", "sh", "-c", "touch ran"], "put -- between"),
        (["run", "job", "-c", "true", *RUN], "not both"),
        (["run", "--frobnicate", "job", *RUN], "run does not take '--frobnicate'"),
        (["run", "\N{EN DASH}n", "job", *RUN], "typographic dash"),
        (["run", "job", "\N{EM DASH}", "touch", "ran"], "typographic dash"),
        (["run", "job", "-w"], "-w needs a value"),
        (["run", "-w", "soon", "job", *RUN], "--wait 'soon': it is not a duration"),
        (["run", "-w", "-1", "job", *RUN], "cannot be negative"),
        (["run", "-n", "-w", "1", "job", *RUN], "give one of them"),
        (["run", "-s", "--permits", "2", "job", *RUN], "one mode"),
        (["run", "--permits", "0", "job", *RUN], "from 1 to 100000"),
        (["run", "--permits", "2.5", "job", *RUN], "a whole number"),
        (["run", "-E", "256", "job", *RUN], "from 0 to 255"),
        (["run", "--max-hold", "0", "job", *RUN], "at least 100ms"),
        (["run", "", *RUN], "name is empty"),
        (["run", "job", "", *RUN], "name is empty"),
        (["run", "x" * 1025, *RUN], "too long"),
        (["run", b"caf\xe9", *RUN], "not valid UTF-8"),
        (["run", *map(str, range(65)), *RUN], "at most 64"),
        (["run", "--socket", "/" + "x" * 200, "job", *RUN], "107 bytes"),
        (["inspect"], "inspect needs a NAME"),
        (["inspect", "a", "b"], "unexpected argument 'b'"),
        (["watch", ""], "name is empty"),
        (["status", "--redis"], "status does not take '--redis'"),
        (["revoke", "--if-token", "0", "job"], "a whole number from 1"),
        (["revoke", "--if-token", "", "job"], "a whole number from 1"),
        (["revoke", "--if-token", "-18446744073709551615", "job"], "a whole number from 1"),
        (["install", ""], "name is empty"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(world, sidelock, words, cause):
    done = sidelock(*words)
    assert (done.returncode, done.stdout) == (USAGE, "")
    assert cause in done.stderr
    assert not (world.folder / "ran").exists()


@pytest.mark.parametrize(
    "words",
    [
        ["run", "-n", "-q", "-E", "0", "job", *RUN],
        ["status"],
        ["inspect", "job"],
        ["list"],
        ["revoke", "job"],
        ["health"],
        ["doctor"],
    ],
    ids=lambda words: words[0],
)
def test_a_missing_sidecar_is_unavailable(world, sidelock, words):
    done = sidelock(*words)
    assert (done.returncode, done.stdout) == (UNAVAILABLE, "")
    assert "absent.sock" in done.stderr
    assert not (world.folder / "ran").exists()


def test_output_that_cannot_be_written_is_a_failure(sidelock):
    with open("/dev/full", "w") as full:
        done = sidelock("--version", stdout=full)
    assert done.returncode == 71
    assert "No space left" in done.stderr


def test_install_makes_a_copy_that_anyone_can_run(world, sidelock):
    assert sidelock("install", "shared/bin/", umask=0o077).returncode == 0
    copy = world.folder / "shared/bin/sidelock"
    assert copy.read_bytes() == program("sidelock").read_bytes()
    for path in (copy, copy.parent, copy.parent.parent):
        assert stat.S_IMODE(path.stat().st_mode) == 0o755


def test_install_replaces_a_running_copy_and_itself(world, sidelock):
    sidelock("install", "bin")
    copy = world.folder / "bin/sidelock"
    running = world.spawn(copy, "watch", "--socket", world.folder / "absent.sock", "job")
    running.wait_for_log("unavailable")
    assert sidelock("install", "bin").returncode == 0
    assert world.run(copy, "install", copy.parent).returncode == 0
    assert world.run(copy, "--version").returncode == 0
    assert running.running
    assert os.listdir(copy.parent) == ["sidelock"]


def test_a_failed_install_leaves_nothing(world, sidelock):
    (world.folder / "bin/sidelock").mkdir(parents=True)
    done = sidelock("install", "bin")
    assert done.returncode == 73
    assert "cannot write bin/sidelock: Is a directory" in done.stderr
    assert os.listdir(world.folder / "bin") == ["sidelock"]


def test_the_program_is_static_unless_it_has_sanitizers():
    sanitized = re.search(r"SIDELOCK_SANITIZE:\w+=\w", (BUILD / "CMakeCache.txt").read_text())
    headers = subprocess.check_output(["readelf", "-l", program("sidelock")], text=True)
    assert ("INTERP" in headers) == bool(sanitized)

"""`sidelock status` and `sidelock list` print as they read, in flat memory."""

import json
import os
import subprocess

import pytest

from integration.limits.floods import MIB, hold_all, needs_optimised_build, padded
from support.paths import program

COMMANDS = [["status"], ["status", "--json"], ["list"], ["list", "--json"]]


def names_in(command, output):
    if command == ["status", "--json"]:
        return [lease["names"][0] for lease in json.loads(output)["leases"]]
    if command == ["list", "--json"]:
        return [lock["name"] for lock in json.loads(output)["locks"]]
    return [line.split()[0] for line in output.splitlines() if line.startswith("0")]


def run_measured(world, sidecar, command):
    """Its output, and its peak of resident memory while it waits to write the last of that."""
    process = world.spawn(
        program("sidelock"), *command, env=sidecar.client_env, stdout=subprocess.PIPE
    )
    pieces, peak = [], 0
    with process.popen.stdout as pipe:
        while piece := pipe.read(256 * 1024):
            pieces.append(piece)
            try:
                peak = int(process.status_field("VmHWM")) * 1024
            except TypeError:
                continue  # It has ended.
    assert process.wait() == 0, process.log
    return b"".join(pieces).decode(), peak


@pytest.fixture
def sidecar(world, redis):
    return world.sidecar(redis)


@pytest.fixture
def many(sidecar):
    """Enough names for several parts."""
    held = hold_all(sidecar.session(), lambda at: [padded(at, 1000)], 3000)
    return [names[0] for names, _ in held]


def test_a_report_in_parts_has_every_entry(world, sidecar, many):
    for command in COMMANDS:
        assert sorted(names_in(command, run_measured(world, sidecar, command)[0])) == many


@pytest.mark.parametrize("command", ["status", "list"])
def test_a_report_that_breaks_off_fails_and_is_no_json(world, sidecar, many, command):
    process = world.spawn(
        program("sidelock"), command, "--json", env=sidecar.client_env, stdout=subprocess.PIPE
    )
    with process.popen.stdout as pipe:
        first = pipe.read(1)
        sidecar.kill()
        output = first + pipe.read()

    assert process.wait() == 69
    with pytest.raises(json.JSONDecodeError):
        json.loads(output)


@pytest.mark.parametrize(
    "count",
    [
        pytest.param(
            int(os.environ.get("SIDELOCK_TEST_LEASES", "50000")), marks=needs_optimised_build
        )
    ],
)
def test_the_commands_memory_is_flat(world, redis, count):
    sidecar = world.sidecar(redis, ttl="10m")
    hold_all(sidecar.session(), lambda at: [padded(at, 12)], count)

    for command in COMMANDS:
        output, peak = run_measured(world, sidecar, command)
        assert len(set(names_in(command, output))) == count
        print(f"{command} takes {peak / MIB:.1f} MiB")
        assert 0 < peak < 6 * MIB, f"{command} takes {peak // MIB} MiB"

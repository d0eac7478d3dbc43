"""Processes whose CLOCK_BOOTTIME differs, and the messages of a sidecar that has such a clock."""

import os
import subprocess

import pytest

from support.api import pb
from support.waiting import now

DAY = 86400

# A wrapper. Only a clock that is ahead can be had on a machine that has just started.
A_DAY_AHEAD = [
    "unshare",
    *(["--map-root-user"] if os.geteuid() else []),
    "--time",
    f"--boottime={DAY}",
]

needs_time_namespaces = pytest.mark.skipif(
    subprocess.run([*A_DAY_AHEAD, "true"], capture_output=True).returncode != 0,
    reason="time namespaces are not allowed here; the tests with a scripted sidecar stand in",
)


def reading(lead=0, age=0):
    """What a clock that is `lead` ahead of this one read `age` ago, in nanoseconds."""
    return round((now() + lead - age) * 1e9)


def validity(held_for, grace=0.2, lead=0, age=0):
    """From a sidecar whose clock is `lead` ahead of this one, as it was sent `age` ago."""
    message = pb.Validity(held_until_boottime_nanos=reading(lead + held_for, age))
    message.held_for.FromNanoseconds(round(max(held_for, 0) * 1e9))
    message.grace.FromNanoseconds(round(grace * 1e9))
    return message

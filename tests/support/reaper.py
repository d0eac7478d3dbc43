"""Cleans up after a pytest process, however that ends.

It reads "+GROUP START" and "-GROUP START" lines. When its input closes, it kills the process groups
that are still listed and removes the folder in its argument.
"""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path


def start_of(pid):
    """When a process started, in clock ticks; None if there is none."""
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])
    return None


def kill_group(group, start):
    """Once a group has ended, its number can pass to a process of another test."""
    if start_of(group) in (start, None):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    groups = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(tuple(map(int, line[1:].split())))
    for group in groups:
        kill_group(*group)
    shutil.rmtree(sys.argv[1], ignore_errors=True)

#!/usr/bin/python3
"""Tortures real sidecars, clients and Redis on loopback, and checks the history.

The topologies run side by side. It uses the programs in $SIDELOCK_BUILD.
The seed fixes the order of the faults, not their timing.
"""

import argparse
import concurrent.futures
import contextlib
import ctypes
import io
import os
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from conformance.registry import NAMES
from support.world import World
from torture.fleet import TOPOLOGIES, Fleet
from torture.ordeal import torture
from torture.schedule import ALL_FAULTS

FAULTS = {fault.__name__: fault for fault in ALL_FAULTS}
PR_SET_PDEATHSIG = 1


def _stand_apart():
    """Linux shares the CPU among sessions, and each program under test has its own. The network
    must keep up with them all, so it gets one too. It still ends with this script."""
    os.setsid()
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def run(topology, options):
    """Returns whether the promises held, and a report."""
    kept = options.keep / topology if options.keep else Path(tempfile.mkdtemp(prefix="torture-"))
    try:
        # A World prints the end of every log, which suits only pytest.
        with contextlib.redirect_stdout(io.StringIO()), World() as world:
            copy = {"ignore": shutil.ignore_patterns("*.sock"), "dirs_exist_ok": True}
            world.callback(shutil.copytree, world.folder, kept, **copy)
            fleet = Fleet(world, topology, options.seed, options.sidecar, clients=options.clients)
            faults = {FAULTS[name] for name in options.faults}
            figures = torture(fleet, options.seed, options.minutes * 60, faults)
    except Exception:
        return False, f"{traceback.format_exc()}The history and the logs are in {kept}\n"
    if not options.keep:
        shutil.rmtree(kept)
    return True, "".join(f"{name:24}{value}\n" for name, value in figures.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topology", choices=TOPOLOGIES, nargs="+", default=list(TOPOLOGIES))
    parser.add_argument("--clients", choices=NAMES, nargs="+", default=NAMES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the logs, also of runs that pass")
    parser.add_argument("--sidecar", type=Path, help="another sidelockd than the build's")
    parser.add_argument(
        "--faults",
        choices=FAULTS,
        nargs="+",
        default=list(FAULTS),
        metavar="FAULT",
        help=f"only these, of: {', '.join(sorted(FAULTS))}",
    )
    options = parser.parse_args()

    failed = False
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    count = len(options.topology)
    with concurrent.futures.ProcessPoolExecutor(count, initializer=_stand_apart) as processes:
        runs = {processes.submit(run, each, options): each for each in options.topology}
        for done in concurrent.futures.as_completed(runs):
            held, report = done.result()
            failed |= not held
            print(f"{runs[done]}: {'no violation' if held else 'FAILED'}\n{report}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

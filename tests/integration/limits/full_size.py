"""Runs each limit at its full size, and prints the CPU seconds of the sidecar and of Redis.

SIDELOCK_BUILD=build/release PYTHONPATH=tests /usr/bin/python3 -m integration.limits.full_size
"""

import argparse
import contextlib
import io

from integration.limits.crowds import KINDS, Life
from support.world import World


def run(kind, count, name_size):
    logs = io.StringIO()
    with contextlib.redirect_stdout(logs), World() as world:
        life = Life(world, count, name_size)
        kind(life)
        memory = int(life.sidecar.status_field("VmHWM")) // 1024
    steps = ", ".join(f"{step} {own:.2f}+{redis:.2f}" for step, (own, redis) in life.costs.items())
    print(f"{count} {kind.__name__} of {name_size} bytes, {memory} MiB: {steps}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="all unless given")
    parser.add_argument("--name-sizes", type=int, nargs="+", default=[8, 1024])
    parser.add_argument("--fraction", type=float, default=1, help="of each limit")
    options = parser.parse_args()
    by_name = {kind.__name__: kind for kind in KINDS}
    for name_size in options.name_sizes:
        for kind in [by_name[name] for name in options.kinds] or KINDS:
            run(kind, int(KINDS[kind] * options.fraction), name_size)


if __name__ == "__main__":
    main()

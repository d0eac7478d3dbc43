"""Measures a nearly full sidecar under real CPU limits, in a cgroup of its own. Needs root:

SIDELOCK_BUILD=build/release PYTHONPATH=tests /usr/bin/python3 -m deploy.throttling 20 50 100
"""

import contextlib
import io
import itertools
import os
import sys
from pathlib import Path

from integration.limits.floods import finish_all, hold_all, lock_and_release, resumes
from integration.process.scraping import fetch
from support.api import Code
from support.transport import RpcError
from support.waiting import now
from support.world import World

LEASES = 50_000
BATCH = 500
PERIOD_MICROSECONDS = 100_000  # The kubelet's.


def make_cgroup(world, millicores):
    root, quota = Path("/sys/fs/cgroup"), millicores * PERIOD_MICROSECONDS // 1000
    is_v2 = (root / "cgroup.controllers").exists()
    folder = (root if is_v2 else root / "cpu") / f"sidelock-{os.getpid()}"
    folder.mkdir()
    world.callback(folder.rmdir)
    (folder / ("cpu.max" if is_v2 else "cpu.cfs_quota_us")).write_text(str(quota))
    return folder


def throttled_share(cgroup):
    counts = dict(map(str.split, (cgroup / "cpu.stat").read_text().splitlines()))
    return int(counts["nr_throttled"]) / int(counts["nr_periods"])


def least_time_left(session):
    """What its leases had left, at worst, when a heartbeat came to extend them."""
    events = zip(session.events.times, session.events.messages, strict=False)
    beats = [(at, event.heartbeat.validity.held_until_boottime_nanos / 1e9) for at, event in events]
    pairs = itertools.pairwise(beat for beat in beats if beat[1])
    return min(until - at for (_, until), (at, _) in pairs)


def flood(session, seconds, between=lambda: None):
    """Returns the locks a second, and how many batches had a release that was not confirmed."""
    start, batches, late = now(), 0, 0
    while now() < start + seconds:
        batches += 1
        try:
            lock_and_release(session, [f"flood:{batches}:{at}" for at in range(BATCH)])
        except RpcError as error:
            if error.code != Code.UNAVAILABLE:
                raise
            late += 1
        between()
    return batches * BATCH / (now() - start), late


def measure(world, millicores):
    cgroup = make_cgroup(world, millicores)
    enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', cgroup / "cgroup.procs"]
    port = world.port()
    flags = {"metrics": f"127.0.0.1:{port}", "max_memory": "64Mi"}
    sidecar = world.sidecar(world.redis(), wrapper=enter, **flags)
    holder, flooder = sidecar.session(), sidecar.session()
    held = hold_all(holder, lambda at: [f"order:{at}"], LEASES)

    probes = []

    def probe():
        asked = now()
        fetch(port)
        probes.append(now() - asked)

    rate, late = flood(flooder, holder.ttl, probe)
    left, lost = least_time_left(holder), len(holder.losses)

    start = now()
    again = sidecar.restart().session()
    answers = finish_all(again, resumes(again, holder, held))
    assert all(answer.HasField("lease") for answer in answers)
    return (
        f"{len(held)} leases, {lost} lost, {left:.1f} s left at least; {rate:.0f} locks a second; "
        f"{late} batches were confirmed late; the slowest probe took {max(probes):.2f} s; "
        f"all were resumed in {now() - start:.1f} s; "
        f"throttled in {throttled_share(cgroup):.0%} of the periods"
    )


if __name__ == "__main__":
    for limit in sys.argv[1:]:
        # The world prints its logs as it ends.
        with contextlib.redirect_stdout(io.StringIO()), World() as started:
            figures = measure(started, int(limit))
        print(f"{limit}m: {figures}", flush=True)

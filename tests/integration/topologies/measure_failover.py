"""Prints the table of pauses in docs/redis.md. It takes about two minutes, nearly all waiting.

PYTHONPATH=tests /usr/bin/python3 tests/integration/topologies/measure_failover.py
"""

import concurrent.futures
import contextlib
import io
import itertools
import time

from integration.topologies.scenes import is_refused, name_on
from support.api import pb
from support.topologies import Cluster, SentinelGroup
from support.waiting import now, wait_until
from support.world import World

TTL = 30
DETECTION = 5


def longest_gap(session, name, seconds):
    """Between two grants, trying every 50 ms."""
    grants = [now()]
    while now() < grants[0] + seconds:
        if not is_refused(session, name):
            grants.append(now())
        time.sleep(0.05)
    return max(later - earlier for earlier, later in itertools.pairwise([*grants, now()]))


def measure(kind, planned):
    with World() as world, concurrent.futures.ThreadPoolExecutor() as background:
        topology = SentinelGroup(world) if kind == "Sentinel" else Cluster(world, replicas=1)
        topology.detect_failures_in(DETECTION)
        sidecar = world.sidecar(topology, wait="socket", ttl=TTL, settle=TTL)
        sidecar.wait_for_state(pb.REDIS_STATE_READY, 2 * TTL)
        old = topology.primaries[0]
        name = "stock" if kind == "Sentinel" else name_on(topology, old)
        session = sidecar.session()
        lease = session.acquire(f"{{sidelock:{name}}}held")
        wait_until(lambda: not is_refused(session, name))
        gap = background.submit(longest_gap, session, name, 2 * TTL)
        if planned:
            topology.fail_over(old)
        else:
            old.kill()
        pause, kept = gap.result(), session.holds(lease)
    event = "planned" if planned else "primary killed"
    return f"| {kind}, {event} | {pause:.1f} s | {'kept' if kept else 'lost'} |"


def quietly(case):
    """A World prints its logs when it ends."""
    with contextlib.redirect_stdout(io.StringIO()):
        return measure(*case)


if __name__ == "__main__":
    cases = list(itertools.product(["Sentinel", "Cluster"], [True, False]))
    with concurrent.futures.ProcessPoolExecutor(len(cases)) as pool:
        print(*pool.map(quietly, cases), sep="\n")

"""One torture run: faults, healing, and the verdict."""

import collections
import concurrent.futures
import contextlib
import random
import threading
import time

from support.topologies import is_primary
from support.waiting import now, wait_until
from torture import checker
from torture.fleet import NAMES, TTL, must_be_running
from torture.history import SHARED
from torture.pod_faults import POD_FAULTS
from torture.redis_faults import REDIS_FAULTS, strike

RECOVERY_PATIENCE = 20 * TTL
# A run that did less than this has shown nothing.
LEAST_GRANTS_PER_SECOND = 3
LEAST_FAULTS_PER_SECOND = 500 / 1800


def _deal(faults, chance, stop, whole_deck):
    """Goes through the faults again and again, each time in another order."""
    while faults:
        for fault in chance.sample(faults, len(faults)):
            if stop.is_set() and not whole_deck:
                return
            yield fault
        whole_deck = False


def _strike_pods(fleet, faults, chance):
    for fault in faults:
        pod = fleet.some_pod(chance)
        with pod.turn:
            fleet.note("fault", fault.__name__)
            fault(fleet, pod, chance)
        time.sleep(chance.uniform(0, TTL / 2))


def _strike_redis(fleet, faults, chance):
    for fault in faults:
        fleet.note("fault", fault.__name__)
        start = fleet.history_path.stat().st_size
        strike(fleet, fault, chance)
        # Mostly let it settle, or there would be few grants. Sometimes strike while it does.
        if chance.random() < 0.8:
            wait_for_grants(fleet, start, ["leader"])
            time.sleep(chance.uniform(0, TTL))


@contextlib.contextmanager
def faults(fleet, seed, pod_faults=POD_FAULTS, redis_faults=None, whole_deck=True):
    """Strikes pods and Redis side by side during the block; with `whole_deck`, until each fault has
    struck once. Gives a function that waits, and ends early if a fault raised an exception."""
    if redis_faults is None:
        redis_faults = REDIS_FAULTS[fleet.topology]
    wait_for_grants(fleet, 0, NAMES)
    stop = threading.Event()
    lanes = []
    with concurrent.futures.ThreadPoolExecutor() as threads:
        for lane, deck in ((_strike_pods, pod_faults), (_strike_redis, redis_faults)):
            chance = random.Random(f"{seed} {lane.__name__}")
            lanes.append(threads.submit(lane, fleet, _deal(deck, chance, stop, whole_deck), chance))
        try:
            yield lambda seconds: concurrent.futures.wait(lanes, seconds, "FIRST_EXCEPTION")
        finally:
            stop.set()
    for lane in lanes:
        lane.result()


def wait_for_grants(fleet, start, names, workers=()):
    """Until each name, and each worker, has had a grant since that offset of the history."""
    missing = {*names, *(worker.label for worker in workers)}

    def granted():
        nonlocal start
        for record in fleet.records(start):
            start += len(record)
            if (fields := record.split())[1] == "grant":
                missing.difference_update([fields[2].partition("/")[0], *fields[9:]])
        return not missing

    with contextlib.suppress(AssertionError):
        wait_until(granted, timeout=RECOVERY_PATIENCE)
    assert not missing, f"progress: no grant for {sorted(missing)}"


def _check_leftovers(fleet):
    """The sidecars still run, so a key that one of them renews for nobody would stay."""

    def leftovers():
        primaries = filter(is_primary, fleet.redis.servers)
        left = [key for server in primaries for key in server.lock_keys()]
        for pod in fleet.pods:
            status = must_be_running(pod.sidecar).status()
            left += [status] if status.sessions or status.held or status.waiting else []
        return left

    with contextlib.suppress(AssertionError):
        wait_until(lambda: not leftovers(), timeout=3 * TTL)
    assert not leftovers(), f"leftovers: {leftovers()}"


def figures(history):
    leases = history.leases.values()
    counters = checker.FencedCounters(history)
    return {
        "faults": history.faults.total(),
        "grants": len(leases),
        "shared": sum(lease.capacity == SHARED for lease in leases),
        "permits": sum(lease.capacity > 0 for lease in leases),
        "several names": sum(len(lease.names) > 1 for lease in leases),
        "downgrades": sum(lease.downgraded < lease.end for lease in leases),
        "refusals": dict(collections.Counter(call.result for call in history.refusals)),
        "losses": dict(collections.Counter(lease.loss for lease in leases if lease.loss)),
        "fenced writes accepted": counters.writes.total(),
        "fenced writes refused": counters.refused,
        "events": dict(history.events),
        "faults by kind": dict(sorted(history.faults.items())),
    }


def torture(fleet, seed, duration):
    """Returns the figures of a run in which all promises held, or raises AssertionError."""
    try:
        with faults(fleet, seed) as wait:
            started = now()
            wait(duration)
        seconds = now() - started
        wait_for_grants(fleet, fleet.history_path.stat().st_size, NAMES, fleet.workers)
        fleet.stop_workers()
        _check_leftovers(fleet)
    finally:
        # A broken promise matters more than whatever else went wrong.
        history = fleet.history()
        found = checker.violations(history)
        assert not found, "\n".join([f"{len(found)} violations", *found[:20]])

    counts = {"seconds": round(seconds)} | figures(history)
    modes = ["shared", "several names", "downgrades"]
    modes += [] if fleet.topology == "redlock" else ["permits"]
    assert all(counts[mode] for mode in modes), f"a mode was never granted: {counts}"
    if fleet.topology in ("sentinel", "cluster"):
        assert history.events["promotion"], f"no failover came about: {counts}"
    assert counts["grants"] >= LEAST_GRANTS_PER_SECOND * duration, f"too few grants: {counts}"
    assert counts["faults"] >= LEAST_FAULTS_PER_SECOND * duration, f"too few faults: {counts}"
    return counts

"""One torture run: faults, healing, and the verdict."""

import collections
import contextlib

from support.waiting import now, wait_until
from torture import checker, epochs
from torture.fleet import NAMES, PATIENCE, must_be_running, terminate
from torture.history import SHARED
from torture.schedule import ALL_FAULTS, Schedule

# A run that did less than this has shown nothing.
LEAST_GRANTS_PER_SECOND = 3
LEAST_FAULTS_PER_SECOND = 500 / 1800
MOST_ABANDONED_SHARE = 0.15


def _check_leftovers(fleet):
    """The sidecars still run, so a key that one of them renews for nobody would stay."""

    def leftovers():
        left = [key for server in fleet.redis.primaries for key in server.lock_keys()]
        for pod in fleet.pods:
            status = must_be_running(pod.sidecar).status()
            left += [status] if status.sessions or status.held or status.waiting else []
        return left

    with contextlib.suppress(AssertionError):
        wait_until(lambda: not leftovers(), timeout=PATIENCE)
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
        "epochs": epochs.figures(history),
        "events": dict(sorted(history.events.items())),
        "abandoned faults": dict(history.abandoned),
        "faults by kind": dict(sorted(history.faults.items())),
    }


def _check_reach(fleet, history, counts, duration):
    modes = ["shared", "several names", "downgrades"]
    modes += [] if fleet.topology == "redlock" else ["permits"]
    assert all(counts[mode] for mode in modes), f"a mode was never granted: {counts}"
    assert set(counts["grants by client"]) == set(fleet.clients), f"a client was idle: {counts}"
    if fleet.topology not in ("single", "redlock"):
        assert history.events["promotion"], f"no failover came about: {counts}"
    assert counts["grants"] >= LEAST_GRANTS_PER_SECOND * duration, f"too few grants: {counts}"
    assert counts["faults"] >= LEAST_FAULTS_PER_SECOND * duration, f"too few faults: {counts}"
    assert history.epochs_opened, f"no epoch was heard to open: {counts}"
    abandoned = history.abandoned.total()
    assert abandoned <= MOST_ABANDONED_SHARE * counts["faults"], f"too many abandoned: {counts}"


def torture(fleet, seed, duration, faults=ALL_FAULTS):
    """Returns the figures of a run in which all promises held, or raises an exception."""
    try:
        fleet.wait_for_grants(0, NAMES)
        started = now()
        with epochs.recorded(fleet):
            Schedule(fleet, seed, duration, faults).run()
        seconds = now() - started
        fleet.wait_for_grants(fleet.mark(), NAMES, fleet.workers)
        for worker in fleet.workers:
            terminate(worker)
        _check_leftovers(fleet)
    finally:
        # A broken promise matters more than whatever else went wrong.
        history = fleet.history()
        found = checker.violations(history)
        assert not found, "\n".join([f"{len(found)} violations", *found[:20]])

    counts = {"seconds": round(seconds)} | figures(history)
    clients = (lease.client for lease in history.leases.values())
    counts["grants by client"] = dict(collections.Counter(clients))
    if faults == ALL_FAULTS:
        _check_reach(fleet, history, counts, duration)
    return counts

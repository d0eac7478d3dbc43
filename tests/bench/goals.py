"""What Sidelock aims for. A figure raises KeyError when what it needs was not measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bench.results import Estimate, Results
from bench.rows import FAILOVERS, LANGUAGES, LEASE_LOG, ROWS, Row

Figure = Callable[[Results], tuple[Estimate, str]]  # the value, and what it is compared with
PEERS = {row.key: [each.key for each in row.contenders if each.is_peer] for row in ROWS}


@dataclass(frozen=True)
class Goal:
    title: str
    figure: Figure
    at_least: float = 0
    at_most: float = math.inf
    unit: str = "x"

    def verdict(self, value: Estimate) -> str:
        ends = [self.at_least <= end <= self.at_most for end in (value.low, value.high)]
        return "met" if all(ends) else "unclear" if any(ends) else "missed"


def best(row: str, metric: str = "rate", ours: str = "sidelock", against: str = "") -> Figure:
    """Ours over the best peer's for this metric, or over that of the contender `against`."""

    def figure(results: Results) -> tuple[Estimate, str]:
        peers = {
            peer: results.estimate(row, peer, metric)
            for peer in ([against] if against else PEERS[row])
            if results.has(row, peer)
        }
        peer = (max if metric == "rate" else min)(peers, key=peers.__getitem__, default="")
        return results.estimate(row, ours, metric).over(peers[peer]), peer

    return figure


def growth(row: str, base: str, metric: str, ours: str = "sidelock") -> Figure:
    def figure(results: Results) -> tuple[Estimate, str]:
        usual = results.estimate(base, "sidelock", metric)
        return results.estimate(row, ours, metric).over(usual), "itself"

    return figure


def own(row: str, metric: str) -> Figure:
    return lambda results: (results.estimate(row, "sidelock", metric), "")


def _round_trips(results: Results) -> tuple[Estimate, str]:
    """One free name takes one."""
    ratio, _ = growth("names-20", "names-20", "p50_ms", "sidelock-20")(results)
    return Estimate(*map(round, ratio)), ""


def _longest_ms(row: Row) -> float:
    kind = row.key.split("-")[1]
    return {"planned": 2000, "name": 2000, "new": 50}.get(kind, 1000)


FLAT = 1.25
PACKAGE_RATES = {"one": 0.9, "own": 1.5, "hot": 10}

GOALS = [
    Goal("Hot lock, 0.5 ms: rate", best("hot-far"), 40),
    Goal("Hot lock, 0.5 ms: worst wait", best("hot-far", "worst_ms"), at_most=0.1),
    Goal("Hot lock, loopback: rate", best("hot-near"), 3),
    Goal("Stock sale, 4 pods: rate", best("stock"), 1.75),
    Goal("Stock sale, 32 pods: rate", best("stock-32"), 1.25),
    Goal("Hot lock, 32 pods: rate", best("pods-32"), 0.9),
    Goal("Hot lock, 32 pods: worst wait", best("pods-32", "worst_ms"), at_most=0.13),
    Goal(
        "Hot lock, 32 pods: Redis calls per grant, against 2 pods",
        growth("pods-32", "pods-2", "redis_calls"),
        at_most=FLAT,
    ),
    Goal("64 calls in flight: rate", best("async", ours="sidelock-async"), 3),
    Goal(
        "64 calls in flight: Redis CPU per pair, against the floor",
        best("async", "redis_cpu_us", "sidelock-async", against="hiredis-pipelined"),
        at_most=1.25,
    ),
    Goal("64 threads: rate", best("threads"), 2),
    Goal("64 callers over gRPC: rate", best("threads", ours="sidelock-grpc"), 1),
    Goal(
        "64 threads on a Cluster: rate, against one server",
        growth("topology-64", "topology-64", "rate", "sidelock-cluster"),
        0.8,
    ),
    Goal("One thread, 0.5 ms: rate", best("one-far"), 0.9),
    Goal(
        "One thread, 0.5 ms, unlock not awaited: rate", best("one-far", ours="sidelock-nowait"), 1.7
    ),
    Goal("One thread, loopback: rate", best("one-near"), 0.6),
    Goal("20 free names: round trips", _round_trips, at_most=1, unit=""),
    *(
        Goal(
            f"{row.title}, 0.5 ms: rate of {each.key}",
            best(row.key, ours=each.key),
            PACKAGE_RATES[row.key.rpartition("-")[2]],
        )
        for row in LANGUAGES
        for each in row.contenders
        if each.ours and row.site == "far"
    ),
    Goal("Go, own names, 64 callers, loopback: rate", best("lang-go-loopback"), 1),
    *(
        Goal(
            f"One thread {where}: rate, against one server",
            growth("topology-1", "topology-1", "rate", f"sidelock-{site}"),
            0.9,
        )
        for site, where in (("replica", "with a replica"), ("cluster", "on a Cluster"))
    ),
    *(
        Goal(
            f"{row.title}: rate with --log-leases, against without",
            growth(row.key, row.key, "rate", "sidelock-logged"),
            0.9,
        )
        for row in LEASE_LOG
    ),
    Goal("Redlock, one thread: rate", best("redlock-1"), 1),
    Goal("Redlock, 64 threads: rate", best("redlock-64"), 1),
    *(
        goal
        for mode in ("shared", "permits")
        for goal in (
            Goal(f"{mode.title()}, 4 holders: rate", best(f"{mode}-4"), 2),
            Goal(f"{mode.title()}, 1,000 holders: rate", best(f"{mode}-1000"), 2),
            Goal(
                f"{mode.title()}, 1,000 holders: Redis CPU per pair, against 4",
                growth(f"{mode}-1000", f"{mode}-4", "redis_cpu_us"),
                at_most=FLAT,
            ),
        )
    ),
    Goal("4 permits for 16 threads: rate", best("permits-scarce"), 2),
    Goal(
        "Holder killed: until the next holds", own("killed", "takeover_ms"), at_most=5, unit=" ms"
    ),
    Goal("Idle sidecar: resident memory", own("idle", "memory_mib"), at_most=8, unit=" MiB"),
    Goal("100,000 leases: memory for each", own("held", "bytes_each"), at_most=500, unit=" B"),
    Goal("100,000 leases: a core to renew", own("held", "renewal_percent"), at_most=1, unit="%"),
    *(
        Goal(
            f"100,000 leases: slowest call beside {what}",
            own("held", f"beside_{what.lower()}_ms"),
            at_most=5,
            unit=" ms",
        )
        for what in ("renewals", "Status")
    ),
]

PAUSE_GOALS = [
    Goal(row.title, own(row.key, "pause_ms"), at_most=_longest_ms(row), unit=" ms")
    for row in FAILOVERS
    if row.key != "failover-frozen"
]

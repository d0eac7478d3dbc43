"""Sidelock's rows on this build and on another, which take turns on servers of their own."""

import contextlib
import statistics

from bench.measure import run_once, set_up_row
from bench.report import number, section
from bench.results import Results, Samples
from bench.rows import ROWS, Row
from bench.special import PROCEDURES
from bench.stage import Stage

OTHER = "other:"  # begins the keys of the other build's contenders


def measure(stages: list[Stage], row: Row, rounds: int, seconds: float) -> Samples:
    """`stages` are this build's and the other's."""
    builds = list(zip(("", OTHER), stages, strict=True))
    if row.key in PROCEDURES:
        return {
            prefix + key: samples
            for prefix, stage in builds
            for key, samples in PROCEDURES[row.key](stage, row, rounds, seconds).items()
        }
    samples: Samples = {}
    with contextlib.ExitStack() as stack:
        for stage in stages:
            stack.enter_context(set_up_row(stage, row, seconds))
        for contender in row.contenders:
            for turn in range(rounds):
                for prefix, stage in builds[:: -1 if turn % 2 else 1]:
                    sample = run_once(stage, row, contender, seconds * row.stretch)
                    if row.key.startswith("wide-"):
                        # A short round holds too few whole listings to count them.
                        sample["rate"] = 1000 / sample["each_ms"]
                    samples.setdefault(prefix + contender.key, []).append(sample)
    return samples


def _ratios(results: Results, row: str, key: str, metric: str) -> list[float]:
    """Of each round to the other build's round beside it, so that the machine's drift cancels."""
    values = (results.values(row, prefix + key, metric) for prefix in ("", OTHER))
    return [ours / theirs for ours, theirs in zip(*values, strict=True) if theirs]


def tables(results: Results) -> str:
    rates, others, medians = [], [], []
    for row in ROWS:
        for key in (each.key for each in row.contenders if results.has(row.key, OTHER + each.key)):
            metrics = results.rows[row.key][key][0]
            for metric in ["rate"] if "rate" in metrics else metrics:
                both = [number(results.median(row.key, by + key, metric)) for by in ("", OTHER)]
                if metric != "rate":
                    others.append([row.key, metric, *both])
                elif ratios := _ratios(results, row.key, key, metric):
                    medians.append(statistics.median(ratios))
                    cpu = statistics.median(_ratios(results, row.key, key, "redis_cpu_us"))
                    span = f"{min(ratios):.2f} to {max(ratios):.2f}"
                    rates.append([row.key, key, *both, f"{medians[-1]:.3f}", span, f"{cpu:.2f}"])
    if medians:
        mean = f"{statistics.geometric_mean(medians):.3f}"
        rates.append(["all", "geometric mean", "", "", mean, "", ""])
    header = ["Row", "Lock", "This build", "The other", "Ratio", "Its rounds", "Redis CPU, ratio"]
    return section("Pairs a second", header, rates, 2) + section(
        "Other figures", ["Row", "Figure", "This build", "The other"], others, 2
    )

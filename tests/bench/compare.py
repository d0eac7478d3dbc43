"""The tables of this build beside another. The two take turns, on servers of their own."""

import statistics

from bench.report import number, section
from bench.results import Results, estimate
from bench.rows import ROWS

OTHER = "other:"  # begins the keys of the other build's contenders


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
                    span = "{0.low:.2f} to {0.high:.2f}".format(estimate(ratios))
                    rates.append([row.key, key, *both, f"{medians[-1]:.3f}", span, f"{cpu:.2f}"])
    if medians:
        mean = f"{statistics.geometric_mean(medians):.3f}"
        rates.append(["all", "geometric mean", "", "", mean, "", ""])
    header = ["Row", "Lock", "This build", "The other", "Ratio", "Its spread", "Redis CPU, ratio"]
    return section("Pairs a second", header, rates, 2) + section(
        "Other figures", ["Row", "Figure", "This build", "The other"], others, 2
    )

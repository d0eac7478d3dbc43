"""The samples of a run, as they are saved in JSON."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

Sample = dict[str, float]  # one round, by metric
Samples = dict[str, list[Sample]]  # one row, by contender

CONFIDENCE = 0.9


class Estimate(NamedTuple):
    """A median, and its spread: the range in which the median of endless rounds would lie."""

    median: float
    low: float
    high: float

    def over(self, other: "Estimate") -> "Estimate":
        pairs = (self.median, other.median), (self.low, other.high), (self.high, other.low)
        return Estimate(*(ours / theirs if theirs else math.inf for ours, theirs in pairs))

    @property
    def width(self) -> float:
        """As a share of the median."""
        return (self.high - self.low) / (self.median or 1)


def estimate(rounds: list[float]) -> Estimate:
    """Each round is as likely to fall below the true median as above it. That says how many can be
    left out at either end: none of 7, one of 8, two of 11."""
    values, count = sorted(rounds), len(rounds)
    left_out = 0
    while 2 * sum(math.comb(count, k) for k in range(left_out + 2)) / 2**count <= 1 - CONFIDENCE:
        left_out += 1
    return Estimate(statistics.median(values), values[left_out], values[-1 - left_out])


@dataclass
class Results:
    machine: str = ""
    rows: dict[str, Samples] = field(default_factory=dict)

    def add(self, row: str, samples: Samples) -> None:
        """A contender's new rounds replace its old ones."""
        self.rows.setdefault(row, {}).update(samples)

    def merge(self, path: Path) -> None:
        other = Results(**json.loads(path.read_text()))
        self.machine = other.machine
        for row, samples in other.rows.items():
            self.add(row, samples)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    def has(self, row: str, contender: str) -> bool:
        return contender in self.rows.get(row, {})

    def values(self, row: str, contender: str, metric: str) -> list[float]:
        return [sample[metric] for sample in self.rows[row][contender]]

    def estimate(self, row: str, contender: str, metric: str) -> Estimate:
        return estimate(self.values(row, contender, metric))

    def median(self, row: str, contender: str, metric: str) -> float:
        return statistics.median(self.values(row, contender, metric))

"""The samples of a run, as they are saved in JSON."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

Sample = dict[str, float]  # one round, by metric
Samples = dict[str, list[Sample]]  # one row, by contender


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

    def median(self, row: str, contender: str, metric: str) -> float:
        return statistics.median(self.values(row, contender, metric))

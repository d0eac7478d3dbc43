"""The comparisons as bars, a panel for each."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.report import duration, measured, number
from bench.results import Results
from bench.rows import COMPARISONS, Row

OURS, THEIRS, INK = "#1f6feb", "#9aa4ae", "#24292f"
COLUMNS = 2
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "text.color": INK}
METRICS = {
    "rate": ("pairs a second; longer is better", number),
    "worst_ms": ("worst wait; shorter is better", duration),
}


def _panel(axes: Any, results: Results, row: Row, metric: str) -> None:
    meaning, label = METRICS[metric]
    keys = measured(results, row)
    ours = {each.key for each in row.contenders if each.ours}
    longest = max(results.estimate(row.key, key, metric).high for key in keys)
    for key in keys:
        median, low, high = results.estimate(row.key, key, metric)
        spread = [[median - low], [high - median]]
        color = OURS if key in ours else THEIRS
        axes.barh(key, median, 0.72, xerr=spread, color=color, error_kw={"lw": 0.8, "ecolor": INK})
        axes.text(high + longest * 0.02, key, label(median), va="center")
    axes.set_title(row.title, loc="left", fontsize=9.5, fontweight="bold", pad=15)
    axes.annotate(meaning, (0, 1), (0, 4), "axes fraction", "offset points", color="#57606a")
    axes.set(xlim=(0, longest * 1.2), xticks=[])
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw(results: Results, path: Path) -> bool:
    """False if no row has two contenders to compare."""
    rows = [row for row in COMPARISONS if len(measured(results, row)) > 1]
    panels = []
    for row in rows:
        panels.append((row, "rate"))
        if row.words.get("capacity") == 1:
            panels.append((row, "worst_ms"))
    if not panels:
        return False
    lines = [panels[start : start + COLUMNS] for start in range(0, len(panels), COLUMNS)]
    bars = [max(len(measured(results, row)) for row, _ in line) for line in lines]
    with mpl.rc_context(STYLE):
        figure = Figure((10.5, 0.19 * sum(bars) + 0.6 * len(lines)), layout="constrained")
        grid = figure.add_gridspec(len(lines), COLUMNS, height_ratios=bars)
        for at, (row, metric) in enumerate(panels):
            _panel(figure.add_subplot(grid[at]), results, row, metric)
        figure.savefig(path, metadata={"Date": None})
    return True

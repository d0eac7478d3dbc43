"""The results as Markdown, aligned so that it reads well in a terminal too."""

import contextlib
import math

from bench.goals import GOALS, PAUSE_GOALS, Goal
from bench.results import Results
from bench.rows import (
    COMPARISONS,
    CROWDED,
    FAILOVERS,
    INTERFACES,
    KILLED,
    LANGUAGES,
    LEASE_LOG,
    ROWS,
    WIDE,
    Row,
)

Table = list[list[str]]


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    if not value or math.isinf(value):
        return f"{value:g}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def duration(ms: float) -> str:
    if ms < 1:
        return f"{number(ms * 1000)} µs"
    return f"{number(ms)} ms" if ms < 1000 else f"{number(ms / 1000)} s"


def section(title: str, header: list[str], lines: Table, words: int) -> str:
    """The first `words` columns are text, and the rest figures."""
    if not lines:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * (width - 1) + ("-" if at < words else ":") for at, width in enumerate(widths)]
    table = ""
    for line in (header, rule, *lines):
        cells = (f"{cell:{'<' if at < words else '>'}{widths[at]}}" for at, cell in enumerate(line))
        table += f"| {' | '.join(cells)} |\n"
    return f"## {title}\n\n{table}\n"


def _goal_line(goal: Goal, results: Results) -> list[str]:
    value, against = goal.figure(results)
    wanted = f"≥ {goal.at_least:g}" if goal.at_least else f"≤ {goal.at_most:,.4g}"
    spread = f"{number(value.low)} to {number(value.high)}" if value.low < value.high else ""
    verdict = goal.verdict(value).replace("missed", "**missed**")
    return [
        goal.title,
        against,
        wanted + goal.unit,
        number(value.median) + goal.unit,
        spread,
        verdict,
    ]


def _goals(title: str, goals: list[Goal], results: Results) -> str:
    lines = []
    for goal in goals:
        with contextlib.suppress(KeyError):
            lines.append(_goal_line(goal, results))
    return section(title, ["Work", "Against", "Goal", "Measured", "Spread", "Verdict"], lines, 2)


def measured(results: Results, row: Row) -> list[str]:
    return [each.key for each in row.contenders if results.has(row.key, each.key)]


def _comparison(results: Results, row: Row) -> Table:
    keys = measured(results, row)
    rates = {key: results.median(row.key, key, "rate") for key in keys}
    floors = {each.key for each in row.contenders if each.is_floor}
    fastest = max(set(keys) - floors, key=rates.__getitem__, default="")
    lines = []
    for key in keys:
        mark = "**" if len(keys) > 1 and key == fastest else ""
        waits = ("p50_ms", "p99_ms", "worst_ms")
        costs = ("redis_cpu_us", "client_cpu_us")
        lines.append(
            [
                row.title if key == keys[0] else "",
                f"{key} (the floor)" if key in floors else mark + key + mark,
                mark + number(rates[key]) + mark,
                f"{results.estimate(row.key, key, 'rate').width:.0%}",
                *(duration(results.median(row.key, key, wait)) for wait in waits),
                *(duration(results.median(row.key, key, cost) / 1000) for cost in costs),
            ]
        )
    return lines


def _comparisons(results: Results) -> str:
    header = ["Work", "Lock", "Pairs/s", "Spread", "p50", "p99", "Worst", "Redis CPU", "Client CPU"]
    groups = {
        "Side by side": COMPARISONS,
        "The packages, with Redis 0.5 ms away": LANGUAGES,
        "With a log line for every lease, on loopback": LEASE_LOG,
    }
    return "".join(
        section(title, header, [line for row in rows for line in _comparison(results, row)], 2)
        for title, rows in groups.items()
    )


def _killed(results: Results) -> str:
    lines = []
    for key in measured(results, KILLED):
        times = results.values(KILLED.key, key, "takeover_ms")
        median = results.median(KILLED.key, key, "takeover_ms")
        lines.append([key, str(len(times)), duration(median), duration(max(times))])
    return section(KILLED.title, ["Lock", "Kills", "Median", "Worst"], lines, 1)


def _crowded(results: Results) -> str:
    lines = [
        [key, *map(duration, results.estimate(CROWDED.key, key, "each_ms"))]
        for key in measured(results, CROWDED)
    ]
    return section(CROWDED.title, ["Lock", "Median", "Least", "Most"], lines, 1)


def _failovers(results: Results) -> str:
    def cells(row: Row, key: str) -> list[str]:
        if not results.has(row.key, key):
            return ["", ""]
        [sample] = results.rows[row.key][key]
        fate = (
            "**two holders**" if sample["second_holder"] else "kept" if sample["kept"] else "lost"
        )
        return [
            "over a minute" if math.isinf(sample["pause_ms"]) else duration(sample["pause_ms"]),
            fate,
        ]

    keys = [each.key for each in FAILOVERS[0].contenders]
    header = ["Event", *(text for key in keys for text in (f"{key}: pause", "Held lock"))]
    lines = [
        [row.title, *(cell for key in keys for cell in cells(row, key))]
        for row in FAILOVERS
        if measured(results, row)
    ]
    return section("The pause in grants, and a lock held throughout", header, lines, 1)


def _wide(results: Results) -> str:
    def cell(row: Row, key: str) -> str:
        known = results.has(row.key, key)
        return duration(results.median(row.key, key, "each_ms")) if known else ""

    header = ["Work", *INTERFACES]
    rows = [row for row in WIDE if measured(results, row)]
    lines = [[row.title, *(cell(row, each.key) for each in INTERFACES.values())] for row in rows]
    return section("Time for each operation, through each interface", header, lines, 1)


def _speed(results: Results) -> str:
    goals = _goals("Goals", GOALS, results)
    return goals + _comparisons(results) + _killed(results) + _crowded(results)


def _pauses(results: Results) -> str:
    return _failovers(results) + _goals("Goals for the pause in grants", PAUSE_GOALS, results)


# The parts of the page, by the names in their markers, each with the rows that it needs.
PARTS = {
    "speed": (_speed, [row for row in ROWS if row not in (*WIDE, *FAILOVERS)]),
    "features": (_wide, WIDE),
    "failovers": (_pauses, FAILOVERS),
}


def tables(results: Results) -> str:
    return "".join(write(results) for write, _ in PARTS.values())


def complete_parts(results: Results) -> list[str]:
    return [
        name
        for name, (_, rows) in PARTS.items()
        if all(len(measured(results, row)) == len(row.contenders) for row in rows)
    ]


def rewrite(page: str, results: Results) -> str:
    """The page, with each complete part between its markers. The other parts stay as they are."""
    for name in complete_parts(results):
        write, _ = PARTS[name]
        start, end = f"<!-- scripts/bench writes {name} from here -->\n", "<!-- to here -->"
        before, rest = page.split(start)
        machine = f"{results.machine}\n\n" if name == "speed" else ""
        page = f"{before}{start}\n{machine}{write(results)}{rest[rest.index(end) :]}"
    return page

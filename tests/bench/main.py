"""Measures Sidelock beside other Redis locks. docs/performance.md describes the method."""

import argparse
import contextlib
import dataclasses
import fnmatch
import shutil
import subprocess
import sys
import time
from pathlib import Path

from bench import chart, machine, report
from bench.drivers import BenchError
from bench.measure import measure, warm_up_jvm
from bench.results import Results
from bench.rows import ROWS, Row
from bench.special import PROCEDURES
from bench.stage import Stage
from support.paths import BUILD, ROOT
from support.world import World

PAGE, PAGE_CHART = ROOT / "docs/performance.md", ROOT / "docs/performance.svg"
CHART, LOG = BUILD / "chart.svg", BUILD / "processes.log"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--rows", default="*", metavar="LIST", help="such as hot-far,wide-* (all)")
    add("--locks", default="*", metavar="LIST", help="such as sidelock*,redsync (all)")
    add("--list", action="store_true", help="show the rows and their locks")
    add("--rounds", type=int, default=3, metavar="N", help="turns that each lock gets (3)")
    add("--seconds", type=float, default=1, metavar="S", help="the length of a turn (1)")
    add("--save", type=Path, default=BUILD / "results.json", metavar="FILE", help="(%(default)s)")
    add(
        "--merge",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="start from saved results, which later files and this run replace; may be repeated",
    )
    add("--no-run", action="store_true", help="only report what --merge read")
    add("--write-docs", action="store_true", help="put the results in docs/performance.md")
    return parser


def _matching(keys: set[str], patterns: str) -> set[str]:
    chosen = set()
    for pattern in patterns.lower().replace(",", " ").split():
        if not (matches := fnmatch.filter(keys, pattern)):
            raise BenchError(f"nothing is called {pattern}: see --list")
        chosen.update(matches)
    return chosen


def _select(row_patterns: str, lock_patterns: str) -> list[Row]:
    rows = _matching({row.key for row in ROWS}, row_patterns)
    locks = _matching({each.key for row in ROWS for each in row.contenders}, lock_patterns)
    chosen = [
        dataclasses.replace(row, contenders=contenders)
        for row in ROWS
        if row.key in rows and (contenders := [c for c in row.contenders if c.key in locks])
    ]
    if not chosen:
        raise BenchError("none of these rows has any of these locks: see --list")
    return chosen


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _drivers(rows: list[Row]) -> set[str]:
    return {contender.driver for row in rows for contender in row.contenders}


def _run(rows: list[Row], options: argparse.Namespace, results: Results) -> None:
    for kind in sorted(_drivers(rows) - {"command"} | {"c"}):
        _say(f"Building the {kind} driver")
        if subprocess.run([Path(__file__).with_name("build-driver"), kind], check=False).returncode:
            raise BenchError(f"the {kind} driver did not build")
    start = time.monotonic()
    # A world prints the logs of its processes when it ends.
    with LOG.open("w") as log, contextlib.redirect_stdout(log), World() as world:
        stage = Stage(world)
        results.machine = machine.describe(stage, options.rounds, options.seconds)
        if "java" in _drivers(rows):
            _say("Warming up the JVM")
            warm_up_jvm(stage, options.seconds)
        for at, row in enumerate(rows, 1):
            _say(f"{time.monotonic() - start:4.0f} s  {at}/{len(rows)}  {row.key}: {row.title}")
            procedure = PROCEDURES.get(row.key, measure)
            results.add(row.key, procedure(stage, row, options.rounds, options.seconds))
            results.save(options.save)
    _say(f"{time.monotonic() - start:4.0f} s  Saved in {options.save}\n")


def _report(results: Results, write_docs: bool) -> None:
    print(f"{results.machine}\n\n{report.tables(results)}", end="")
    if chart.draw(results, CHART):
        _say(f"The chart is {CHART}")
    if write_docs:
        missing = [
            row.key for row in ROWS if len(report.measured(results, row)) < len(row.contenders)
        ]
        if missing:
            raise BenchError(f"the page needs every row: run or --merge {','.join(missing)}")
        shutil.copyfile(CHART, PAGE_CHART)
        PAGE.write_text(report.rewrite(PAGE.read_text(), results, PAGE_CHART.name))


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if options.rounds < 1 or not options.seconds >= 0.05:
        parser.error("give at least 1 round, of at least 0.05 seconds")
    if options.no_run and not options.merge:
        parser.error("--no-run needs --merge")
    rows = _select(options.rows, options.locks)
    if options.list:
        for row in rows:
            print(f"{row.key:20}{row.title}: {', '.join(each.key for each in row.contenders)}")
        return
    BUILD.mkdir(parents=True, exist_ok=True)
    results = Results()
    for path in options.merge:
        results.merge(path)
    if not options.no_run:
        _run(rows, options, results)
    _report(results, options.write_docs)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

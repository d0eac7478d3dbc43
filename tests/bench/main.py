"""Measures Sidelock beside other Redis locks. docs/performance.md describes the method."""

import argparse
import contextlib
import dataclasses
import fnmatch
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench import chart, compare, failover, machine, report, scale, special
from bench.cores import PLACEMENTS, Cores
from bench.drivers import BenchError
from bench.measure import measure
from bench.results import Results, Samples
from bench.rows import FAILOVERS, LANGUAGES, LEASE_LOG, ROWS, WIDE, Row
from bench.stage import Stage
from support.paths import BUILD, ROOT
from support.world import World

PAGE, PAGE_CHART = ROOT / "docs/benchmark-results.md", ROOT / "docs/benchmark-results.svg"
CHART, LOG = BUILD / "chart.svg", BUILD / "processes.log"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--rows", default="*", metavar="LIST", help="such as hot-far,wide-* or *,^wide-* (all)")
    add("--locks", default="*", metavar="LIST", help="such as sidelock*,redsync (all)")
    add("--list", action="store_true", help="show the rows and their locks")
    add("--rounds", type=int, default=5, metavar="N", help="the least turns for each lock (5)")
    add("--seconds", type=float, default=0.2, metavar="S", help="the length of a turn (0.2)")
    add("--place", choices=PLACEMENTS, help="put every row on the cores in this way: see cores.py")
    add("--save", type=Path, default=BUILD / "results.json", metavar="FILE", help="(%(default)s)")
    add(
        "--merge",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="start from saved results, which later files and this run replace; may be repeated",
    )
    add("--no-build", action="store_true", help="use the programs as they were last built")
    add("--no-run", action="store_true", help="only report what --merge read")
    add("--write-docs", action="store_true", help="put the results in docs/benchmark-results.md")
    add(
        "--against",
        type=Path,
        metavar="BUILD",
        help="compare Sidelock's rates with those of another checkout's build/bench, in turns",
    )
    add(
        "--scale",
        type=int,
        nargs="+",
        metavar="PODS",
        help="measure fleets of these sizes in place of the rows, such as 10 100 1000",
    )
    return parser


def _matching(keys: set[str], patterns: str) -> set[str]:
    """A pattern that begins with ^ takes keys out again."""
    chosen: set[str] = set()
    for pattern in patterns.lower().replace(",", " ").split():
        if not (matches := set(fnmatch.filter(keys, pattern.removeprefix("^")))):
            raise BenchError(f"nothing is called {pattern}: see --list")
        chosen = chosen - matches if pattern.startswith("^") else chosen | matches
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


def _failovers(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.key in {each.key for each in FAILOVERS}]


def _comparable(rows: list[Row], build: Path, is_default: bool) -> list[Row]:
    """Sidelock's own part of the rows, less those of pauses, of the packages and of the log."""
    for name in ("bin/sidelockd", "bin/sidelock", "tests/bin/bench-driver"):
        if not (build / name).exists():
            raise BenchError(
                f"{build} has no {name}: run tests/bench/build-driver c in its checkout"
            )
    # An older build's driver may not know the features, so these run only when they are named.
    features = WIDE if is_default else []
    left_out = {row.key for row in (*FAILOVERS, *LANGUAGES, *LEASE_LOG, *features)}
    return [
        dataclasses.replace(row, contenders=ours)
        for row in rows
        if row.key not in left_out and (ours := [each for each in row.contenders if each.ours])
    ]


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _drivers(rows: list[Row]) -> set[str]:
    return {contender.driver for row in rows for contender in row.contenders}


def _build(kinds: set[str]) -> None:
    for kind in sorted(kinds - {"command"} | {"c"}):
        _say(f"Building the {kind} driver")
        if subprocess.run([Path(__file__).with_name("build-driver"), kind], check=False).returncode:
            raise BenchError(f"the {kind} driver did not build")


@contextlib.contextmanager
def _logging() -> Iterator[None]:
    """A world prints the logs of its processes when it ends."""
    with LOG.open("w") as log, contextlib.redirect_stdout(log):
        yield


def _measure(
    rows: list[Row], options: argparse.Namespace, results: Results
) -> Iterator[tuple[Row, Samples]]:
    rounds, seconds = options.rounds, options.seconds
    usual = [row for row in rows if row not in _failovers(rows)]
    with World() as world:
        cores = Cores(world, options.place)
        builds = {"": BUILD, compare.OTHER: options.against}
        stages = {prefix: Stage(world, cores, build) for prefix, build in builds.items() if build}
        results.machine = machine.describe(stages[""], rounds, seconds)
        for row in usual:
            procedure = special.measure if row.key in special.PROCEDURES else measure
            yield row, procedure(stages, row, rounds, seconds)
    yield from failover.measure_rows(_failovers(rows))


def _run(rows: list[Row], options: argparse.Namespace, results: Results) -> None:
    if not options.no_build:
        _build(_drivers(rows))
    start = time.monotonic()
    with _logging():
        for at, (row, samples) in enumerate(_measure(rows, options, results), 1):
            _say(f"{time.monotonic() - start:4.0f} s  {at}/{len(rows)}  {row.key}: {row.title}")
            results.add(row.key, samples)
            results.save(options.save)
    _say(f"{time.monotonic() - start:4.0f} s  Saved in {options.save}\n")


def _measure_fleets(sizes: list[int]) -> None:
    _build(set())
    with _logging():
        table = scale.measure(sizes, _say)
    print(table, end="")


def _report(results: Results, write_docs: bool) -> None:
    print(f"{results.machine}\n\n{report.tables(results)}", end="")
    if chart.draw(results, CHART):
        _say(f"The chart is {CHART}")
    if write_docs:
        complete = report.complete_parts(results)
        if not complete:
            raise BenchError("no part of the page has all its rows: run or --merge the others")
        if "speed" in complete:
            shutil.copyfile(CHART, PAGE_CHART)
        PAGE.write_text(report.rewrite(PAGE.read_text(), results))
        for name in report.PARTS:
            fate = "written" if name in complete else "kept, as rows are missing"
            _say(f"{PAGE.name}, {name}: {fate}")


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if options.rounds < 1 or not options.seconds >= 0.05:
        parser.error("give at least 1 round, of at least 0.05 seconds")
    if options.no_run and not options.merge:
        parser.error("--no-run needs --merge")
    if options.against and options.write_docs:
        parser.error("--against does not go with --write-docs")
    if options.scale and min(options.scale) < 2:
        parser.error("a fleet has at least 2 pods")
    rows = _select(options.rows, options.locks)
    if options.against:
        rows = _comparable(rows, options.against, options.rows == "*")
    if options.list:
        for row in rows:
            print(f"{row.key:20}{row.title}: {', '.join(each.key for each in row.contenders)}")
        return
    BUILD.mkdir(parents=True, exist_ok=True)
    if options.scale:
        _measure_fleets(options.scale)
        return
    results = Results()
    for path in options.merge:
        results.merge(path)
    if not options.no_run:
        _run(rows, options, results)
    if options.against:
        print(f"{results.machine}\n\n{compare.tables(results)}", end="")
    else:
        _report(results, options.write_docs)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

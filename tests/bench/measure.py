"""The rounds of an ordinary row."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from bench.drivers import PATIENCE, BenchError, cpu_seconds
from bench.results import Sample, Samples, estimate
from bench.rows import COMPARISONS, SIDELOCK, Contender, Row, Words
from bench.stage import Stage
from support.waiting import wait_until

# The JVM is warm once it compiles for less than this share of a turn.
WARM = 0.1
WARM_UP_SECONDS = 0.5
# In turns: the most that it gets before each row, and at the start on rows that run the most code.
LONGEST_WARM_UP = 3
FIRST_WARM_UP = {"threads": 20, "async": 5, "hot-near": 15}
PACKAGE_WARM_UP = 15
SERVER_RECORDS = 1  # the key in which sidecars count tokens
# A row goes on until no spread is wider than this, or until it has had these many turns' time.
SETTLED, MOST_TURNS = 0.1, 50
# What Sidelock sends. Redis's own total also counts the commands inside scripts.
CALLS = ("eval", "evalsha", "subscribe", "unsubscribe", "ssubscribe", "sunsubscribe")


def run_once(
    stage: Stage, row: Row, contender: Contender, seconds: float, placement: str = ""
) -> Sample:
    site = stage.site(contender.site or row.site)
    sidecars = stage.sidecars(site, row.pods if contender.ours else 0)
    placement = placement or stage.cores.forced or row.placement
    # Go counts its cores when it starts.
    stage.cores.place(placement, (sidecar.pid for sidecar in sidecars), site.pids)
    driver = stage.driver(contender.driver)
    stage.cores.place(placement, driver.pids)
    job = stage.job(row, contender) | {"seconds": seconds}
    stock, sold = site.servers[0].client, f"{job['name']}:sold"

    def counters() -> Sample:
        client = driver.cpu_seconds() + sum(cpu_seconds(sidecar.pid) for sidecar in sidecars)
        return {
            "client_cpu_us": 1e6 * client,
            "redis_cpu_us": 1e6 * sum(cpu_seconds(server.pid) for server in site.servers),
            "redis_calls": sum(server.calls(*CALLS) for server in site.servers),
        }

    if "stock" in job:
        stock.set(sold, 0)
    driver.prepare(job)
    before = counters()
    start = time.perf_counter()
    driver.run()
    elapsed = time.perf_counter() - start
    after = counters()
    tally = driver.finish()
    if tally["overlaps"] or ("stock" in job and int(stock.getdel(sold)) != tally["grants"]):
        raise BenchError(f"{contender.key} let in too many holders in {row.key}: {tally}")
    return {
        # A short turn holds too few whole listings to count them.
        "rate": tally["grants"] / elapsed if "work" in job else tally["pairs"] / seconds,
        "each_ms": elapsed * 1000 / tally["grants"],
        "compiling": tally.get("compiling_ms", 0) / 1000 / seconds,
        **{f"{wait}_ms": tally[f"{wait}_ns"] / 1e6 for wait in ("p50", "p99", "worst")},
        **{counter: (after[counter] - before[counter]) / tally["grants"] for counter in before},
    }


@contextlib.contextmanager
def standing(stage: Stage, row: Row, job: Words) -> Iterator[None]:
    """Keeps a job's standing leases on the row's server, in a process of their own."""
    keys = stage.site(row.site).servers[0].client.dbsize
    keys_before = keys()
    holder = stage.new_driver("c")
    holder.prepare(job)
    yield
    holder.process.kill()
    # The next row must not share the machine with these releases.
    wait_until(lambda: keys() <= keys_before + SERVER_RECORDS, "the releases", PATIENCE)


def _warm_up(stage: Stage, row: Row, contender: Contender, seconds: float, most: int) -> None:
    """`seconds` is the length of a round's turn. A smoke run's short turns warm up less."""
    seconds = min(2.5 * seconds, WARM_UP_SECONDS)
    if contender.driver == "node":
        # Its compiler needs some 30,000 calls, which takes many callers on loopback.
        near = replace(row, site="near")
        for each in (contender.variant(contender.key, callers=64),) * most + (contender,):
            run_once(stage, near, each, seconds)
    if contender.driver != "java":
        run_once(stage, row, contender, min(seconds * row.stretch / 10, 0.05))
        return
    for _ in range(most):
        # Unpinned, the compiler has a core to itself.
        if run_once(stage, row, contender, seconds, "free")["compiling"] < WARM:
            return


def warm_up_jvm(stage: Stage, seconds: float) -> None:
    rows = {row.key: row for row in COMPARISONS}
    for key, most in FIRST_WARM_UP.items():
        [contender] = (each for each in rows[key].contenders if each.driver == "java")
        _warm_up(stage, rows[key], contender, seconds, most)


@contextlib.contextmanager
def set_up_row(stage: Stage, row: Row, seconds: float) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if row.background:
            stack.enter_context(standing(stage, row, stage.job(row, SIDELOCK) | row.background))
        for contender in row.contenders:
            if contender.ours and contender.driver == "java":
                # Redisson has had its first warm-up on loopback too.
                _warm_up(stage, replace(row, site="near"), contender, seconds, PACKAGE_WARM_UP)
            _warm_up(stage, row, contender, seconds, LONGEST_WARM_UP)
        yield


def _in_turns(turns: dict[str, Callable[[], Sample]], rounds: int, seconds: float) -> Samples:
    """At least `rounds` rounds, and up to three times as many until the medians settle."""
    samples: Samples = {key: [] for key in turns}
    end = time.monotonic() + MOST_TURNS * seconds
    for number in range(1, 3 * rounds + 1):
        for key in list(turns)[:: 1 if number % 2 else -1]:
            samples[key].append(turns[key]())
        widest = max(estimate([each["rate"] for each in taken]).width for taken in samples.values())
        if number >= rounds and (widest <= SETTLED or time.monotonic() > end):
            break
    return samples


def measure(stages: dict[str, Stage], row: Row, rounds: int, seconds: float) -> Samples:
    """`stages` has one for each build, by the prefix that its contenders' keys get."""
    turns = {
        prefix + each.key: functools.partial(run_once, stage, row, each, seconds * row.stretch)
        for each in row.contenders
        for prefix, stage in stages.items()
    }
    with contextlib.ExitStack() as stack:
        for stage in stages.values():
            stack.enter_context(set_up_row(stage, row, seconds))
        return _in_turns(turns, rounds, seconds * min(row.stretch, 1))

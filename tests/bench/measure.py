"""The rounds of an ordinary row."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator

from bench.drivers import PATIENCE, BenchError, cpu_seconds
from bench.results import Estimate, Sample, Samples, estimate
from bench.rows import SIDELOCK, Contender, Row, Words
from bench.stage import Stage
from support.paths import program
from support.waiting import wait_until

# The JVM is warm once it compiles for less than this share of a turn.
WARM = 0.1
# The most turns that it gets: on each of WARM_UP_ROWS at first, before a row, and for one sample.
FIRST_WARM_UP, ROW_WARM_UP, MOST_ATTEMPTS = 20, 5, 3
WARM_UP_ROWS = [
    Row("warm-up", "", [], {"callers": 64}),
    Row("warm-up", "", [], {"callers": 64, "hot": 1}, pods=4),
]
FIRST_RENEWALS = 0.1  # seconds in which new standing leases are renewed once, outside any turn
SERVER_RECORDS = 1  # the key in which sidecars count tokens
# A row goes on until no spread is wider than this, or until it has had these many turns' time.
SETTLED, MOST_TURNS = 0.1, 30
ROUNDS_FOR_ALL = 3  # after which only the best peers go on
# What Sidelock sends. Redis's own total also counts the commands inside scripts.
CALLS = ("eval", "evalsha", "subscribe", "unsubscribe", "ssubscribe", "sunsubscribe")


def run_once(
    stage: Stage, row: Row, contender: Contender, seconds: float, placement: str = ""
) -> Sample:
    site = stage.site(contender.site or row.site)
    sidecars = stage.sidecars(site, row.pods if contender.ours else 0)
    placement = placement or stage.cores.forced or row.placement
    driver = stage.driver(contender.driver)
    stage.cores.place(placement, [*driver.pids, *(each.pid for each in sidecars)], site.pids)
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
    if "standing" in job:
        time.sleep(FIRST_RENEWALS)
    before = counters()
    start = time.perf_counter()
    driver.run()
    elapsed = time.perf_counter() - start
    after = counters()
    tally = driver.finish()
    depth = int(job.get("depth", 1))
    is_long = "work" in job or depth > 1
    if tally["overlaps"] or ("stock" in job and int(stock.getdel(sold)) != tally["grants"]):
        raise BenchError(f"{contender.key} let in too many holders in {row.key}: {tally}")
    return {
        # A short turn holds too few long operations to count those that end in it.
        "rate": tally["grants"] * depth / elapsed if is_long else tally["pairs"] / seconds,
        "each_ms": elapsed * 1000 / tally["grants"] / depth,
        "compiling": tally.get("compiling_ms", 0) / 1000 / seconds,
        **{f"{wait}_ms": tally[f"{wait}_ns"] / 1e6 for wait in ("p50", "p99", "worst")},
        **{
            counter: (after[counter] - before[counter]) / tally["grants"] / depth
            for counter in before
        },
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


def _until_warm(turn: Callable[[], Sample], most: int, seconds: float) -> Sample:
    """Repeats a turn of that length while the JVM compiles, and returns the last sample."""
    end = time.monotonic() + 2 * most * seconds
    for _ in range(most):
        sample = turn()
        if sample["compiling"] < WARM or time.monotonic() > end:
            break
    return sample


def _warm_up(stage: Stage, row: Row, contender: Contender, seconds: float, java_turns: int) -> None:
    turn = functools.partial(run_once, stage, row, contender)
    if contender.driver == "java":
        # Unpinned, the compiler has a core to itself.
        _until_warm(lambda: turn(seconds, "free"), java_turns, seconds)
    else:
        turn(seconds * {"node": 2, "go": 1}.get(contender.driver, 0.25))


def _warm_up_runtime(stage: Stage, contender: Contender, seconds: float) -> None:
    """A compiler or a heap needs tens of thousands of calls, so it gets many callers."""
    library = (contender.driver, str(contender.words["lock"]))
    if contender.driver in ("java", "node", "go") and library not in stage.warmed_up:
        stage.warmed_up.add(library)
        for row in WARM_UP_ROWS:
            _warm_up(stage, row, contender.variant("", style="blocking"), seconds, FIRST_WARM_UP)


@contextlib.contextmanager
def _watching(stage: Stage, row: Row) -> Iterator[None]:
    [sidecar] = stage.sidecars(stage.site(row.site), 1)
    stage.cores.place(stage.cores.forced or row.placement)
    command = (program("sidelock"), "watch", row.words["name"])
    watchers = [stage.world.spawn(*command, env=sidecar.client_env) for _ in range(row.watchers)]
    for watcher in watchers:
        watcher.wait_for_log(".")
    yield
    for watcher in watchers:
        watcher.kill()


@contextlib.contextmanager
def _set_up_row(stage: Stage, row: Row, seconds: float) -> Iterator[None]:
    for contender in row.contenders:
        _warm_up_runtime(stage, contender, 2 * seconds)
    with contextlib.ExitStack() as stack:
        if row.background:
            stack.enter_context(standing(stage, row, stage.job(row, SIDELOCK) | row.background))
        if row.watchers:
            stack.enter_context(_watching(stage, row))
        for contender in row.contenders if row.most_rounds != 1 else ():
            _warm_up(stage, row, contender, seconds * min(row.stretch, 1), ROW_WARM_UP)
        yield


def _turn(stage: Stage, row: Row, contender: Contender, seconds: float) -> Sample:
    turn = functools.partial(run_once, stage, row, contender, seconds * row.stretch)
    return _until_warm(turn, 1 if row.most_rounds == 1 else MOST_ATTEMPTS, seconds)


def _estimate(samples: list[Sample], metric: str) -> Estimate:
    return estimate([sample[metric] for sample in samples])


def _outrun(row: Row, samples: Samples) -> set[str]:
    """The peers that have neither the best rate nor, on a contended lock, the best worst wait."""
    peers = {each.key for each in row.contenders if each.is_peer}
    best = {max(peers, key=lambda key: _estimate(samples[key], "rate"), default="")}
    if "capacity" in row.words:
        best.add(min(peers, key=lambda key: _estimate(samples[key], "worst_ms"), default=""))
    return peers - best


def _in_turns(
    row: Row, turns: dict[str, Callable[[], Sample]], rounds: int, seconds: float
) -> Samples:
    """At least `rounds` rounds, and up to three times as many until the medians settle."""
    samples: Samples = {key: [] for key in turns}
    keys, end = list(turns), time.monotonic() + MOST_TURNS * seconds
    for number in range(1, (min(row.most_rounds, rounds) or 3 * rounds) + 1):
        for key in keys[:: 1 if number % 2 else -1]:
            samples[key].append(turns[key]())
        if number >= ROUNDS_FOR_ALL:
            keys = [key for key in turns if key not in _outrun(row, samples)]
        widest = max(_estimate(samples[key], "rate").width for key in keys)
        has_enough = all(len(samples[key]) >= rounds for key in keys)
        if has_enough and (widest <= SETTLED or time.monotonic() > end):
            break
    return samples


def measure(stages: dict[str, Stage], row: Row, rounds: int, seconds: float) -> Samples:
    """`stages` has one for each build, by the prefix that its contenders' keys get."""
    turns: dict[str, Callable[[], Sample]] = {
        prefix + each.key: functools.partial(_turn, stage, row, each, seconds)
        for each in row.contenders
        for prefix, stage in stages.items()
    }
    with contextlib.ExitStack() as stack:
        for stage in stages.values():
            stack.enter_context(_set_up_row(stage, row, seconds))
        return _in_turns(row, turns, rounds, seconds)

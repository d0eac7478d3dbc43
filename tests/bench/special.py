"""The rows that are not a loop of lock and unlock."""

import select
import time

from bench.drivers import PATIENCE, BenchError, Driver, cpu_seconds
from bench.measure import run_once, standing
from bench.results import Sample, Samples
from bench.rows import CROWDED, HELD, IDLE, KILLED, SIDELOCK, Contender, Row, Words
from bench.stage import Stage

RENEWAL_SECONDS = 10  # a third of the default TTL
KILLS_PER_ROUND = 2
OTHER_KEYS = 3_000_000
LISTING_SECONDS = 8  # after which no further listing starts


def _holder_and_waiter(stage: Stage, row: Row, contender: Contender) -> tuple[Driver, Driver]:
    job = stage.job(row, contender) | {"hot": 1}
    holder, waiter = (stage.new_driver(contender.driver) for _ in range(2))
    first, second = stage.pods(row, contender)
    waiter.prepare(job | {"pods": second})
    waiter.run()
    waiter.finish()
    holder.prepare(job | {"pods": first, "standing": 1})
    waiter.submit(job | {"pods": second, "standing": 1})
    if select.select([waiter], [], [], 0.1)[0]:
        raise BenchError(f"{contender.key} did not wait: {waiter.answer()}")
    return holder, waiter


def _kill_holders(stage: Stage, row: Row, contenders: list[Contender], samples: Samples) -> None:
    waiting = {}
    for contender in contenders:
        holder, waiter = _holder_and_waiter(stage, row, contender)
        waiting[waiter] = (contender.key, time.perf_counter())
        holder.process.popen.kill()
    while waiting:
        holding = select.select(list(waiting), [], [], PATIENCE)[0]
        now = time.perf_counter()
        if not holding:
            raise BenchError(f"a killed holder's lock stayed closed: {list(waiting.values())}")
        for waiter in holding:
            waiter.answer()
            key, killed_at = waiting.pop(waiter)
            samples[key].append({"takeover_ms": (now - killed_at) * 1000})
            waiter.process.kill()


def killed(stage: Stage, row: Row, rounds: int, _seconds: float) -> Samples:
    """The peers only sleep until a TTL is over, so they do it once, and at the same time."""
    samples: Samples = {contender.key: [] for contender in row.contenders}
    for _ in range(rounds * KILLS_PER_ROUND):
        _kill_holders(stage, row, [each for each in row.contenders if each.ours], samples)
    _kill_holders(stage, row, [each for each in row.contenders if not each.ours], samples)
    return samples


def idle(stage: Stage, row: Row, _rounds: int, _seconds: float) -> Samples:
    sidecar = stage.new_sidecar(stage.site(row.site))
    return {SIDELOCK.key: [{"memory_mib": sidecar.memory / 2**20}]}


def _slowest_call_ms(stage: Stage, job: Words, seconds: float) -> float:
    """A slow unlock shows in the next lock. Awaited, a very slow one would fail instead."""
    probe = stage.driver("c")
    probe.prepare(job | {"name": "probe", "style": "nowait", "pause_us": 500, "seconds": seconds})
    probe.run()
    return float(probe.finish()["worst_ns"] / 1e6)


def held(stage: Stage, row: Row, _rounds: int, _seconds: float) -> Samples:
    """A caller beside the first renewals, which are the densest; then a period of renewals alone;
    then that caller beside Status."""
    sidecar = stage.new_sidecar(stage.site(row.site))
    job: Words = {"pods": str(sidecar.socket)}
    empty, leases = sidecar.memory, int(row.words["standing"])
    with standing(stage, row, job | row.words):
        sample = {"beside_renewals_ms": _slowest_call_ms(stage, job, RENEWAL_SECONDS)}
        cpu_before = cpu_seconds(sidecar.pid)
        time.sleep(RENEWAL_SECONDS)
        sample["renewal_percent"] = 100 * (cpu_seconds(sidecar.pid) - cpu_before) / RENEWAL_SECONDS
        sample["bytes_each"] = (sidecar.memory - empty) / leases
        reader = stage.new_driver("c")
        reader.prepare(job | {"work": "status", "seconds": 1})
        reader.proceed()
        sample["beside_status_ms"] = _slowest_call_ms(stage, job, 1)
        reader.answer()
        reader.process.kill()
        if (left := sidecar.status(page_size=1).held) != leases:
            raise BenchError(f"only {left} of {leases} leases lasted")
    return {SIDELOCK.key: [sample]}


def crowded(stage: Stage, row: Row, rounds: int, _seconds: float) -> Samples:
    site = stage.site(row.site)
    redis = site.servers[0].client
    while (keys := redis.dbsize()) < OTHER_KEYS:
        # In parts, as Redis answers nobody meanwhile.
        redis.execute_command("DEBUG", "POPULATE", OTHER_KEYS // 30, f"other-{keys}")
    samples: list[Sample] = []
    with standing(stage, row, stage.job(row, SIDELOCK) | row.background):
        end = time.monotonic() + LISTING_SECONDS
        while len(samples) < rounds and time.monotonic() < end:
            listing = run_once(stage, row, SIDELOCK, 0.001)
            samples.append({"each_ms": listing["each_ms"]})
    for process in (*site.sidecars, *site.servers):
        process.kill()
    return {SIDELOCK.key: samples}


PROCEDURES = {KILLED.key: killed, IDLE.key: idle, HELD.key: held, CROWDED.key: crowded}


def measure(stages: dict[str, Stage], row: Row, rounds: int, seconds: float) -> Samples:
    """As measure.measure. These rows time single events, so the kernel places their processes."""
    samples = {}
    for prefix, stage in stages.items():
        site = stage.site(row.site)
        sidecars = [each.pid for each in stage.sidecars(site, row.pods)]
        stage.cores.place("free", [*sidecars, *stage.driver("c").pids], site.pids)
        for key, taken in PROCEDURES[row.key](stage, row, rounds, seconds).items():
            samples[prefix + key] = taken
    return samples

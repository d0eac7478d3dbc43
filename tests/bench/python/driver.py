"""Runs the benchmark's jobs with the Python package or with redis-py. See ../c/driver.c.

The style `async` is asyncio, and any other has a thread for each caller.
"""

import asyncio
import collections
import contextlib
import itertools
import json
import os
import sys
import threading
import time

import redis
import redis.asyncio

import sidelock

TTL = 30
FEATURES = {"work", "names", "name_bytes", "mode", "value_bytes", "once_ms", "depth"}
LINGER, LINGER_EVERY = 0.001, 0.1


class Tally:
    """All callers' waits, and the referee of ../c/referee.h."""

    def __init__(self, job):
        self.capacity = int(job.get("capacity", 0))
        self.lingered = time.perf_counter()
        self.end = self.lingered + float(job["seconds"])
        self.waits, self.pairs, self.inside, self.overlaps = [], [], [], 0

    def enter(self, asked):
        """Says whether this holder is to linger."""
        now = time.perf_counter()
        self.waits.append(max(min(now, self.end) - asked, 0))
        self.inside.append(None)
        self.overlaps += 0 < self.capacity < len(self.inside)
        if self.capacity and now - self.lingered > LINGER_EVERY:
            self.lingered = now
            return True
        return False

    def leave(self):
        self.inside.pop()

    def turns(self):
        """Gives the time at which a caller asks, at least once."""
        yield time.perf_counter()
        while (asked := time.perf_counter()) < self.end:
            self.pairs.append(None)
            yield asked

    def report(self):
        waits = sorted(round(wait * 1e9) for wait in self.waits)
        return {
            "pairs": len(self.pairs),
            "grants": len(waits),
            "overlaps": self.overlaps,
            "p50_ns": waits[len(waits) // 2],
            "p99_ns": waits[len(waits) * 99 // 100],
            "worst_ns": waits[-1],
        }


def featured(client, job, name):
    """What gives a caller's lock in a job with any of FEATURES. Only for threads."""
    number = collections.defaultdict(int, {k: int(v) for k, v in job.items() if v.isdigit()})
    names = [name, *(f"{name}:{extra}" for extra in range(1, number["names"]))]
    names = [each.ljust(number["name_bytes"], "-") for each in names]
    inner, once, begun = job.get("inner"), number["once_ms"] / 1000 or None, itertools.count()
    value, permits = "v" * number["value_bytes"], number["permits"] or None
    options = {"owner": name if inner else None, "value": value, "permits": permits, "once": once}

    def take(held):
        shared = (inner if held else job.get("mode")) == "shared"
        chosen = [f"{name}/{next(begun)}"] if once or (held and not inner) else names
        return client.lock(*chosen, shared=shared, **options).acquire()

    @contextlib.contextmanager
    def lock():
        leases = [take(held) for held in range(number["depth"] or 1)]
        yield
        for lease in reversed(leases):
            if once:
                lease.mark_done()
            lease.release()

    def watch():
        with client.watch(name) as states:
            return next(states)

    reports = {"status": client.status, "inspect": lambda: client.inspect(name), "watch": watch}
    return (lambda: contextlib.nullcontext(reports[job["work"]]())) if "work" in job else lock


def set_up(job, sidelock_client, redis_client):
    """Returns the clients, and for each caller a function that gives its lock."""
    pods, callers = job["pods"].split(","), range(int(job["callers"]))
    names = [job["name"] if "hot" in job else f"{job['name']}:{caller}" for caller in callers]
    if job["lock"] == "sidelock":
        clients = [sidelock_client(pod) for pod in pods]
        places = zip(clients * len(names), names, strict=False)
        if FEATURES & job.keys():
            return clients, [featured(pod, job, name) for pod, name in places]
        return clients, [lambda pod=pod, name=name: pod.lock(name) for pod, name in places]
    # redis-py is fastest with no pool, and with a lock object that is made once.
    assert redis.utils.HIREDIS_AVAILABLE
    host, port = pods[0].split(":")
    clients = [
        redis_client(host=host, port=int(port), single_connection_client=True) for _ in names
    ]
    sleep = int(job["retry_max_us"]) / 1e6
    locks = [
        client.lock(name, TTL, sleep, thread_local=False)
        for client, name in zip(clients, names, strict=True)
    ]
    return clients, [lambda lock=lock: lock for lock in locks]


def step(answer):
    print(answer, flush=True)
    sys.stdin.readline()


def run_threads(job):
    def loop(lock):
        for asked in tally.turns():
            with lock():
                if tally.enter(asked):
                    time.sleep(LINGER)
                tally.leave()

    clients, locks = set_up(job, sidelock.Client, redis.Redis)
    for client in clients:
        with client.lock(f"{job['name']}:first"):
            pass
    start = threading.Event()
    threads = [
        threading.Thread(target=lambda lock=lock: start.wait() and loop(lock)) for lock in locks
    ]
    for thread in threads:
        thread.start()
    step("ready")
    tally = Tally(job)
    start.set()
    for thread in threads:
        thread.join()
    step("done")
    for client in clients:
        client.close()
    return tally


async def run_tasks(job):
    async def loop(lock):
        for asked in tally.turns():
            async with lock():
                if tally.enter(asked):
                    await asyncio.sleep(LINGER)
                tally.leave()

    clients, locks = set_up(job, sidelock.AsyncClient, redis.asyncio.Redis)
    async with contextlib.AsyncExitStack() as stack:
        for client in clients:
            await stack.enter_async_context(client)
            async with client.lock(f"{job['name']}:first"):
                pass
        step("ready")
        tally = Tally(job)
        await asyncio.gather(*map(loop, locks))
        step("done")
    return tally


def main():
    # A caller that fails must fail the job.
    threading.excepthook = lambda failure: (threading.__excepthook__(failure), os._exit(1))
    while line := sys.stdin.readline():
        job = dict(word.split("=", 1) for word in line.split())
        tally = asyncio.run(run_tasks(job)) if job.get("style") == "async" else run_threads(job)
        print(json.dumps(tally.report()), flush=True)


if __name__ == "__main__":
    main()

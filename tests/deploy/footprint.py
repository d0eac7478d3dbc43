"""Measures what the manifests' requests and limits rest on. It takes about two minutes:

SIDELOCK_BUILD=build/release PYTHONPATH=tests /usr/bin/python3 -m deploy.footprint
"""

import contextlib
import io
import statistics
import sys
import time
from pathlib import Path

from integration.process.scraping import fetch
from support.client import Client
from support.waiting import now
from support.world import World

STARTS = 21
SCRAPE_SECONDS = 15
PAIRS_A_SECOND = 100
BATCH = 1000


def cpu_seconds(process):
    """To the nanosecond, where /proc/PID/stat counts hundredths."""
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def time_to_answer(sidecar):
    sidecar.stop()
    start = now()
    sidecar.start(wait=None)
    while True:
        with contextlib.suppress(OSError), contextlib.closing(Client(sidecar.socket)) as client:
            client.status()
            return now() - start
        assert sidecar.running, sidecar.log
        time.sleep(0.0002)


@contextlib.contextmanager
def row(what, sidecar, port):
    """Lasts for two scrapes, or as long as its body takes."""
    start, used = now(), cpu_seconds(sidecar)
    yield
    for scrape in (1, 2):
        time.sleep(max(0, start + scrape * SCRAPE_SECONDS - now()))
        fetch(port)
    millicores = 1000 * (cpu_seconds(sidecar) - used) / (now() - start)
    print(f"{what}: {sidecar.memory / 2**20:.1f} MiB, {millicores:.2f} millicores", flush=True)


def lock_steadily(session):
    start = now()
    for pair in range(2 * SCRAPE_SECONDS * PAIRS_A_SECOND):
        time.sleep(max(0, start + pair / PAIRS_A_SECOND - now()))
        session.unlock(session.acquire("stock"))


def hold(session, numbers):
    for first in numbers[::BATCH]:
        calls = [session.start_acquire(f"order:{n}") for n in range(first, first + BATCH)]
        for call in calls:
            call.result()


def measure(world):
    port = world.port()
    sidecar = world.sidecar(world.redis(), metrics=f"127.0.0.1:{port}")
    times = [1000 * time_to_answer(sidecar) for _ in range(STARTS)]
    print(f"first answer: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")
    sidecar.restart()
    with row("idle", sidecar, port):
        pass
    session = sidecar.session()
    with row(f"{PAIRS_A_SECOND} locks a second", sidecar, port):
        lock_steadily(session)
    for numbers in (range(10_000), range(10_000, 100_000)):
        hold(session, numbers)
        with row(f"{numbers.stop} leases held", sidecar, port):
            pass


if __name__ == "__main__":
    with World() as started:
        measure(started)
        sys.stdout = io.StringIO()  # the world prints its logs as it ends

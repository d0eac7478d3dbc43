"""Pods that come and go. A departure takes (fleet, pod), and ends all its processes."""

import contextlib
import time

from torture.fleet import TTL, C, Pod, must_be_running, terminate
from torture.network import across


def _gone(fleet, pod, how):
    fleet.network.members.remove(pod.sidecar)
    fleet.note("event", how, pod.sidecar.identity)


def leave_in_order(fleet, pod):
    for process in (*pod.workers, pod.sidecar):
        terminate(process)
    _gone(fleet, pod, "left-in-order")


def leave_leases_behind(fleet, pod):
    """The sidecar goes first, and its applications work on for as long as they may."""
    terminate(pod.sidecar, insist=True)
    time.sleep(TTL / 2)
    for worker in pod.workers:
        terminate(worker)
    _gone(fleet, pod, "left-leases-behind")


def vanish(fleet, pod):
    must_be_running(pod.sidecar).kill()
    for worker in pod.workers:
        fleet.kill_worker(worker)
    _gone(fleet, pod, "vanished")


# The last two cost the next epoch its roll call.
DEPARTURES = (*[leave_in_order] * 4, leave_leases_behind, vanish)


@contextlib.contextmanager
def visitor(fleet, random, **settings):
    """A new pod, for the time of the block. Its worker is in C, which starts in time for that."""
    pod = fleet.start(Pod(), workers=1, client=C, **settings)
    try:
        yield pod
    finally:
        random.choice(DEPARTURES)(fleet, pod)


@contextlib.contextmanager
def unnoticed(fleet, random):
    """Mostly, a new pod meets what the block did to Redis before the running ones hear of it.

    They are held up too briefly to lose a lease by that alone.
    """
    if random.random() < 0.25:
        yield
        return
    with contextlib.ExitStack() as stay:
        with fleet.network.black_hole(across({pod.sidecar for pod in fleet.younger_pods})):
            yield
            stay.enter_context(visitor(fleet, random))
            time.sleep(random.uniform(TTL / 20, TTL / 5))
        time.sleep(random.uniform(0, TTL / 2))


def visit_briefly(fleet, random):
    """As a cron job does. Some leave before they have even connected."""
    with visitor(fleet, random):
        time.sleep(random.uniform(0, TTL / 2) * random.random())


def visit(fleet, random):
    """With a longer --ttl or --settle too, if an elder will remember that."""
    longer = fleet.elder and random.random() < 0.2
    settings = {"ttl": random.choice([TTL, 1.5 * TTL]), "settle": 1.5 * TTL} if longer else {}
    with visitor(fleet, random, **settings):
        time.sleep(random.uniform(TTL / 2, 2 * TTL))


VISITS = (visit_briefly, visit)

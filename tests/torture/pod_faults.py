"""What befalls one pod. Each fault takes (fleet, pod, random), and is over when it returns."""

import os
import signal
import time

from torture.fleet import TTL, must_be_running, terminate
from torture.network import across
from torture.visitors import DEPARTURES


def linger(random):
    """Half of the faults are ridden out, and half last until leases end."""
    time.sleep(random.choice([random.uniform(0, TTL / 3), random.uniform(TTL * 0.7, TTL * 1.4)]))


def kill_application(fleet, pod, random):
    fleet.kill_worker(pod.workers.pop(random.randrange(len(pod.workers))))
    pod.workers.append(fleet.start_worker(pod))


def pause_application(fleet, pod, random):
    worker = random.choice(pod.workers)
    fleet.note("pause", worker.label)
    # The group has the worker's puppet too.
    os.killpg(must_be_running(worker).pid, signal.SIGSTOP)
    linger(random)
    os.killpg(worker.pid, signal.SIGCONT)
    fleet.note("resume", worker.label)


def kill_sidecar(_fleet, pod, random):
    must_be_running(pod.sidecar).kill()
    if random.random() < 0.5:
        linger(random)
    pod.sidecar.start(wait=None)


def terminate_sidecar(_fleet, pod, _random):
    """Its applications go on, so it leaves their leases behind for its successor."""
    terminate(pod.sidecar, insist=True)
    pod.sidecar.start(wait=None)


def replace_pod(fleet, pod, random):
    """As in a rollout: the new one has another identity."""
    random.choice(DEPARTURES)(fleet, pod)
    fleet.start(pod)


def pause_sidecar(_fleet, pod, random):
    must_be_running(pod.sidecar).pause()
    linger(random)
    pod.sidecar.resume()


def cut_links(fleet, pod, _random):
    fleet.network.cut(across({pod.sidecar}))


def refuse_links(fleet, pod, random):
    with fleet.network.under(across({pod.sidecar}), refuse=True):
        linger(random)


def deliver_requests_late(fleet, pod, random):
    """They reach Redis even if the sidecar has given up their connection by then."""
    with fleet.network.black_hole(across({pod.sidecar})):
        linger(random)


def deliver_replies_late(fleet, pod, random):
    with fleet.network.under(across({pod.sidecar}), hold_replies=True):
        linger(random)


def lose_replies(fleet, pod, random):
    with fleet.network.under(across({pod.sidecar}), hold_replies=True):
        time.sleep(random.uniform(0.05, TTL / 3))
        fleet.network.cut(across({pod.sidecar}))


def slow_links(fleet, pod, random):
    with fleet.network.under(across({pod.sidecar}), delay=random.uniform(0.005, TTL / 8)):
        linger(random)


POD_FAULTS = (
    kill_application,
    pause_application,
    kill_sidecar,
    terminate_sidecar,
    replace_pod,
    pause_sidecar,
    cut_links,
    refuse_links,
    deliver_requests_late,
    deliver_replies_late,
    lose_replies,
    slow_links,
)

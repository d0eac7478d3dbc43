"""Callers in several pods that take one lock again and again."""

import collections
import concurrent.futures
import threading
import time

from support.api import pb
from support.waiting import wait_until

# So that few holds fit in a pod's turn, however quick the machine is.
WORK = 0.005


def _may_overlap(holders):
    if all(fields.get("mode") == pb.MODE_SHARED for fields in holders):
        return True
    return all(len(holders) <= fields.get("permits", 1) for fields in holders)


def contend(gate, calls, is_enough, callers=4):
    """Returns the grants of each pod, counted until is_enough(grants). No two may conflict.

    `calls` gives each session its names and fields. All begin behind `gate`, which is the session
    of another pod, so that none has a head start.
    """
    grants = collections.Counter({session.pod.identity: 0 for session in calls})
    counting, over = threading.Lock(), threading.Event()
    at_work = []

    def keep_calling(session, names, fields):
        while not over.is_set():
            lease = session.acquire(*names, **fields)
            with counting:
                at_work.append(fields)
                assert _may_overlap(at_work), at_work
                grants[session.pod.identity] += not over.is_set()
                if is_enough(grants):
                    over.set()
            time.sleep(WORK)
            with counting:
                at_work.remove(fields)
            session.unlock(lease)

    closed = gate.acquire(*{name for names, _ in calls.values() for name in names})
    with concurrent.futures.ThreadPoolExecutor(len(calls) * callers) as threads:
        work = [
            threads.submit(keep_calling, session, *call)
            for session, call in calls.items()
            for _ in range(callers)
        ]
        try:
            for session in calls:
                session.pod.wait_for_waiters(callers)
            gate.unlock(closed)
            wait_until(lambda: any(each.done() for each in work), "enough grants", timeout=60)
        finally:
            over.set()
    for each in work:
        each.result()
    return dict(grants)

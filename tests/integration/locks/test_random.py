"""Seeded random calls, checked against what the promises allow."""

import collections
import concurrent.futures
import os
import random
import threading
import time

import pytest

from support.api import pb
from support.client import BusyError

SEED = int(os.getenv("SIDELOCK_TEST_SEED", "1"))
PERMITS = 2
MODES = {"exclusive": {}, "shared": {"mode": pb.MODE_SHARED}, "permits": {"permits": PERMITS}}


class Model:
    """Who holds each name, and the highest token that each mode has had on it."""

    def __init__(self):
        self.holders = collections.defaultdict(list)
        self.tokens = collections.defaultdict(dict)

    def has_room(self, name, mode):
        room = {"exclusive": 1, "shared": float("inf"), "permits": PERMITS}[mode]
        return set(self.holders[name]) <= {mode} and len(self.holders[name]) < room

    def enter(self, names, mode, token):
        for name in names:
            assert self.has_room(name, mode), f"{mode} on {name} beside {self.holders[name]}"
            for earlier, highest in self.tokens[name].items():
                assert token > highest or earlier == mode != "exclusive"
            self.holders[name].append(mode)
            self.tokens[name][mode] = max(token, self.tokens[name].get(mode, 0))

    def leave(self, names, mode):
        for name in names:
            self.holders[name].remove(mode)


def pick_mode(chance, fleet):
    return chance.choice(
        [mode for mode in MODES if (mode, fleet.topology) != ("permits", "redlock")]
    )


def test_a_try_succeeds_exactly_when_there_is_room(fleet):
    chance, model, held = random.Random(SEED), Model(), []
    sessions = [pod.session() for pod in (fleet.pod(), fleet.pod()) for _ in range(2)]
    for _ in range(250):
        if held and chance.random() < 0.4:
            session, lease, name, mode = held.pop(chance.randrange(len(held)))
            session.unlock(lease)
            model.leave([name], mode)
            continue
        session, name, mode = (
            chance.choice(sessions),
            chance.choice("abc"),
            pick_mode(chance, fleet),
        )
        if model.has_room(name, mode):
            # Under Redlock, a slow server may still have to undo the last refused try.
            lease = session.acquire(name, wait=5 * (fleet.topology == "redlock"), **MODES[mode])
            model.enter([name], mode, lease.token)
            held.append((session, lease, name, mode))
        else:
            session.busy(name, **MODES[mode])

    for session in sessions:
        session.close()
    fleet.wait_until_empty()


@pytest.mark.parametrize("mixed", [False, True], ids=["one-hot-lock", "every-kind"])
def test_racing_callers_never_overlap_and_all_finish(fleet, mixed):
    model, guard = Model(), threading.Lock()
    sessions = [pod.session() for pod in (fleet.pod(), fleet.pod(), fleet.pod()) for _ in range(3)]

    def work(number):
        session, chance = sessions[number], random.Random(SEED * 100 + number)
        for _ in range(25):
            names = chance.sample("abc", chance.choice([1, 1, 2])) if mixed else ["a"]
            mode = pick_mode(chance, fleet) if mixed else "exclusive"
            wait = chance.choice([None, None, 0, 0.003])
            try:
                lease = session.acquire(*names, wait=wait, **MODES[mode])
            except BusyError:
                assert wait is not None
                continue
            with guard:
                model.enter(names, mode, lease.token)
            time.sleep(chance.random() / 1000)
            with guard:
                model.leave(names, mode)
            session.unlock(lease)

    with concurrent.futures.ThreadPoolExecutor(len(sessions)) as threads:
        list(threads.map(work, range(len(sessions))))

    assert model.tokens["a"]
    fleet.wait_until_empty()

"""When the faults strike. Pods, visitors and Redis each have a lane, and these run side by side."""

import concurrent.futures
import itertools
import threading
import time
from random import Random

from support.waiting import now
from torture.fleet import TTL
from torture.pod_faults import POD_FAULTS
from torture.strikes import DATA_FAULTS, NEED_AN_ELDER, SERVER_FAULTS, strike
from torture.visitors import VISITS

ALL_FAULTS = {*POD_FAULTS, *VISITS, *DATA_FAULTS, *itertools.chain(*SERVER_FAULTS.values())}


def _deal(faults, chance):
    """Goes through the faults again and again, each time in another order."""
    while faults:
        yield from chance.sample(faults, len(faults))


class Schedule:
    """Lasts for `duration`, and until each of the `wanted` faults has struck once."""

    def __init__(self, fleet, seed, duration, wanted=ALL_FAULTS):
        self._fleet = fleet
        self._seed = seed
        self._duration = duration
        self._wanted = wanted
        self._start = now()
        self._over = threading.Event()
        self._failed = threading.Event()

    def run(self):
        with concurrent.futures.ThreadPoolExecutor() as threads:
            lanes = (self._strike_redis, self._strike_pods, self._send_visitors)
            runs = [threads.submit(self._run_lane, lane) for lane in lanes]
        for run in runs:
            run.result()

    def _run_lane(self, lane):
        try:
            lane(Random(f"{self._seed} {lane.__name__}"))
        except BaseException:
            self._failed.set()
            raise
        finally:
            if lane == self._strike_redis:
                self._over.set()
                self._fleet.dismiss_elder()

    def _deck(self, faults):
        return [fault for fault in faults if fault in self._wanted]

    def _until(self, is_over, cards, at_least):
        for number, card in enumerate(cards):
            if self._failed.is_set() or (number >= at_least and is_over()):
                return
            yield card

    def _until_over(self, faults, chance):
        deck = self._deck(faults)
        return self._until(self._over.is_set, _deal(deck, chance), len(deck))

    def _strike_pods(self, chance):
        for fault in self._until_over(POD_FAULTS, chance):
            with self._fleet.some_pod(chance) as pod:
                self._fleet.note("fault", fault.__name__, pod.sidecar.identity)
                fault(self._fleet, pod, chance)
            time.sleep(chance.uniform(0, TTL))

    def _send_visitors(self, chance):
        for visit in self._until_over(VISITS, chance):
            visit(self._fleet, chance)
            time.sleep(chance.uniform(0, 2 * TTL))

    def _pairs(self, allowed, chance):
        """The strikes, and how many it takes to deal each fault. A blank leaves one alone."""
        decks = [
            [fault for fault in self._deck(faults) if allowed(fault)]
            for faults in (SERVER_FAULTS[self._fleet.topology], DATA_FAULTS)
        ]
        decks = [deck + [None] * (len(deck) // 4 or len(deck) < 2) for deck in decks]
        pairs = zip(*(_deal(deck, chance) for deck in decks), strict=True)
        return pairs, max(map(len, decks))

    def _strike_redis(self, chance):
        """The faults that need an elder wait for the second half, as it must stay ever after."""

        def past(share):
            return lambda: now() > self._start + share * self._duration

        pairs, deck = self._pairs(lambda fault: fault not in NEED_AN_ELDER, chance)
        for pair in self._until(past(0.5), pairs, deck):
            self._strike(pair, chance)

        self._fleet.appoint_elder(chance)
        new, deck = self._pairs(lambda fault: fault in NEED_AN_ELDER, chance)
        pairs = itertools.chain(itertools.islice(new, deck), self._pairs(bool, chance)[0])
        for pair in self._until(past(1), pairs, deck):
            self._strike(pair, chance)
            if chance.random() < 0.2:
                self._fleet.appoint_elder(chance)

    def _strike(self, pair, chance):
        if faults := [fault for fault in pair if fault]:
            strike(self._fleet, faults, chance)
        # Mostly let it settle, or there would be few grants. Sometimes strike while it does.
        if chance.random() < 0.8:
            self._fleet.wait_for_grants(self._fleet.mark(), ["stock:a"])
            time.sleep(chance.uniform(0, TTL))

"""Reads a history for broken promises. Each check yields one line for each violation."""

import bisect
import collections
import itertools
import math

from torture.history import EXCLUSIVE, SECOND, SHARED

# The library's own bound is the wait, or a second if that is longer, plus half a second. The rest
# is for a machine that is overloaded.
LATENESS = 5 * SECOND


def _conflict(one, other):
    return one != other or one == EXCLUSIVE


def _spans(leases):
    """(start, end, capacity, lease) for the time in which each lease was valid, by start."""
    spans = []
    for lease in leases:
        spans.append((lease.answered, min(lease.end, lease.downgraded), lease.capacity, lease))
        spans.append((lease.downgraded, lease.end, SHARED, lease))
    return sorted((span for span in spans if span[0] < span[1]), key=lambda span: span[0])


def overlap(history):
    for name, leases in history.by_name().items():
        holders = []
        for start, end, capacity, lease in _spans(leases):
            holders = [holder for holder in holders if holder[0] > start]
            rivals = [other for _, theirs, other in holders if _conflict(capacity, theirs)]
            if not rivals and 0 < capacity <= len(holders):
                rivals = [other for _, _, other in holders]
            if rivals:
                yield f"{name}: {lease} was granted beside {', '.join(map(str, rivals))}"
            holders.append((end, capacity, lease))


def max_holds(history):
    """This finds a promise that is too long even when no rival happens to come."""
    for lease in history.leases.values():
        if lease.max_hold and lease.valid_until > lease.answered + lease.max_hold:
            yield f"{lease} was promised more than its max_hold"


def token_order(history):
    """A lease that was valid when its holder saw it comes after all that were seen before then.

    One that had lapsed by then, as its holder was paused, comes after those seen before its call.
    """
    for name, leases in history.by_name().items():
        seen, highest = collections.defaultdict(list), collections.defaultdict(list)
        for lease in leases:
            since = lease.answered if lease.answered < lease.end else lease.called
            for capacity in seen:
                earlier = bisect.bisect_left(seen[capacity], since)
                rival = highest[capacity][earlier - 1] if earlier else None
                if rival and _conflict(lease.capacity, capacity) and rival.token >= lease.token:
                    yield f"{name}: {lease} came after {rival}"
            if not 0 < lease.token < 2**53:
                yield f"{name}: the token of {lease} is out of range"
            seen[lease.capacity].append(lease.answered)
            best = highest[lease.capacity]
            best.append(max([lease, *best[-1:]], key=lambda other: other.token))


class FencedCounters:
    """A counter for each name that refuses a token below the highest that it has seen.

    Each writer reads the value and later writes it back plus one, so a counter that ends below the
    number of its accepted writes has lost an update.
    """

    def __init__(self, history):
        self.values = collections.Counter()
        self.writes = collections.Counter()
        self.refused = 0
        fences, read = collections.Counter(), {}
        for access, lease in history.accesses:
            for name in lease.names:
                if lease.token < fences[name]:
                    self.refused += access == "write"
                elif access == "read":
                    fences[name] = lease.token
                    read[lease.id, name] = self.values[name]
                else:
                    self.values[name] = read.pop((lease.id, name)) + 1
                    self.writes[name] += 1


def lost_updates(history):
    counters = FencedCounters(history)
    for name, writes in counters.writes.items():
        if counters.values[name] != writes:
            yield f"{name}: {writes} increments were accepted, and it is {counters.values[name]}"


def _meets(spans, start, end):
    return any(first <= end and start <= last for first, last in spans)


def _closed_until(lease):
    until = lease.called + lease.min_hold if lease.min_hold else 0
    if lease.crash_delay and lease.released == math.inf:
        until = max(until, lease.end + lease.crash_delay)
    return until


def closed_times(history):
    """min_hold and crash_delay live in Redis, so they hold unless it may have lost writes."""
    for name, leases in history.by_name().items():
        valid = [lease for lease in leases if lease.answered < lease.end]
        for lease, following in itertools.pairwise(valid):
            early = _closed_until(lease) - following.answered
            if early > 0 and not _meets(history.forgetful, lease.called, following.answered):
                yield f"{name}: {following} came {early / SECOND:.3f}s too soon after {lease}"


def calls_on_time(history):
    for call in itertools.chain(history.leases.values(), history.refusals):
        late = call.answered - call.called - max(call.wait, SECOND)
        if late > LATENESS and not _meets(history.pauses[call.worker], call.called, call.answered):
            yield f"{call.id} said {call.result} {late / SECOND:.3f}s after its wait"


def answers(history):
    yield from history.wrong


CHECKS = (overlap, max_holds, token_order, lost_updates, closed_times, calls_on_time, answers)


def violations(history):
    return [f"{check.__name__}: {line}" for check in CHECKS for line in check(history)]

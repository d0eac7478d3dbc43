"""Each check of the torture run finds its violation, and lets the nearest good history pass."""

import pytest

from torture import checker
from torture.history import MILLISECOND, SHARED, History


def lease(worker, start, end, token, capacity=0, names="a", called=None, **options):
    """The records of a grant at `start` that is valid until `end`. All times are milliseconds."""
    called = (start if called is None else called) * MILLISECOND
    times = " ".join(str(options.get(each, 0)) for each in ("max_hold", "min_hold", "crash_delay"))
    terms = f"{called} 0 {capacity} {token} {times} {names}"
    return at(start, f"grant {worker}/1 {terms}") + at(start, f"valid {worker}/1 {end}000000")


def at(moment, record):
    return [f"{moment * MILLISECOND} {record}"]


def broken(*records):
    history = History(line for lines in records for line in lines)
    return {violation.partition(":")[0] for violation in checker.violations(history)}


X = lease("x", 10, 50, token=1)
READERS = lease("x", 10, 50, 1, SHARED) + lease("y", 11, 50, 2, SHARED)
PERMITS = lease("x", 10, 50, 1, 2) + lease("y", 11, 40, 2, 2)
CRON = lease("x", 10, 20, 1, min_hold=100)
FRAGILE = lease("x", 10, 50, 1, crash_delay=100)
LATE = at(9000, "refused x/1 0 1000 busy")

GOOD = {
    "after expiry": [X, lease("y", 50, 90, 2)],
    "after a release": [X, at(20, "release x/1"), lease("y", 21, 90, 2)],
    "after a kill": [X, at(20, "kill x"), lease("y", 21, 90, 2)],
    "readers": [READERS, lease("z", 12, 50, 1, SHARED)],
    "a reader after a downgrade": [X, at(20, "downgrade x/1"), lease("y", 21, 90, 2, SHARED)],
    "a free permit": [PERMITS, lease("z", 40, 90, 3, 2)],
    "a grant seen late": [lease("y", 60, 90, 2), lease("x", 70, 50, 1, called=5)],
    "a whole max_hold": [lease("x", 10, 50, 1, max_hold=40)],
    "after min_hold": [CRON, lease("y", 110, 200, 2)],
    "no crash delay after a release": [FRAGILE, at(20, "release x/1"), lease("y", 21, 90, 2)],
    "a late call of a paused worker": [at(5, "pause x"), at(8999, "resume x"), LATE],
}

BAD = {
    "two holders": ("overlap", [X, lease("y", 49, 90, 2)]),
    "two holders of a second name": ("overlap", [X, lease("y", 49, 90, 2, names="b a")]),
    "a writer among readers": ("overlap", [READERS, lease("z", 49, 90, 3)]),
    "a writer after a downgrade": ("overlap", [X, at(20, "downgrade x/1"), lease("y", 21, 90, 2)]),
    "a permit too many": ("overlap", [PERMITS, lease("z", 39, 90, 3, 2)]),
    "a token again": ("token_order", [X, lease("y", 50, 90, 1)]),
    "a token below a reader's": ("token_order", [READERS, lease("z", 50, 90, 2)]),
    "a token too large": ("token_order", [lease("x", 10, 50, 2**53)]),
    "more than max_hold": ("max_holds", [lease("x", 10, 50, 1, max_hold=39)]),
    "within min_hold": ("closed_times", [CRON, lease("y", 109, 200, 2)]),
    "within a crash delay": ("closed_times", [FRAGILE, at(20, "kill x"), lease("y", 119, 200, 2)]),
    "a late call": ("calls_on_time", [LATE]),
    "an invalid call": ("answers", [at(1, "refused x/1 0 0 invalid why")]),
}


@pytest.mark.parametrize("case", GOOD)
def test_a_good_history_passes(case):
    assert broken(*GOOD[case]) == set()


@pytest.mark.parametrize("case", BAD)
def test_a_violation_is_found(case):
    check, records = BAD[case]
    assert broken(*records) == {check}


@pytest.mark.parametrize(("token", "loses"), [(1, True), (2, False)])
def test_the_fence_saves_an_update_only_if_tokens_rise(token, loses):
    accesses = [at(60, record) for record in ("read x/1", "read y/1", "write y/1", "write x/1")]
    assert ("lost_updates" in broken(X, lease("y", 50, 90, token), *accesses)) == loses

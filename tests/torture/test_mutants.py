"""With one safeguard taken out, the torture run finds two holders. CMakeLists.txt builds these."""

import math
import time

import pytest

from support.paths import program
from support.waiting import now
from torture import checker
from torture.fleet import TTL, Fleet

pytestmark = pytest.mark.all

# An attempt takes a few seconds, and at least one in four succeeds.
PATIENCE = 200


def restart_redis_empty(fleet):
    fleet.redis.primary.restart()
    time.sleep(TTL / 2)


def let_waiters_give_up(_fleet):
    """Each of them sends a release for its place in the queue."""
    time.sleep(TTL / 2)


def freeze_the_leaders_sidecar(fleet):
    sidecar = fleet.leading_pod().sidecar
    sidecar.pause()
    time.sleep(TTL * 1.2)
    sidecar.resume()


def finished(history):
    """Without the leases whose release may be just about to be recorded."""
    leases = history.leases.items()
    history.leases = {call: lease for call, lease in leases if lease.released < math.inf}
    return history


MUTANTS = {
    "settling": ({"settle": "0"}, restart_redis_empty),
    "owner_check": ({"sidecar": "sidelockd_without_owner_check"}, let_waiters_give_up),
    "local_deadline": ({"worker": "torture_worker_without_deadline"}, freeze_the_leaders_sidecar),
}


@pytest.mark.timeout(PATIENCE + 60)
@pytest.mark.parametrize("safeguard", MUTANTS)
def test_two_holders_are_found_without(world, safeguard):
    mutation, fault = MUTANTS[safeguard]
    programs = {part: program(mutation[part]) for part in mutation.keys() - {"settle"}}
    fleet = Fleet(world, "single", seed=1, **(mutation | programs))
    deadline = now() + PATIENCE
    found = None
    while not found:
        assert now() < deadline, "the mutant survived"
        fleet.wait_for_grants(fleet.mark(), ["leader"])
        fault(fleet)
        found = next(checker.overlap(finished(fleet.history())), None)
    print(found)

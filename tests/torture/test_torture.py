"""A short torture run on each topology. Each kind of fault strikes at least once."""

import itertools

import pytest

from conformance.registry import NAMES
from torture.fleet import TOPOLOGIES, C, Fleet
from torture.ordeal import torture

pytestmark = pytest.mark.all

SEED = 1
# At least; going through the faults once takes about a minute.
DURATION = 40
# Every other worker of a run uses one of the packages.
PACKAGES = [name for name in NAMES if name != C]
RUNS = list(zip(TOPOLOGIES, itertools.cycle(PACKAGES)))


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("topology", "package"), RUNS)
def test_the_promises_hold_under_faults(world, topology, package):
    fleet = Fleet(world, topology, SEED, clients=(C, package))
    print(torture(fleet, SEED, duration=DURATION))

"""A short torture run on each topology. Each kind of fault strikes at least once."""

import pytest

from torture.fleet import TOPOLOGIES, Fleet
from torture.ordeal import torture

pytestmark = pytest.mark.all

SEED = 1
# At least; going through the faults once takes about a minute.
DURATION = 40


@pytest.mark.timeout(600)
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_promises_hold_under_faults(world, topology):
    fleet = Fleet(world, topology, SEED)
    print(torture(fleet, SEED, duration=DURATION))

"""Many holders of one name cost the sidecar no more than as many names do.

It compares CPU time, which a loaded machine changes little. full_size.py has every kind of crowd.
"""

import pytest

from integration.limits import crowds
from integration.limits.floods import needs_optimised_build
from support.world import World

pytestmark = [*needs_optimised_build, pytest.mark.timeout(400), pytest.mark.xdist_group("growth")]

COUNT = 40_000
LEEWAY = 5


def costs_of(kind):
    with World() as world:
        life = crowds.Life(world, COUNT, name_size=8)
        kind(life)
        return {step: sidecar for step, (sidecar, _) in life.costs.items()}


@pytest.fixture(scope="module")
def usual():
    return max(costs_of(crowds.names).values())


@pytest.mark.parametrize(
    "kind",
    [crowds.permits, crowds.reentries, crowds.closed_permits, crowds.tries_that_succeed],
    ids=lambda kind: kind.__name__,
)
def test_no_step_is_quadratic(usual, kind):
    costs = costs_of(kind)
    assert max(costs.values()) < LEEWAY * usual, costs

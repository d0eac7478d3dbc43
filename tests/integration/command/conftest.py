import pytest

from integration.command.helpers import Pod


@pytest.fixture
def pod(world, sidecar):
    return Pod(world, sidecar)


@pytest.fixture
def other(world, redis, pod):
    """A second pod on the same Redis."""
    return Pod(world, world.sidecar(redis))

import pytest

from integration.library.puppet import Puppet


@pytest.fixture
def app(world, sidecar):
    return Puppet(world, sidecar.socket)


@pytest.fixture
def rival(world, sidecar):
    """Another process on the same sidecar."""
    return Puppet(world, sidecar.socket)

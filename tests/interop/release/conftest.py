import pytest

from interop.release.released import new_version, old_version


@pytest.fixture
def old(world):
    return old_version(world)


@pytest.fixture
def new(world):
    return new_version(world)

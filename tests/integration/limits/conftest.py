"""Floods run under a cap on memory, beside a holder that must notice nothing."""

import pytest

from integration.limits.floods import MEMORY_CAP_MIB

# ASan keeps freed memory for a while, which would look like a leak.
SANITIZER = f"quarantine_size_mb=1:malloc_context_size=2:hard_rss_limit_mb={MEMORY_CAP_MIB}"


@pytest.fixture
def start_capped(world, redis):
    """Starts a sidecar that ASan ends if it passes the cap."""
    return lambda via=redis, **flags: world.sidecar(via, env={"ASAN_OPTIONS": SANITIZER}, **flags)


@pytest.fixture
def sidecar(start_capped):
    """A capped sidecar, in which another session holds the lock "bystander" throughout."""
    pod = start_capped()
    bystander = pod.session()
    lease = bystander.acquire("bystander")
    yield pod
    assert bystander.holds(lease)
    bystander.unlock(lease)

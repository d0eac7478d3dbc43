"""Fixtures for every pytest suite. docs/testing.md has an example.

What `world` starts is ended even if pytest is killed, and a failure shows its logs.

- Sidecars get `--settle 0` unless the test gives `settle=`.
- `world.redis(steppable=True)` has a clock that the test can step.
- `world.mimic` makes a real Redis answer as a provider's does.
- `world.tcp_sidecar()` has `--dev --listen`, and its `address` is `tcp://127.0.0.1:PORT`.
- In integration/locks, a test that takes `fleet` runs on every topology. pytest.ini has the marks.
- A test of what all clients must do belongs in conformance. It takes `app`, with `script` for a
  scripted sidecar or `sidecar` for a real one, and names its rules with `@rule`.
- To show that a waiter is woken by message, give a long TTL and a generous bound.

These variables widen a run:

    SIDELOCK_TEST_SERVERS   `label=path ...`: further servers for integration/locks
    SIDELOCK_TEST_SEED      the seed of that suite's random calls
    SIDELOCK_TEST_LEASES    how many leases `status` and `list` are measured with
"""

import signal

import pytest

pytest.register_assert_rewrite("support")

from support.world import World  # noqa: E402


def pytest_configure():
    # A shell's background job ignores these, and so would every program that a test starts.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked `all`")


def pytest_collection_modifyitems(config, items):
    extra = [item for item in items if item.get_closest_marker("all")]
    usual = [item for item in items if not item.get_closest_marker("all")]
    if config.getoption("--all"):
        # The long tests go first, so that the workers end together.
        items[:] = extra + usual
    else:
        config.hook.pytest_deselected(items=extra)
        items[:] = usual


@pytest.fixture
def world():
    """Starts processes for one test, and ends them after it."""
    with World() as started:
        yield started


@pytest.fixture
def redis(world):
    """A new, empty server."""
    return world.redis()


@pytest.fixture
def proxy(world, redis):
    """A fault proxy in front of `redis`."""
    return world.proxy(redis)


@pytest.fixture
def sidecar(world, redis):
    """A sidecar that is ready on `redis`, with the default TTL."""
    return world.sidecar(redis)

"""The host sleeps for an hour, while a timer of the sidecar is far ahead."""

import pytest

from support.api import pb
from support.paths import program
from support.waiting import wait_until

HOUR = 3600


@pytest.fixture
def host(world):
    """Starts a sidecar whose `suspend()` returns an hour later."""
    redis = world.redis(steppable=True)
    env = {"LD_PRELOAD": program("suspend_shim.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def start(**flags):
        sidecar = world.sidecar(redis, env=env, **flags)

        def suspend():
            sidecar.status()  # By this answer, it has set its timer for all that came before.
            sidecar.pause()
            redis.clock.step(HOUR)
            sidecar.resume()

        sidecar.suspend = suspend
        return sidecar

    return start


def test_a_new_lease_is_renewed(host):
    sidecar = host(ttl="3s")
    session = sidecar.session()
    session.release(1000)  # An unknown id is remembered for five minutes.
    sidecar.suspend()

    session.acquire("x")

    wait_until(lambda: sidecar.status().leases[0].renewals >= 2, "two renewals")
    assert session.losses == []


def test_a_holder_hears_at_once_that_its_lease_ran_out(host):
    sidecar = host(ttl="30m")
    session = sidecar.session()
    lease = session.acquire("x")

    sidecar.suspend()

    assert session.wait_for_loss(lease)[0].reason == pb.LOSS_REASON_UNCONFIRMED

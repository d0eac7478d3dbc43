"""The Go and Node packages read the socket before they judge a lease, which no rule demands."""

import pytest

from conformance.puppet import Puppet
from support.waiting import stays_true, wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(400)]


@pytest.mark.parametrize("language", ["go", "node"])
def test_after_a_pause_a_renewed_lease_is_held_and_a_revoked_one_is_not(world, redis, language):
    app = Puppet(world, language)
    sidecar = world.sidecar(redis, ttl="3s")
    app.open(sidecar.socket)
    kept, revoked = app.lock("kept"), app.lock("revoked")
    app.process.pause()
    stays_true(lambda: sidecar.status().held == 2, 3.2)
    sidecar.control.revoke("revoked")
    wait_until(lambda: sidecar.status().held == 1)
    sidecar.status()  # By this later turn, the sidecar has written the loss.
    questions = [app.start("state", lease) for lease in (kept, revoked)]

    app.process.resume()

    assert [question.answer().held for question in questions] == [True, False]
    app.end()

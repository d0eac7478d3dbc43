"""A grant that its client never received earns no min_hold or crash delay."""

import pytest

from support.waiting import wait_until

CLOSING = {"min_hold": 1800, "crash_delay": 1800}


def disown(session, lease):
    session.call("Release", session_id=session.id, lease_id=lease.lease_id, never_received=True)


def test_a_grant_that_is_disowned_closes_nothing(sidecar):
    session = sidecar.session()
    disown(session, session.acquire("a", "b", **CLOSING))
    sidecar.session().acquire("a", "b", wait=0)


def test_a_disowned_re_entry_leaves_the_min_hold_that_its_owner_earned(sidecar):
    session = sidecar.session()
    outer = session.acquire("a", owner="me", **CLOSING)
    inner = session.acquire("a", owner="me")
    session.unlock(outer)
    disown(session, inner)
    sidecar.session().busy("a")


@pytest.mark.parametrize("transport", ["grpc", "ttrpc"])
@pytest.mark.parametrize("method", ["Hold", "Acquire"])
def test_a_caller_that_leaves_as_redis_grants_closes_nothing(
    world, redis, proxy, method, transport
):
    """The sidecar finds Redis's answer and the caller's end in the same turn."""
    sidecar = world.sidecar(proxy)
    session = sidecar.session(transport)
    session.unlock(session.acquire("warm"))
    proxy.hold_replies()
    if method == "Hold":
        session.hold("a", **CLOSING)
    else:
        session.start_acquire("a", **CLOSING)
    wait_until(redis.lock_keys)
    sidecar.pause()
    proxy.heal()
    wait_until(lambda: not any(link.replies.backlog for link in proxy.links))
    session.close()
    sidecar.resume()
    wait_until(lambda: redis.lock_keys() == [])

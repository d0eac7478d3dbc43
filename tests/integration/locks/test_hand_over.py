"""A release grants the lock to a pod that began to wait a moment ago, and only to such a pod."""

import pytest

from support.api import Code
from support.client import BusyError, refused
from support.hand_over import hand_over_to_paused
from support.transport import RpcError
from support.waiting import wait_until

pytestmark = pytest.mark.not_on("redlock")


def hand_over(fleet, holder, session, **fields):
    (server,) = fleet.servers_of("stock")
    return hand_over_to_paused(server, fleet.key("stock"), holder, session, "stock", **fields)


@pytest.mark.parametrize("fields", [{}, {"permits": 1}], ids=["exclusive", "permit"])
def test_the_release_grants_to_the_first_waiter(fleet, fields):
    holder, session = fleet.sessions(2)

    released, waiter = hand_over(fleet, holder, session, **fields)

    (shown,) = holder.inspect("stock").holders
    assert shown.identity == session.pod.identity and shown.token > released.token
    session.pod.resume()
    lease = waiter.result()
    assert lease.token == shown.token
    holder.busy("stock", **fields)
    session.unlock(lease)
    assert holder.acquire("stock", wait=0, **fields).token > lease.token


def test_a_grant_that_no_client_has_yet_skips_no_job(fleet):
    holder, session = fleet.sessions(2)
    hand_over(fleet, holder, session)

    def is_unavailable():
        # For a moment the lock is still busy because of the holder that released it.
        with pytest.raises((BusyError, RpcError)) as refusal:
            holder.acquire("stock", wait=0)
        return getattr(refusal.value, "code", None) == Code.UNAVAILABLE

    wait_until(is_unavailable)
    with refused(Code.UNAVAILABLE, "not been given it yet"):
        holder.acquire("stock", wait=0)
    session.pod.resume()


def test_a_caller_that_leaves_gives_back_what_it_was_handed(fleet):
    holder, session = fleet.sessions(2)
    hand_over(fleet, holder, session)

    session.close()
    session.pod.resume()

    fleet.wait_until_empty()


def test_a_pod_that_has_waited_for_longer_is_only_called(fleet):
    holder, session = fleet.sessions(2)
    lease = holder.acquire("stock")
    waiter = fleet.queue(session, "stock")
    fleet.wait_until_uninvited("stock")
    session.pod.pause()

    holder.unlock(lease)

    assert not holder.inspect("stock").holders
    session.pod.resume()
    waiter.result()


def test_a_pod_that_was_killed_is_handed_nothing(fleet):
    holder, doomed = fleet.sessions(2)
    lease = holder.acquire("stock")
    doomed.start_acquire("stock")
    (server,) = fleet.servers_of("stock")
    wait_until(lambda: server.client.hget(fleet.key("stock"), "queue"))
    doomed.pod.kill()
    holder.inspect("stock")  # by its answer, Redis has seen the hang-up

    holder.unlock(lease)

    assert not holder.inspect("stock").holders

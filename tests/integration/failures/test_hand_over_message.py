"""The message that carries a grant to a waiting pod is enough, and may be lost or come late."""

import pytest

from support.hand_over import hand_over_to_paused
from support.waiting import wait_until

KEY = "sidelock:stock"


@pytest.fixture
def holder(world, redis):
    return world.sidecar(redis).session()


@pytest.fixture
def session(world, proxy, holder):
    return world.sidecar(proxy).session()


def hand_over_unheard(redis, proxy, holder, session):
    """Returns the waiting call, and the link that holds its message back."""
    _, waiter = hand_over_to_paused(redis, KEY, holder, session, "stock", proxy)
    return waiter, proxy.subscriber()


def test_the_waiter_needs_no_request_of_its_own(redis, proxy, holder, session):
    released, waiter = hand_over_to_paused(redis, KEY, holder, session, "stock")
    proxy.hold_requests()

    session.pod.resume()

    assert waiter.result().token > released.token
    proxy.heal()


def test_a_waiter_finds_the_grant_whose_message_was_lost(redis, proxy, holder, session):
    waiter, _ = hand_over_unheard(redis, proxy, holder, session)
    token = int(redis.client.hget(KEY, "token"))

    session.pod.resume()

    assert waiter.result().token == token


def test_a_message_from_before_a_flush_grants_nothing(redis, proxy, holder, session):
    waiter, link = hand_over_unheard(redis, proxy, holder, session)
    redis.client.flushall()
    rival = holder.acquire("stock")
    session.pod.resume()
    wait_until(lambda: redis.client.hget(KEY, "queue"), "its new place")

    link.heal()

    wait_until(lambda: not link.replies.backlog)
    session.inspect("stock")
    assert not waiter.done
    holder.unlock(rival)
    assert waiter.result().token > rival.token

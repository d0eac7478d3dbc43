"""Single requests, replies and notifications are lost or late."""

import pytest

from support.api import Code, pb
from support.client import refused
from support.link import Link
from support.waiting import now, stays_true, still_waiting, wait_until

KEY = "sidelock:stock"


@pytest.fixture
def session(world, proxy):
    """A session behind the proxy, whose pod has loaded its scripts."""
    opened = world.sidecar(proxy).session()
    opened.unlock(opened.acquire("warm-up"))
    return opened


def acquire_without_reply(redis, proxy, session, **fields):
    """Returns the call and its link, once Redis has granted."""
    struck = proxy.when_request(KEY, Link.hold_replies)
    waiter = session.start_acquire("stock", **fields)
    wait_until(lambda: redis.client.exists(KEY))
    return waiter, struck()


def is_freed_at_once(redis):
    return wait_until(lambda: redis.lock_keys() == [], "the key to go", timeout=8)


@pytest.mark.parametrize("ending", [Link.cut, Link.heal], ids=["lost", "late"])
@pytest.mark.parametrize("mode", [{}, {"permits": 1}], ids=["exclusive", "permit"])
def test_a_repeated_grant_counts_once(redis, proxy, session, ending, mode):
    first, link = acquire_without_reply(redis, proxy, session, owner="worker", **mode)
    repeat = session.start_acquire("stock", lease_id=first.lease_id, owner="worker", **mode)

    ending(link)

    assert repeat.result(timeout=8).hold_count == 1
    assert [holder.hold_count for holder in session.inspect("stock").holders] == [1]
    session.unlock(repeat)
    assert redis.lock_keys() == []


@pytest.mark.parametrize("mode", [{}, {"permits": 1}], ids=["exclusive", "permit"])
def test_an_unheard_grant_that_comes_back_with_old_data_gets_a_new_token(
    world, redis, proxy, session, mode
):
    rival = world.sidecar(redis).session()
    waiter, link = acquire_without_reply(redis, proxy, session, **mode)
    session.pod.pause()
    old_data = redis.snapshot()
    redis.client.flushall()
    between = rival.acquire("stock")
    rival.unlock(between)
    link.cut()
    redis.restart(old_data)

    session.pod.resume()

    lease = waiter.result()
    assert lease.token > between.token
    assert session.inspect("stock").holders[0].token == lease.token


@pytest.mark.parametrize("ending", [Link.cut, Link.heal], ids=["lost", "late"])
@pytest.mark.parametrize("leaving", ["cancel", "time-out", "hang-up"])
def test_a_grant_that_nobody_heard_of_is_undone(redis, proxy, session, leaving, ending):
    wait = 0.5 if leaving == "time-out" else None
    waiter, link = acquire_without_reply(redis, proxy, session, wait=wait)
    if leaving == "cancel":
        session.start_release(waiter)
    elif leaving == "hang-up":
        session.close()
    session.pod.wait_for_waiters(0)

    ending(link)

    waiter.call.wait()
    assert waiter.call.error
    assert is_freed_at_once(redis)


@pytest.mark.parametrize("option", ["min_hold", "crash_delay"])
def test_an_undone_grant_keeps_nothing_closed(redis, proxy, session, option):
    waiter, link = acquire_without_reply(redis, proxy, session, **{option: 600})
    session.start_release(waiter)
    session.pod.wait_for_waiters(0)

    link.heal()

    assert is_freed_at_once(redis)


def test_a_reply_that_is_older_than_the_ttl_grants_nothing(world, redis, proxy, sidecar):
    session, rival = world.sidecar(proxy, ttl="1s").session(), sidecar.session()
    session.unlock(session.acquire("warm-up"))
    waiter, link = acquire_without_reply(redis, proxy, session)
    # Frozen, the sidecar cannot give up on the link, so it does read the old reply.
    session.pod.pause()
    link.heal()
    lease = rival.acquire("stock")

    session.pod.resume()

    still_waiting(waiter, seconds=0.4)
    rival.unlock(lease)
    assert waiter.result().token > lease.token


def test_a_reply_that_is_older_than_max_hold_grants_nothing(redis, proxy, session, sidecar):
    waiter, link = acquire_without_reply(redis, proxy, session, max_hold=0.4)
    rival = sidecar.session()
    lease = rival.acquire("stock")

    link.heal()

    still_waiting(waiter, seconds=0.3)
    rival.unlock(lease)


def test_validity_counts_from_the_request_not_from_its_reply(redis, proxy, session):
    waiter, link = acquire_without_reply(redis, proxy, session)
    granted = now()
    still_waiting(waiter, seconds=0.7)

    link.heal()

    assert session.stopped_by(waiter.result()) <= granted + 30


def test_a_late_renewal_does_not_revive_a_lost_lease(world, redis, proxy, sidecar):
    holder = world.sidecar(proxy, ttl="2s").session()
    lease = holder.acquire("stock")
    proxy.hold_requests()
    holder.wait_for_loss(lease)
    assert is_freed_at_once(redis)

    proxy.heal()

    holder.pod.wait_for_state(pb.REDIS_STATE_READY)
    stays_true(lambda: redis.lock_keys() == [] and not holder.holds(lease), 0.3)


def test_a_release_followed_by_a_hang_up_completes(redis, proxy, session):
    lease = session.acquire("stock", crash_delay=600)
    proxy.delay(0.05)

    session.start_release(lease)
    session.close()

    assert is_freed_at_once(redis)


@pytest.mark.parametrize("fault", [Link.hold_requests, Link.hold_replies])
def test_a_release_completes_though_its_link_breaks(redis, proxy, session, fault):
    lease = session.acquire("stock")
    struck = proxy.when_request(KEY, fault)
    release = session.start_release(lease)
    link = struck()
    wait_until(lambda: link.requests.backlog or link.replies.backlog)

    link.cut()

    release.wait()
    assert is_freed_at_once(redis)
    if release.error:
        assert release.error.code == Code.UNAVAILABLE
    else:
        assert release.result().result == pb.RELEASE_RESULT_RELEASED


@pytest.mark.parametrize("ending", ["release", "hang-up"])
def test_a_lock_given_up_in_an_outage_is_freed_when_redis_is_back(redis, proxy, session, ending):
    lease = session.acquire("stock")
    proxy.refuse()
    if ending == "release":
        with refused(Code.UNAVAILABLE):
            session.release(lease)
    session.close()
    wait_until(lambda: session.pod.status().sessions == 0)

    proxy.heal()

    assert is_freed_at_once(redis)


def test_a_delayed_release_cannot_touch_a_later_grant_of_the_same_pod(world, redis, proxy):
    session = world.sidecar(proxy, ttl="4s").session()
    lease = session.acquire("stock")
    struck = proxy.when_request(KEY, Link.hold_requests)
    session.start_release(lease)
    stale_link = struck()
    later = session.acquire("stock")

    stale_link.heal()

    stays_true(lambda: redis.client.exists(KEY), 0.3)
    session.unlock(later)


def test_a_delayed_acquire_cannot_take_a_lock_from_a_later_holder(world, redis, proxy, sidecar):
    session, rival = world.sidecar(proxy, ttl="4s").session(), sidecar.session()
    struck = proxy.when_request(KEY, Link.hold_requests)
    session.unlock(session.acquire("stock"))
    lease = rival.acquire("stock")

    struck().heal()

    stays_true(lambda: rival.inspect("stock").holders[0].token == lease.token, 0.3)
    rival.unlock(lease)
    session.acquire("stock", wait=5)


def test_a_release_while_the_waiter_subscribes_is_not_missed(proxy, session, sidecar):
    holder = sidecar.session()
    lease = holder.acquire("stock")
    link = proxy.subscriber()
    link.hold_requests()
    waiter = session.start_acquire("stock")
    wait_until(lambda: link.requests.backlog and holder.inspect("stock").waiting)

    holder.unlock(lease)
    link.heal()

    waiter.result(timeout=8)


@pytest.mark.parametrize("fault", ["cut", "refused", "silent"])
def test_a_release_while_the_subscription_is_down_is_not_missed(
    world, redis, proxy, sidecar, fault
):
    holder, session = sidecar.session(), world.sidecar(proxy, ttl="3s").session()
    lease = holder.acquire("stock")
    waiter = session.start_acquire("stock")
    wait_until(lambda: any("stock" in name for name in redis.client.pubsub_channels()))
    still_waiting(waiter)
    link = proxy.subscriber()
    link.black_hole()
    if fault == "refused":
        proxy.refuse()

    holder.unlock(lease)
    if fault != "silent":
        link.cut()
        proxy.heal()

    waiter.result(timeout=10)


def test_a_silent_subscription_is_replaced(world, proxy, sidecar):
    watch = world.sidecar(proxy, ttl="3s").client().watch("leader")
    watch.event("lock")
    silent = proxy.subscriber()

    silent.black_hole()

    wait_until(lambda: proxy.subscriber() is not silent)
    sidecar.session().acquire("leader")
    watch.next(lambda event: event.lock.holders, timeout=8)


def test_a_message_never_grants(world, redis, sidecar):
    holder, other = sidecar.session(), world.sidecar(redis).session()
    lease = holder.acquire("stock")
    waiter = other.start_acquire("stock")
    wait_until(lambda: any("stock" in name for name in redis.client.pubsub_channels()))

    for channel in redis.client.pubsub_channels():
        for message in ("0", "1", "", "-1", "9" * 400, b"\xff\x00", "stock"):
            redis.client.publish(channel, message)

    still_waiting(waiter, seconds=0.3)
    holder.unlock(lease)
    waiter.result(timeout=8)

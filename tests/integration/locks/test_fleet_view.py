"""Inspect, List and Watch answer "who holds this?" from any pod."""

import pytest

from support.api import pb, seconds
from support.waiting import stays_true, wait_until


def expect_holders(watch, *identities):
    def matches(event):
        shown = tuple(holder.identity for holder in event.lock.holders)
        return event.HasField("lock") and shown == identities

    return watch.next(matches, timeout=6).lock


def test_inspect_shows_a_free_name_and_leaves_no_key(fleet):
    lock = fleet.pod().inspect("stock")

    assert lock == pb.Lock(name="stock")
    assert fleet.keys() == []


def test_inspect_shows_the_holder_and_the_waiting_pods(fleet):
    holder, other, observer = fleet.sessions(3)
    lease = holder.acquire("stock")
    fleet.queue(other, "stock")

    lock = observer.inspect("stock")

    assert (lock.name, lock.mode, lock.holder_count) == ("stock", pb.MODE_EXCLUSIVE, 1)
    (shown,) = lock.holders
    assert (shown.identity, shown.token, shown.hold_count) == ("pod-1", lease.token, 1)
    assert shown.HasField("age") and 0 <= seconds(shown.age) < 15
    assert 15 < seconds(shown.remaining_ttl) <= 30
    assert not (shown.revoked or shown.gone or lock.foreign)
    assert lock.waiting == ["pod-2"]


def test_inspect_shows_the_token_of_a_holder_that_got_the_lock_within_its_pod(sidecar):
    session = sidecar.session()

    token = session.acquire_by_hand_over("stock")[0].token

    wait_until(lambda: session.inspect("stock").holders[0].token == token, timeout=5)


def test_an_identity_is_shown_as_it_is(world, redis, sidecar):
    identity = "shop:7 {é} 100% a|b,c=d"
    world.sidecar(redis, identity=identity).session().acquire("stock")

    assert sidecar.inspect("stock").holders[0].identity == identity
    assert sidecar.session().busy("stock").holder == identity


def test_many_holders_are_counted_and_the_oldest_shown(sidecar):
    session = sidecar.session()
    tokens = [session.acquire("catalog", mode=pb.MODE_SHARED).token for _ in range(130)]

    lock, listed = session.inspect("catalog"), session.list()["catalog"]

    assert (lock.holder_count, listed.holder_count) == (130, 130)
    assert [holder.token for holder in lock.holders] == tokens[:100]
    assert [holder.token for holder in listed.holders] == tokens[:10]


def test_list_pages_through_every_pods_locks(fleet):
    first, second, observer = fleet.sessions(3)
    expected = {}
    for number, session in enumerate([first, second] * 30):
        expected[f"order:{number}"] = (
            session.pod.identity,
            session.acquire(f"order:{number}").token,
        )
    first.unlock(first.acquire("released"))

    pages = list(observer.pages("List", page_size=7))

    holders = {lock.name: lock.holders[0] for page in pages for lock in page.locks}
    assert {name: (each.identity, each.token) for name, each in holders.items()} == expected
    assert len(pages) > 2


def test_list_takes_its_prefix_literally(fleet):
    session = fleet.session(prefix=f"{fleet.prefix}[*]?:")
    names = ["a*b", "a?b", "a[x]b", "a\\b", "axb", "a{b", "b"]
    for name in names:
        session.acquire(name)
    fleet.session(prefix=f"{fleet.prefix}*x:").acquire("another fleet's")

    for prefix in ("", "a", "a*", "a?", "a[", "a[x]", "a\\", "a{", "none"):
        expected = {name for name in names if name.startswith(prefix)}
        assert set(session.list(prefix=prefix)) == expected


def test_list_goes_through_a_large_database_in_steps_of_a_few_thousand_keys(world, redis):
    redis.client.eval("for i = 1, 40000 do redis.call('set', 'data:' .. i, 'x') end", 0)
    session = world.sidecar(redis, redisson=True).session()
    session.acquire("stock")

    pages = list(session.pages("List"))

    assert [lock.name for page in pages for lock in page.locks] == ["stock"]
    assert 10 <= len(pages) <= 14 and redis.calls("keys") == 0


def test_a_page_of_list_stays_small_when_many_locks_have_come_since_the_last(redis, sidecar):
    redis.client.eval("for i = 1, 10000 do redis.call('set', 'data:' .. i, 'x') end", 0)
    session, names = sidecar.session(), [f"order:{number}" for number in range(256)]
    token = ""
    for _ in range(4):
        token = session.call("List", page_size=10, page_token=token).next_page_token
    for first in range(0, len(names), 64):
        session.acquire(*names[first : first + 64])

    sizes = []
    while token:
        page = session.call("List", page_size=10, page_token=token)
        sizes.append(len(page.locks))
        token = page.next_page_token

    # The first four pages have passed a tenth of the keys.
    assert max(sizes) <= 15 and sum(sizes) > len(names) / 2


def test_watch_follows_the_holder_from_pod_to_pod(fleet):
    first, second, observer = fleet.sessions(3)
    watch = observer.watch("leader")
    assert watch.next().lock == pb.Lock(name="leader")

    lease = first.acquire("leader")
    # Under Redlock, a server's own token may show until the agreed one is written back.
    shown = watch.next(lambda event: lease.token in [at.token for at in event.lock.holders], 6)
    assert [holder.identity for holder in shown.lock.holders] == ["pod-1"]
    waiter = fleet.queue(second, "leader")
    first.close()
    expect_holders(watch, "pod-2")
    second.unlock(waiter.result())
    expect_holders(watch)
    first.pod.session().acquire("leader")
    expect_holders(watch, "pod-1")


def test_watch_follows_readers_as_they_come_and_go(fleet):
    first, second = fleet.sessions(2)
    lease = first.acquire("catalog", mode=pb.MODE_SHARED)
    watch = second.watch("catalog")
    expect_holders(watch, "pod-1")

    second.acquire("catalog", mode=pb.MODE_SHARED)
    expect_holders(watch, "pod-1", "pod-2")
    first.unlock(lease)
    expect_holders(watch, "pod-2")


@pytest.mark.timed
def test_watch_is_silent_through_renewals_and_sees_an_expiry(fleet):
    holder, observer = fleet.session(ttl="2s"), fleet.session()
    holder.acquire("leader")
    watch = observer.watch("leader")
    expect_holders(watch, "pod-1")

    stays_true(lambda: len(watch.messages) == 1, 1)
    holder.pod.kill()

    expect_holders(watch)


def test_a_watch_that_is_older_than_the_ttl_still_sees_a_grant(world, redis):
    holder, observer = world.sidecar(redis).session(), world.sidecar(redis, ttl="500ms").client()
    watch = observer.watch("leader")
    expect_holders(watch)
    stays_true(lambda: len(watch.messages) == 1, 1.5)

    holder.acquire("leader")

    expect_holders(watch, "pod-1")


def test_a_cancelled_watch_leaves_the_others_and_at_last_no_subscription(redis, sidecar):
    client = sidecar.client("grpc")
    first, second = client.watch("leader"), client.watch("leader")
    expect_holders(first)
    expect_holders(second)

    first.cancel()
    sidecar.session().acquire("leader")
    expect_holders(second, "pod-1")
    second.cancel()

    wait_until(lambda: not any("leader" in name for name in redis.client.pubsub_channels()))

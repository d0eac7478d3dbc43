"""All pods' watches share the marks in one hash of Redis."""

import pytest

from support.waiting import stays_true, wait_until


@pytest.mark.timed
def test_a_watch_under_a_short_ttl_ends_and_another_pods_watch_misses_nothing(fleet):
    holder, observer, brief = fleet.session(), fleet.session(), fleet.session(ttl="1s")
    watch = observer.watch("leader")
    watch.event("lock")
    # It looks once more when its subscription is in force, which would set the mark again.
    stays_true(lambda: len(watch.messages) == 1, 0.2)
    brief.watch("leader").event("lock")
    brief.close()
    stays_true(lambda: len(watch.messages) == 1, 1.2)

    lease = holder.acquire("leader")

    # Unless it is told, it looks again only after a third of its TTL.
    watch.next(lambda event: event.lock.holder_count == 1, timeout=5)
    holder.unlock(lease)
    watch.next(lambda event: event.lock.holder_count == 0, timeout=5)


def announced_names(redis, session, names):
    """Takes and releases each name, and returns those of which something was published."""
    channels = redis.connect().pubsub()
    channels.psubscribe("*0:sidelock:*", "end")
    wait_until(lambda: redis.client.pubsub_numpat() == 2)
    for name in names:
        session.unlock(session.acquire(name))
    redis.client.publish("end", "")
    heard = iter(lambda: channels.get_message(timeout=10), None)
    published = (message["channel"] for message in heard if message["type"] == "pmessage")
    found = {channel.split("0:sidelock:")[1] for channel in iter(published.__next__, "end")}
    channels.close()
    return found


def test_only_the_watched_name_is_announced(redis, sidecar):
    session = sidecar.session()
    session.watch("leader").event("lock")

    assert announced_names(redis, session, ["lead", "leader", "leader:2"]) == {"leader"}


def test_every_name_is_announced_while_version_0_1_watches(redis, sidecar):
    session = sidecar.session()
    session.watch("leader").event("lock")
    redis.client.hset("sidelock:__sidelock__", "watched", (redis.client.time()[0] + 60) * 1000)

    session.watch("deputy").event("lock")

    assert announced_names(redis, session, ["other"]) == {"other"}


def test_more_watched_names_than_the_list_holds_are_all_announced(redis, sidecar):
    session, names = sidecar.session(), [f"{number:01000}" for number in range(20)]
    for name in names:
        session.watch(name).event("lock")

    assert announced_names(redis, session, names) == set(names)
    assert redis.client.hstrlen("sidelock:__sidelock__", "watched_keys") < 9 * 1024


def test_the_marks_go_once_nobody_watches(world, redis):
    pod = world.sidecar(redis, ttl="2s")
    session, observer = pod.session(), pod.session()
    observer.watch("leader").event("lock")
    assert redis.client.hexists("sidelock:__sidelock__", "watched_keys")

    observer.close()

    def marks():
        session.unlock(session.acquire("other"))
        return redis.client.hmget("sidelock:__sidelock__", "watched", "watched_keys")

    wait_until(lambda: marks() == [None, None])

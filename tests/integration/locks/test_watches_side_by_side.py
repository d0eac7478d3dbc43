"""All pods' watches share one mark in Redis."""

import pytest

from support.waiting import stays_true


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

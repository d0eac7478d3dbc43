"""min_hold and crash_delay keep a lock closed after its holder has gone."""

import pytest

from support.api import pb, seconds
from support.waiting import now, stays_true, wait_until


def test_a_job_that_fires_twice_runs_once_though_its_pod_is_gone(fleet):
    first, second = fleet.sessions(2)
    first.unlock(first.acquire("report", min_hold=600))
    first.busy("report")
    first.pod.stop()

    busy = second.busy("report", min_hold=600)

    assert busy.holder == "pod-1" and 580 < seconds(busy.remaining_ttl) <= 600
    assert second.inspect("report").holders[0].gone


@pytest.mark.timed
def test_min_hold_outlives_the_ttl_of_a_killed_pod(fleet):
    first, second = fleet.session(ttl="1s"), fleet.session()
    first.acquire("report", min_hold=600)

    first.pod.kill()

    second.busy("report", wait=1.3)


@pytest.mark.timed
@pytest.mark.parametrize("same_pod", [True, False], ids=["same-pod", "other-pod"])
def test_a_waiter_enters_when_min_hold_has_passed(fleet, same_pod):
    first = fleet.session()
    second = first.pod.session() if same_pod else fleet.session()
    asked = now()
    lease = first.acquire("report", min_hold=0.6)
    waiter = second.start_acquire("report")
    second.status()

    first.unlock(lease)

    second.unlock(waiter.result(timeout=5))
    assert waiter.call.ended_at >= asked + 0.6
    fleet.wait_until_empty()


def test_min_hold_does_not_delay_a_later_release(sidecar):
    session = sidecar.session()
    lease = session.acquire("report", min_hold=0.1)
    stays_true(lambda: session.holds(lease), 0.2)

    session.unlock(lease)

    session.acquire("report", wait=0)


def test_min_hold_counts_for_a_lease_that_waited_in_its_pod(world, redis, sidecar):
    session = sidecar.session()
    lease = session.acquire("report")
    waiter = session.start_acquire("report", min_hold=600)
    session.unlock(lease)
    waiter.result()

    sidecar.kill()

    assert redis.client.ttl("sidelock:report") > 580


def test_a_lease_that_was_never_granted_closes_nothing(fleet):
    holder, other = fleet.sessions(2)
    holder.acquire("z")

    other.busy("a", "z", min_hold=600, crash_delay=600)

    holder.acquire("a", wait=5)


def test_a_crash_delay_follows_a_hang_up_and_not_a_release(fleet):
    first, second = fleet.sessions(2)
    first.unlock(first.acquire("migration", crash_delay=600))
    second.acquire("migration", crash_delay=600, wait=0)

    second.close()

    wait_until(lambda: first.inspect("migration").holders[0].gone)
    assert 580 < seconds(first.busy("migration").remaining_ttl) <= 630
    second.pod.session().busy("migration")


@pytest.mark.timed
def test_a_waiter_enters_when_the_crash_delay_has_passed(fleet):
    first, second = fleet.sessions(2)
    first.acquire("migration", crash_delay=0.6)
    waiter = fleet.queue(second, "migration")
    crashed = now()

    first.close()

    waiter.result(timeout=5)
    assert waiter.call.ended_at >= crashed + 0.6


@pytest.mark.timed
def test_a_crash_delay_follows_the_death_of_the_pod(fleet):
    first, second = fleet.session(ttl="1s"), fleet.session()
    first.acquire("migration", crash_delay=600)

    first.pod.kill()

    second.busy("migration", wait=1.3)


def test_a_crash_delay_follows_max_hold_unless_the_holder_releases(sidecar):
    session = sidecar.session()
    stuck, stopped = (session.acquire(name, max_hold=1.2, crash_delay=600) for name in "ab")

    session.wait_for_loss(stopped)
    assert session.release(stopped).result == pb.RELEASE_RESULT_LOST

    session.acquire("b", wait=5)
    session.wait_for_loss(stuck)
    session.busy("a", wait=0.5)


def test_min_hold_keeps_one_permit_closed(sidecar):
    session = sidecar.session()
    session.unlock(session.acquire("pool", permits=2, min_hold=600))

    session.acquire("pool", permits=2, wait=0)

    session.busy("pool", permits=2)

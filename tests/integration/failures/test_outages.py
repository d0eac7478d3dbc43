"""Redis is down, cut off or silent."""

import pytest

from support.api import Code, pb, seconds
from support.client import refused
from support.waiting import now, stays_true, still_waiting, wait_until

each_outage = pytest.mark.parametrize("outage", ["refuse", "black_hole"])


def test_a_sidecar_starts_before_redis_and_waits_go_on_until_it_is_up(world):
    redis = world.redis(start=False)
    session = world.sidecar(redis, wait="socket").session()
    waiter = session.start_acquire("stock")

    assert redis.address in session.pod.wait_for_state(pb.REDIS_STATE_UNAVAILABLE).message
    with refused(Code.UNAVAILABLE, "refused"):
        session.acquire("other", wait=0)
    redis.start()

    session.unlock(waiter.result())


def test_reconnecting_backs_off_and_logs_the_outage_once(world, proxy):
    sidecar = world.sidecar(proxy)
    waiter = sidecar.session().start_acquire
    proxy.refuse()
    waiters = [waiter(f"order:{number}") for number in range(20)]
    lines, cpu = sidecar.log.count("\n"), sidecar.cpu_seconds

    still_waiting(*waiters, seconds=3)

    assert proxy.accepted < 40
    assert sidecar.log.count("\n") - lines < 6
    assert sidecar.cpu_seconds - cpu < 0.3
    proxy.heal()
    for each in waiters:
        each.result()


def test_a_wrong_password_is_named_and_never_shown(world):
    redis = world.redis("--requirepass", "right", client_options={"password": "right"})
    session = world.sidecar(f"redis://:hunter2@{redis.address}", wait="socket").session()

    with refused(Code.UNAVAILABLE, "password") as caught:
        session.acquire("stock", wait=0)

    assert "hunter2" not in f"{caught.value} {session.status()} {session.pod.log}"


@each_outage
def test_every_call_ends_on_time_and_unavailable(world, proxy, outage):
    session = world.sidecar(proxy).session()
    released, downgraded = session.acquire("released"), session.acquire("downgraded")
    getattr(proxy, outage)()
    start = now()

    calls = [
        session.start_acquire("tried", wait=0).call,
        session.start_acquire("awaited", wait=1.5).call,
        session.hold("held", wait=0),
        session.start_release(released),
        session.start("Downgrade", session_id=session.id, lease_id=downgraded.lease_id),
        session.start("Inspect", name="stock"),
        session.start("Revoke", name="stock"),
        session.start("List"),
    ]

    for call in calls:
        with refused(Code.UNAVAILABLE, "redis"):
            call.result()
        assert call.ended_at - start < 3.5, call.method
    assert calls[1].ended_at - start >= 1.5


@each_outage
def test_a_wait_is_not_busy_if_redis_stopped_answering_after_the_holder_was_seen(
    world, proxy, sidecar, outage
):
    sidecar.session().acquire("stock")
    session = world.sidecar(proxy).session()
    waiters = [session.start_acquire("stock", wait=wait) for wait in (2.5, 2)]
    wait_until(lambda: sidecar.inspect("stock").waiting)

    getattr(proxy, outage)()

    for waiter in waiters:
        with refused(Code.UNAVAILABLE):
            waiter.result()


def test_a_wait_is_busy_again_once_redis_is_back(world, proxy, sidecar):
    sidecar.session().acquire("stock")
    session = world.sidecar(proxy).session()
    waiter = session.start_acquire("stock", wait=2)
    wait_until(lambda: sidecar.inspect("stock").waiting)

    proxy.cut()

    assert waiter.call.result().busy.holder == "pod-1"


def test_an_outage_across_one_renewal_loses_nothing(world, proxy):
    session = world.sidecar(proxy, ttl="5s").session()
    lease = session.acquire("stock")

    proxy.refuse()
    stays_true(lambda: session.holds(lease), 2)
    proxy.heal()

    stays_true(lambda: session.holds(lease), 3.3)
    session.unlock(lease)


def test_a_link_that_goes_silent_is_replaced_before_a_lease_is_lost(world, proxy):
    session = world.sidecar(proxy, ttl="5s").session()
    lease = session.acquire("stock")

    for link in proxy.links:
        link.black_hole()

    stays_true(lambda: session.holds(lease), 5.3)
    session.unlock(lease)


@pytest.mark.parametrize("outage", ["refuse", "black_hole", "hold_replies"])
def test_a_cut_off_holder_is_told_before_anyone_else_is_granted(world, proxy, sidecar, outage):
    holder, rival = world.sidecar(proxy, ttl="3s").session(), sidecar.session()
    lease = holder.acquire("stock")
    waiter = rival.start_acquire("stock")

    getattr(proxy, outage)()

    loss, told = holder.wait_for_loss(lease)
    waiter.result()
    assert loss.reason == pb.LOSS_REASON_UNCONFIRMED and 0 <= seconds(loss.grace) <= 0.5
    assert max(told, holder.stopped_by(lease)) < waiter.call.ended_at
    proxy.heal()
    holder.pod.wait_for_state(pb.REDIS_STATE_READY)
    assert holder.release(lease).result == pb.RELEASE_RESULT_LOST
    assert holder.busy("stock").holder == "pod-1"
    rival.unlock(waiter)


def test_a_cut_off_pod_stops_handing_over_locally(world, proxy):
    session = world.sidecar(proxy).session()
    lease, _ = session.acquire_by_hand_over("stock")
    waiter = session.start_acquire("stock")
    proxy.black_hole()
    still_waiting(waiter, seconds=0.2)

    session.start_release(lease)

    still_waiting(waiter, seconds=0.3)
    proxy.heal()
    assert waiter.result().token > lease.token


def test_a_frozen_redis_loses_its_leases_and_serves_again_on_waking(world, redis):
    session = world.sidecar(redis, ttl="2s").session()
    lease = session.acquire("stock")

    redis.pause()
    session.wait_for_loss(lease)
    redis.resume()

    assert session.acquire("stock").token > lease.token
    assert session.release(lease).result == pb.RELEASE_RESULT_LOST


def test_scripts_are_loaded_again_after_each_flush(world, redis):
    holder, rival = (world.sidecar(redis, ttl="2s").session() for _ in range(2))
    kept = holder.acquire("kept")

    def works_after_a_flush():
        redis.client.script_flush()
        leases = [rival.start_acquire(f"order:{number}", wait=0) for number in range(3)]
        tokens = [lease.result().token for lease in leases]
        redis.client.script_flush()
        for lease in leases:
            rival.unlock(lease)
        return all(tokens) and holder.holds(kept)

    stays_true(works_after_a_flush, 2.3)
    assert redis.lock_keys() == ["sidelock:kept"]


def test_a_watch_reports_an_outage_and_then_what_it_missed(world, proxy, sidecar):
    watch = world.sidecar(proxy, ttl="3s").client().watch("leader")
    assert not watch.event("lock").holders

    proxy.refuse()
    assert watch.event("unavailable")
    sidecar.session().acquire("leader")
    proxy.heal()

    assert watch.event("lock").holders[0].identity == "pod-1"

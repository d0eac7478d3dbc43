"""When a lease ends, whichever clock is ahead."""

import time

import pytest

from conformance.marks import lacking, rule
from support.api import pb
from support.boottime import A_DAY_AHEAD, DAY, needs_time_namespaces, reading
from support.waiting import now, stays_true, wait_until

LEADS = {"behind": DAY, "same": 0, "ahead": -10}


@pytest.fixture(params=LEADS)
def any_clock(request, script):
    script.lead = LEADS[request.param]


def assert_lasts(app, lease, seconds):
    """`seconds` counts from a moment in the past, so the upper bound is exact."""
    asked_at = now()
    deadline = app.deadline(lease)
    assert asked_at + seconds - 15 < deadline.latest
    assert deadline.earliest <= asked_at + seconds


@rule(5, 6)
def test_a_heartbeat_extends_only_earlier_grants_and_never_shortens(app, script, any_clock):
    early = script.hold("early", held_for=30)
    limited = script.hold("limited", held_for=30, limit=script.validity(50))
    script.heartbeat(300)
    late = script.hold("late", held_for=30)
    script.heartbeat(100)
    latest = script.hold("latest", held_for=30)
    for lease, expected in (early, 300), (limited, 50), (late, 100), (latest, 30):
        assert_lasts(app, lease, expected)


@rule(5)
def test_a_limit_that_comes_first_ends_the_lease(app, script):
    call = script.ask("a")
    lease = script.admit(call, limit=script.validity(2))
    script.heartbeat(60)
    assert app.wait_for_loss(lease).reason == "max_hold"
    assert not app.holds(lease)
    assert now() >= lease.started_at + 2


@rule(5, 6, 8)
@pytest.mark.parametrize("first", ["limit", "validity"])
def test_the_time_to_stop_ends_with_the_earlier_of_the_limit_and_the_validity(app, script, first):
    short = script.validity(2, grace=0.1)
    if first == "limit":
        lease = script.admit(script.ask("a"), limit=short)
        script.heartbeat(100, grace=50)
    else:
        lease = script.admit(script.ask("a"), validity=short, limit=script.validity(60, grace=50))
    assert app.wait_for_loss(lease).stop_within_ms <= 100


@rule(5, 6)
def test_a_heartbeat_that_lay_in_the_socket_gains_no_time(app, script, any_clock):
    lease = script.hold()
    script.heartbeat(300, age=100)
    script.sync()
    assert_lasts(app, lease, 200)


@rule(5)
def test_a_request_that_the_sidecar_was_slow_to_read_costs_the_lease_nothing(app, script):
    script.lead = DAY
    script.hold("first")
    lease = script.hold(held_for=160, asked_at_boottime_nanos=reading(DAY + 100))
    assert_lasts(app, lease, 160)


@rule(5)
@pytest.mark.parametrize("leads", [(DAY, 0), (0, DAY)], ids=["earlier", "later"])
def test_a_restarted_sidecar_may_have_another_clock(app, script, leads):
    script.lead = leads[0]
    old = script.hold()
    script.lead = leads[1]
    script.restart()
    script.expect("Acquire")
    assert_lasts(app, script.hold("b", held_for=90), 90)
    assert_lasts(app, old, 60)


@rule(5, 13)
def test_a_first_grant_that_ran_out_in_the_socket_is_given_back(app, script, any_clock):
    call = script.ask("a")
    app.process.pause()
    script.grant(call.request, held_for=0.2)
    time.sleep(0.2)
    app.process.resume()
    release = script.expect("Release").message
    assert (release.lease_id, release.never_received) == (call.request.message.lease_id, True)
    call.request = script.expect("Acquire")
    assert_lasts(app, script.admit(call), 60)


@rule(6, 7, 8)
def test_a_lapsed_lease_never_comes_back_and_is_released_after_its_grace(app, script):
    call = script.ask("a")
    lease = script.admit(call, validity=script.validity(2, grace=0.5))
    loss = app.wait_for_loss(lease)
    assert loss.reason == "unconfirmed"
    assert loss.stop_within_ms <= 500
    script.heartbeat(60)
    release = script.expect("Release")
    assert now() >= lease.started_at + 2 + 0.5
    assert release.message.lease_id == lease.wire.lease_id
    script.confirm(release, pb.RELEASE_RESULT_LOST)
    script.sync()
    assert not app.holds(lease)
    assert app.unlock(lease) == "lost"
    assert len(app.losses[lease.id]) == 1


@rule(7)
def test_the_first_question_after_a_pause_looks_at_the_clock(app, script):
    lease = script.hold(held_for=2)
    app.process.pause()
    time.sleep(max(0, lease.wire.validity.held_until_boottime_nanos / 1e9 - now()))
    asking = app.start("state", lease)
    app.process.resume()
    state = asking.answer()
    assert (state.held, state.valid_for_ms) == (False, 0)


@rule(7)
@pytest.mark.parametrize("first", ["renewed", "revoked"])
def test_after_a_long_pause_the_socket_is_read_before_a_lease_is_judged(app, script, first):
    leases = {"revoked": script.hold("revoked"), "renewed": script.hold("renewed", held_for=3)}
    app.process.pause()
    script.heartbeat(60)
    script.lose(leases["revoked"])
    time.sleep(max(0, leases["renewed"].wire.validity.held_until_boottime_nanos / 1e9 - now()))
    asking = app.start("state", leases[first])
    app.process.resume()
    assert asking.answer().held == (first == "renewed")
    script.sync()
    assert [app.holds(lease) for lease in leases.values()] == [False, True]


@rule(6, 7, 8)
def test_a_loss_gives_time_to_stop_and_the_unlock_releases(app, script, any_clock):
    lease, other = script.hold(), script.hold("other")
    script.lose(lease, grace=40)
    loss = app.wait_for_loss(lease)
    assert loss.reason == "revoked"
    assert 20_000 < loss.stop_within_ms <= 40_000
    script.heartbeat(300)
    script.sync()
    assert (app.holds(lease), app.holds(other)) == (False, True)

    unlocking = app.start("unlock", lease)
    release = script.expect("Release")
    assert (release.message.lease_id, release.message.never_received) == (
        lease.wire.lease_id,
        False,
    )
    script.confirm(release, pb.RELEASE_RESULT_LOST)
    assert unlocking.answer().result == "lost"


@rule(8)
def test_a_lost_lease_that_nobody_unlocks_is_released_when_its_grace_is_over(app, script):
    lease = script.hold()
    error_of_the_lead = now() - lease.started_at
    told_at = now()
    script.lose(lease, grace=0.6)
    assert script.expect("Release").message.lease_id == lease.wire.lease_id
    assert now() >= told_at + 0.6 - error_of_the_lead


@rule(5)
@lacking("refusal of 0.1")
def test_deadlines_from_a_sidecar_that_does_not_say_when_it_was_asked(app, script, any_clock):
    """A clock that is behind is then known only to within the delay of the quickest message."""
    script.api_level = 0
    lease = script.hold()
    script.heartbeat(300, age=100)
    script.sync()
    assert now() + 175 < app.deadline(lease).earliest < now() + 210


@rule(7)
@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_the_holder_hears_first_by_its_own_clock(world, redis, launch, fault):
    rival = world.sidecar(redis).session()
    sidecar = world.sidecar(redis, ttl="2s")
    app = launch(sidecar)
    lease = app.lock("a")
    getattr(sidecar, fault)()
    promised = app.call("state", lease)
    second = rival.acquire("a")
    assert promised.started_at + promised.valid_for_ms / 1000 < now()
    assert not app.holds(lease)
    assert app.wait_for_loss(lease).reason == "unconfirmed"

    sidecar.resume() if fault == "pause" else sidecar.start()
    assert app.unlock(lease) == "lost"
    rival.unlock(second)


@rule(7)
def test_the_holder_hears_first_when_redis_goes_silent(world, redis, proxy, launch):
    rival = world.sidecar(redis).session()
    app = launch(world.sidecar(proxy, ttl="2s"))
    lease = app.lock("a")
    proxy.black_hole()
    assert app.try_lock("b").result == "unavailable"
    rival.acquire("a")
    assert not app.holds(lease)
    assert app.wait_for_loss(lease).reason == "unconfirmed"
    proxy.heal()
    assert app.unlock(lease) == "lost"


@rule(2)
def test_a_paused_application_keeps_its_lock(app, rival):
    lease = app.lock("a")
    app.process.pause()
    rival.busy("a", wait=0.3)
    app.process.resume()
    assert app.holds(lease)
    assert app.unlock(lease) == "ok"


@rule(16)
@needs_time_namespaces
def test_a_day_behind_a_lease_is_resumed(world, redis, launch):
    sidecar = world.sidecar(redis, wrapper=A_DAY_AHEAD)
    app = launch(sidecar)
    lease = app.lock("a")
    sidecar.restart()
    wait_until(lambda: sidecar.status().held)
    assert app.deadline(lease).earliest < now() + 30
    assert app.unlock(lease) == "ok"


@rule(5, 6, 7)
@needs_time_namespaces
def test_a_day_behind_a_lease_is_extended_and_a_paused_holder_learns_of_its_end(
    world, redis, launch
):
    rival = world.sidecar(redis).session()
    sidecar = world.sidecar(redis, ttl="3s", wrapper=A_DAY_AHEAD)
    app = launch(sidecar)
    lease = app.lock("a")
    first = app.deadline(lease)
    wait_until(lambda: app.deadline(lease).earliest > first.latest + 0.1)

    app.process.pause()
    stays_true(lambda: sidecar.status().held, 1.2)  # Long enough for a heartbeat.
    sidecar.pause()
    rival.acquire("a")
    asking = app.start("state", lease)
    app.process.resume()
    assert not asking.answer().held
    sidecar.resume()

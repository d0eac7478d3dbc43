"""The library, when its CLOCK_BOOTTIME is not the sidecar's.

Unless a test says when the scripted sidecar read a request, that plays version 0.1.
"""

import time

import pytest

from integration.library.puppet import FOREVER, LOSS, Puppet, ok
from support.api import pb
from support.boottime import A_DAY_AHEAD, DAY, needs_time_namespaces, reading, validity
from support.scripted_sidecar import ScriptedSidecar
from support.waiting import now, stays_true

any_lead = pytest.mark.parametrize("lead", [DAY, 0, -5], ids=["behind", "same", "ahead"])


@pytest.fixture
def sidecar(world):
    return ScriptedSidecar(world)


def hold(app, sidecar, name="a", **grant):
    app.start("lock", name=name, wait_ms=FOREVER)
    if not sidecar.connection:
        sidecar.open_session()
    sidecar.grant(sidecar.expect("Acquire"), **grant)
    return ok(app.answer())


def assert_lasts(app, lease, seconds):
    """A clock that is behind is known only to within the delay of the quickest message."""
    assert seconds - 25 < app.describe(lease).valid_for_ms / 1000 <= seconds + 10


@any_lead
def test_a_grant_and_its_limit_end_at_the_earlier_deadline(app, sidecar, lead):
    lease = hold(app, sidecar, validity=validity(60, lead=lead), limit=validity(200, lead=lead))
    assert_lasts(app, lease, 60)
    sidecar.tell(heartbeat=pb.Heartbeat(validity=validity(500, lead=lead)))
    hold(app, sidecar, "comes after the heartbeat", validity=validity(60, lead=lead))
    assert_lasts(app, lease, 200)


@any_lead
def test_a_heartbeat_that_lay_in_the_socket_gains_no_time(app, sidecar, lead):
    lease = hold(app, sidecar, validity=validity(60, lead=lead))
    sidecar.tell(heartbeat=pb.Heartbeat(validity=validity(300, lead=lead, age=100)))
    hold(app, sidecar, "comes after the heartbeat", validity=validity(60, lead=lead))
    assert_lasts(app, lease, 200)


@any_lead
def test_a_loss_ends_at_the_earlier_deadline(app, sidecar, lead):
    lease = hold(app, sidecar, validity=validity(600, lead=lead))
    ends_at = reading(lead + 30)
    loss = pb.Loss(lease_id=lease.id, ends_at_boottime_nanos=ends_at, grace={"seconds": 30})
    sidecar.tell(lost=loss)
    app.event(LOSS)
    assert 0 < app.describe(lease).ends_at - now() <= 40


@any_lead
def test_a_resume_gives_back_the_sidecar_s_own_moment(app, sidecar, lead):
    hold(app, sidecar, validity=validity(60, lead=lead))
    latest = validity(90, lead=lead)
    sidecar.tell(heartbeat=pb.Heartbeat(validity=latest))
    sidecar.connection.close()
    sidecar.open_session()
    resume = sidecar.expect("Acquire").message.resume
    assert resume.held_until_boottime_nanos == latest.held_until_boottime_nanos


def test_a_restarted_sidecar_may_have_another_clock(app, sidecar):
    hold(app, sidecar, validity=validity(60, lead=DAY))
    sidecar.connection.close()
    sidecar.open_session()
    sidecar.expect("Acquire")
    assert_lasts(app, hold(app, sidecar, "b", validity=validity(60)), 60)


@pytest.mark.parametrize("lead", [DAY, 0, -10], ids=["behind", "same", "ahead"])
def test_a_first_grant_that_lay_in_the_socket_until_it_ran_out_is_given_back(app, sidecar, lead):
    app.start("lock", name="a", wait_ms=FOREVER)
    sidecar.open_session()
    request = sidecar.expect("Acquire")
    app.process.pause()
    sidecar.grant(request, validity=validity(0.3, lead=lead), asked_at_boottime_nanos=reading(lead))
    time.sleep(0.3)
    app.process.resume()
    assert sidecar.expect("Release").message.lease_id == request.message.lease_id

    request = sidecar.expect("Acquire")
    sidecar.grant(request, validity=validity(9, lead=lead), asked_at_boottime_nanos=reading(lead))
    assert 0 < app.describe(ok(app.answer())).valid_for_ms <= 9000


def test_a_request_that_the_sidecar_was_slow_to_read_costs_the_lease_nothing(app, sidecar):
    app.start("lock", name="a", wait_ms=FOREVER)
    sidecar.open_session(asked_at_boottime_nanos=reading(DAY + 5))
    request = sidecar.expect("Acquire")
    later = DAY + 100
    sidecar.grant(request, validity=validity(160, lead=DAY), asked_at_boottime_nanos=reading(later))
    assert_lasts(app, ok(app.answer()), 160)


@needs_time_namespaces
def test_a_day_behind_a_lease_is_resumed_and_a_paused_holder_learns_of_its_end(world, redis):
    sidecar = world.sidecar(redis, ttl="3s", wrapper=A_DAY_AHEAD)
    app = Puppet(world, sidecar.socket)
    lease = app.lock("a")
    sidecar.restart()
    stays_true(lambda: app.holds(lease), 3.2)

    app.process.pause()
    stays_true(lambda: sidecar.status().held, 1.2)  # Long enough for a heartbeat.
    sidecar.pause()
    world.sidecar(redis).session().acquire("a")
    app.process.resume()
    assert not app.holds(lease)

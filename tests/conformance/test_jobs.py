"""A value on a lease, and a job that is to succeed once."""

import pytest

from conformance.marks import LONG_MS, rule
from conformance.puppet import ok
from support.api import pb, seconds
from support.waiting import wait_until

VALUE = 'größe "10.0.0.7:80"\n'
ONCE = {"once_ms": LONG_MS}


def test_a_value_is_shown_with_its_holder(app):
    watch = app.start("watch", name="leader")
    assert ok(watch.answer()).holders == []
    lease = app.lock("leader", value=VALUE)
    wait_until(lambda: [each.value for each in ok(watch.answer()).holders] == [VALUE])
    assert [each.value for each in ok(app.call("inspect", name="leader")).holders] == [VALUE]
    assert [each.value for each in ok(app.call("status")).leases] == [VALUE]
    assert app.try_lock("other", value="é" * 513).result == "invalid"
    assert app.unlock(lease) == "ok"


def test_a_job_runs_until_it_has_succeeded(app):
    assert app.unlock(app.lock("job", **ONCE)) == "ok"
    lease = app.lock("job", **ONCE)
    assert app.try_lock("job", **ONCE).result == "busy"
    waiting = app.start_lock("job", **ONCE)
    assert app.unlock(lease, succeeded=True) == "ok"
    for answer in waiting.answer(), app.try_lock("job", **ONCE):
        assert (answer.result, answer.holder) == ("done", "pod-1")
        assert 0 <= answer.age_ms < LONG_MS / 2 < answer.remaining_ms <= LONG_MS
    assert app.try_lock("other", shared=True, **ONCE).result == "invalid"


def test_done_has_all_that_the_sidecar_said(script):
    call = script.ask("job", **ONCE)
    assert seconds(call.request.message.once) == LONG_MS / 1000
    times = {"age": {"seconds": 3}, "remaining": {"seconds": 5}}
    done = pb.Done(name="job", holder="pod-9", client="cron[7]", **times)
    script.reply(call.request, pb.AcquireResponse(done=done))
    answer = call.answer()
    assert (answer.result, answer.holder, answer.client) == ("done", "pod-9", "cron[7]")
    assert (answer.age_ms, answer.remaining_ms) == (3000, 5000)
    script.sync()


@rule(18, 19)
@pytest.mark.parametrize("succeeded", [True, False])
def test_a_repeated_release_says_the_same_of_the_job(app, script, succeeded):
    lease = script.hold("job", ONCE | {"value": VALUE})
    app.start("unlock", lease, succeeded=succeeded)
    assert script.expect("Release").message.succeeded == succeeded
    script.restart()
    resume = script.expect("Acquire").message
    assert (resume.value, seconds(resume.once)) == (VALUE, LONG_MS / 1000)
    assert script.expect("Release").message.succeeded == succeeded


@rule(7)
def test_a_job_whose_lease_was_lost_has_not_succeeded(app, rival):
    lease = app.lock("job", **ONCE)
    rival.revoke("job")
    app.wait_for_loss(lease)
    assert app.unlock(lease, succeeded=True) == "lost"
    app.lock("job", **ONCE)


@rule(18, 19)
def test_a_success_in_an_outage_counts(app, sidecar):
    lease = app.lock("job", **ONCE)
    sidecar.kill()
    app.start("unlock", lease, succeeded=True)
    wait_until(lambda: not app.holds(lease))
    sidecar.start()
    assert app.start_lock("job", **ONCE).answer().result == "done"

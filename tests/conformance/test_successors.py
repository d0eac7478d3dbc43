"""An unlock that passes the lock to the next caller of the same process, with no round trip."""

import pytest

from conformance.marks import LONG_MS, lacking, needs, rule
from conformance.puppet import ok
from support.api import Code, pb
from support.boottime import DAY, reading
from support.waiting import now, still_waiting, wait_until

FIRST = {"owner": "first"}


def offer(script, before, waiter, token=8, lasts=60):
    """`before` is a lease or another waiter."""
    successor = pb.Successor(
        lease_id=waiter.request.message.lease_id,
        after_lease_id=before.request.message.lease_id,
        token=token,
        until_boottime_nanos=reading(script.lead + lasts),
    )
    script.tell(successor=successor)
    script.sync()


def line_up(script, wait_ms=LONG_MS, **grant):
    """A lease with the token 7, and a waiter behind it."""
    lease = script.hold(options=FIRST, **{"hand_over_time": 600, "receipt": b"grant"} | grant)
    return lease, script.ask("a", owner="second", wait_ms=wait_ms)


def pass_on(script, lease, waiter):
    """Returns the successor's lease, and the Release, which has no answer yet."""
    script.app.start("unlock", lease)
    successor = ok(waiter.answer())
    successor.request = waiter.request
    release = script.expect("Release")
    named, asked = release.message.successor, waiter.request.message
    assert release.message.lease_id == lease.request.message.lease_id
    assert (named.lease_id, named.owner) == (asked.lease_id, asked.owner)
    assert named.token == successor.token == lease.token + 1
    return successor, release


def assert_not_passed_on(script, lease, waiter):
    script.app.start("unlock", lease)
    release = script.expect("Release").message
    assert (release.lease_id, release.HasField("successor")) == (lease.wire.lease_id, False)
    still_waiting(waiter)


@lacking("successors")
def test_a_client_that_takes_no_successors_says_so(script):
    script.hold()
    assert not script.session.message.takes_successors


@needs("successors")
class TestPassingOn:
    @rule(23, 24, 25, 26)
    @pytest.mark.parametrize("wait_ms", [LONG_MS, None], ids=["timed", "endless"])
    def test_the_successor_needs_no_answer(self, app, script, wait_ms):
        script.lead = DAY
        lease, waiter = line_up(script, wait_ms, held_for=100)
        assert script.session.message.takes_successors
        offer(script, lease, waiter)
        still_waiting(waiter)
        successor, release = pass_on(script, lease, waiter)
        assert not app.holds(lease)
        assert now() + 80 < app.deadline(successor).earliest < now() + 100

        script.grant(waiter.request, token=8)
        script.confirm(release)
        script.heartbeat(300)
        script.sync()
        assert app.deadline(successor).earliest > now() + 200
        assert successor.id not in app.losses

    @rule(23, 24)
    def test_a_lock_goes_down_a_line_of_waiters(self, script):
        lease, second = line_up(script)
        third = script.ask("a", owner="third")
        offer(script, lease, second)
        offer(script, second, third, token=9)
        successor, _ = pass_on(script, lease, second)
        still_waiting(third)
        assert pass_on(script, successor, third)[0].token == 9

    @rule(23)
    def test_the_latest_offer_counts(self, script):
        lease, passed_over = line_up(script)
        chosen = script.ask("a", owner="third")
        offer(script, lease, passed_over)
        offer(script, lease, chosen)
        pass_on(script, lease, chosen)
        still_waiting(passed_over)

    @rule(23)
    @pytest.mark.parametrize("flaw", [{"token": 9}, {"token": 7}, {"lasts": -1}], ids=str)
    def test_not_on_a_bad_offer(self, script, flaw):
        script.lead = DAY
        lease, waiter = line_up(script)
        offer(script, lease, waiter, **flaw)
        assert_not_passed_on(script, lease, waiter)

    @rule(23)
    def test_not_from_a_lost_lease(self, app, script):
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        script.lose(lease)
        app.wait_for_loss(lease)
        assert_not_passed_on(script, lease, waiter)

    @rule(23)
    def test_not_from_a_downgraded_lease(self, app, script):
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        downgrading = app.start("downgrade", lease)
        script.reply(script.expect("Downgrade"), pb.DowngradeResponse())
        downgrading.answer()
        assert_not_passed_on(script, lease, waiter)

    @rule(23)
    @pytest.mark.parametrize("is_granted", [True, False], ids=["granted", "asked for"])
    def test_not_while_the_owner_has_another_lease_on_the_name(self, script, is_granted):
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        inner = script.ask("a", "b", **FIRST)
        if is_granted:
            script.admit(inner, hold_count=2)
        assert_not_passed_on(script, lease, waiter)

    @rule(23)
    def test_not_on_an_offer_from_an_earlier_session(self, script):
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        script.restart()
        lease.wire = script.grant(script.expect("Acquire"), hand_over_time=600)
        script.expect("Acquire")
        script.sync()
        assert_not_passed_on(script, lease, waiter)

    @rule(23)
    def test_not_while_the_sidecar_is_away(self, app, script):
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        script.go_away()
        app.start_unlock(lease)
        still_waiting(waiter)

    @rule(23)
    def test_not_to_a_waiter_that_has_had_its_answer(self, app, script):
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        script.reply(waiter.request, pb.AcquireResponse(busy=pb.Busy(name="a")))
        assert waiter.answer().result == "busy"
        assert_not_passed_on(script, lease, waiter)

    @rule(23)
    @needs("cancel")
    def test_not_to_a_waiter_that_is_cancelled(self, app, script):
        lease, waiter = line_up(script, wait_ms=None)
        offer(script, lease, waiter)
        app.cancel(waiter)
        assert waiter.answer().result == "cancelled"
        script.expect("Release")
        assert_not_passed_on(script, lease, waiter)

    @rule(24, 25)
    def test_after_a_restart_only_the_successor_is_resumed(self, script):
        lease, waiter = line_up(script, hand_over_time=0)
        offer(script, lease, waiter)
        pass_on(script, lease, waiter)
        script.restart()
        resumed = script.expect("Acquire").message
        assert resumed.owner == waiter.request.message.owner
        assert (resumed.resume.token, resumed.resume.receipt) == (8, b"grant")
        until = lease.wire.validity.held_until_boottime_nanos
        assert resumed.resume.held_until_boottime_nanos == until
        script.sync()

    @rule(21, 24)
    def test_a_successor_s_release_may_be_a_hand_over_too(self, app, script):
        script.hold("kept")
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        app.start_unlock(pass_on(script, lease, waiter)[0])
        script.expect("Release")
        script.restart()
        assert script.expect("Acquire").message.names == ["kept"]
        script.sync()

    @rule(6, 26)
    def test_no_heartbeat_extends_a_successor_before_its_grant(self, app, script):
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        successor, _ = pass_on(script, lease, waiter)
        script.heartbeat(300)
        script.sync()
        assert app.deadline(successor).earliest < now() + 60

    @rule(26)
    @pytest.mark.parametrize("answer", ["another token", "aborted"])
    def test_a_successor_that_the_sidecar_denies_is_lost(self, app, script, answer):
        lease, waiter = line_up(script)
        offer(script, lease, waiter)
        successor, _ = pass_on(script, lease, waiter)
        if answer == "aborted":
            script.refuse(waiter.request, Code.ABORTED)
        else:
            script.grant(waiter.request, token=20)
        app.wait_for_loss(successor)
        assert not app.holds(successor)

    @rule(23, 26)
    @pytest.mark.threads
    def test_a_revoke_reaches_whoever_has_the_lock_by_then(self, app, rival, sidecar):
        lease = app.lock("a")
        waiters = [app.start_lock("a", wait_ms=LONG_MS) for _ in range(4)]
        sidecar.wait_for_waiters(4)
        for _ in range(3):
            assert app.unlock(lease) == "ok"
            (granted,) = wait_until(lambda: [each for each in waiters if each.done])
            waiters.remove(granted)
            lease = ok(granted.answer())
        assert rival.revoke("a") == 1
        app.wait_for_loss(lease)
        assert app.unlock(lease) == "lost"
        last = ok(waiters[0].answer())
        assert last.token > lease.token
        assert app.unlock(last) == "ok"

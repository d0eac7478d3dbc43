"""Each of the library's allocations fails in turn.

A call may then say UNAVAILABLE, with the true cause. No lease may be harmed, no lock may be left
closed, and the sanitizer must find no leak.
"""

import itertools

import pytest

from integration.library.puppet import LOCK, LOSS, PATIENCE_MS, UNLOCK, Puppet, ok
from support.waiting import wait_until


def each_failure(app, prepare=lambda: None):
    """Yields until a round has made fewer allocations than the number of the one to fail."""
    for number in itertools.count(1):
        ok(app.call("reopen"))
        prepared = prepare()
        app.call("fail_allocation", number=number)
        yield prepared
        if not app.call("fail_allocation", number=0):
            assert number > 1, "no allocation was made to fail"
            return


def went_well(answer, expected="ok"):
    if answer.result != expected:
        assert (answer.result, "memory" in answer.error) == ("unavailable", True), answer
    return answer.result == expected


def wait_until_free(redis, sidecar):
    wait_until(lambda: redis.lock_keys() == [] and not sidecar.status().leases)


def test_opening(app):
    for _ in each_failure(app):
        went_well(app.call("reopen"))


def test_blocking_calls(app, redis, sidecar):
    for _ in each_failure(app):
        lease = app.try_lock("a", more_names=["b"], crash_delay_ms=600_000)
        if went_well(lease):
            inner = app.try_lock("a")
            if went_well(inner):
                went_well(app.call("unlock", inner))
            went_well(app.call("downgrade", lease))
            assert app.holds(lease)
            went_well(app.call("unlock", lease))
        wait_until_free(redis, sidecar)


@pytest.mark.parametrize("want_event", [False, True])
def test_async_calls(app, redis, sidecar, want_event):
    for _ in each_failure(app):
        if went_well(app.try_lock("a", background=True)) and went_well(lease := app.event(LOCK)):
            if went_well(app.call("unlock_async", lease, want_event=want_event)) and want_event:
                went_well(app.event(UNLOCK))
            assert not app.holds(lease)
        wait_until_free(redis, sidecar)


def test_a_busy_lock_and_a_cancelled_wait(app, rival, sidecar):
    rival.lock("a")
    for _ in each_failure(app, lambda: app.lock("kept")):
        went_well(app.try_lock("a"), "busy")
        waiting = app.call("lock", name="a", wait_ms=PATIENCE_MS, background=True)
        if went_well(waiting):
            app.call("cancel", request=waiting.request)
            went_well(app.event(LOCK), "cancelled")
        sidecar.wait_for_waiters(0)


def test_the_largest_answers(app, rival, sidecar):
    names = [f"{number:0>1024}" for number in range(64)]
    busy = rival.lock("b" * 1024)
    for kept in each_failure(app, lambda: app.lock("kept")):
        went_well(app.try_lock("b" * 1024), "busy")
        lease = app.try_lock(names[0], more_names=names[1:], max_hold_ms=600_000)
        if went_well(lease):
            went_well(app.call("unlock", lease))
        assert app.holds(kept)
        went_well(app.call("unlock", kept))
        wait_until(lambda: [each.token for each in sidecar.status().leases] == [busy.token])


def test_a_value_and_a_job_that_succeeds_once(app, sidecar):
    job = {"value": "v" * 1024, "once_ms": 600_000}
    for number, _ in enumerate(each_failure(app)):
        name = f"job {number}"
        lease = app.try_lock(name, **job)
        if went_well(lease):
            went_well(app.call("mark_done", lease))
            went_well(app.call("unlock", lease))
            wait_until(lambda: not sidecar.status().leases)
            went_well(app.try_lock(name, **job), "done")
        wait_until(lambda: not sidecar.status().leases)


def test_passing_a_lock_on(app, redis, sidecar):
    def line_up():
        lease = app.lock("a", owner="")
        for _ in range(3):
            app.lock_async("a")
        sidecar.wait_for_waiters(3)
        return lease

    for lease in each_failure(app, line_up):
        went_well(app.call("unlock", lease))
        for _ in range(3):
            successor = app.event(LOCK)
            if went_well(successor):
                assert app.holds(successor)
                assert successor.token > lease.token
                went_well(app.call("unlock", lease := successor))
        wait_until_free(redis, sidecar)


def test_refusals(app, sidecar):
    for kept in each_failure(app, lambda: app.lock("kept", permits=2)):
        for refusal in (
            app.try_lock(""),
            app.try_lock("kept"),
            app.call("downgrade", kept),
            app.call("mark_done", kept),
        ):
            went_well(refusal, "invalid")
        assert app.holds(kept)
        went_well(app.call("unlock", kept))
        wait_until(lambda: not sidecar.status().leases)


def test_shutting_down_and_closing(app, rival, sidecar):
    rival.lock("a")

    def prepare():
        app.lock_async("a")
        app.lock_async("unread", crash_delay_ms=600_000)
        wait_until(lambda: len(sidecar.status().leases) == 3)

    for _ in each_failure(app, prepare):
        app.call("shutdown")
        went_well(app.try_lock("b"), "cancelled")
        went_well(app.call("reopen"))
        wait_until(lambda: not sidecar.inspect("unread").holders)


def test_a_long_shortage_loses_no_lease_and_no_release(app, redis, sidecar):
    kept, unlocked = app.lock("kept"), app.lock("unlocked", crash_delay_ms=600_000)
    app.call("fail_allocation", number=1, lasting=True)
    went_well(app.call("unlock", unlocked))
    assert not went_well(app.try_lock("b"))
    sidecar.restart()
    assert app.holds(kept)
    app.call("fail_allocation", number=0)
    wait_until(lambda: redis.lock_keys() == ["sidelock:kept"] and sidecar.status().held == 1)
    assert app.unlock(kept) == "ok"


def test_a_watch(app):
    for _ in each_failure(app):
        went_well(app.call("watch", name="a", wait_ms=PATIENCE_MS))
        app.call("watch")


def test_a_loss(app, redis, sidecar):
    for lease in each_failure(app, lambda: app.lock("a")):
        sidecar.control.revoke("a")
        assert app.event(LOSS).error
        went_well(app.call("unlock", lease), "lost")
        wait_until_free(redis, sidecar)


def test_a_restart(world, app, redis, sidecar):
    rival = Puppet(world, world.sidecar(redis).socket)

    def prepare():
        leases = app.lock("a"), app.lock("a"), app.lock("b")
        sidecar.kill()
        assert app.unlock(leases[2]) == "unavailable"
        return leases

    for outer, inner, _ in each_failure(app, prepare):
        sidecar.start()
        wait_until(lambda: sidecar.status().held == 2 and redis.lock_keys() == ["sidelock:a"])
        went_well(app.call("unlock", outer))
        wait_until(lambda: sidecar.status().held == 1)
        assert rival.try_lock("a").result == "busy"
        assert app.holds(inner)
        went_well(app.call("unlock", inner))
        wait_until_free(redis, sidecar)


REPORTS = (
    "status status_each ping inspect list list_each top revoke pods forget_old_version diagnose"
)


@pytest.mark.parametrize("call", REPORTS.split())
def test_reports(app, rival, call):
    for number in range(40):
        rival.lock(f"{number:0>1000}")
    for _ in each_failure(app):
        answer = app.call(call, name="0" * 1000)
        if went_well(answer) and call.endswith("_each"):
            assert answer.count == 40

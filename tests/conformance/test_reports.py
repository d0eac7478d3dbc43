"""Status, inspect and watch."""

from conformance.marks import rule
from conformance.puppet import ok
from support.waiting import wait_until


@rule(1)
def test_status_shows_leases_and_waiters(app, rival, sidecar):
    lease = app.lock("b", "a")
    rival.start_acquire("a")
    sidecar.wait_for_waiters(1)
    status = ok(app.call("status"))
    assert (status.identity, status.held, status.waiting) == ("pod-1", 1, 1)
    waiting, held = sorted(status.leases, key=lambda each: each.token)
    assert (waiting.names, waiting.token, waiting.client) == (["a"], 0, "test")
    assert (held.names, held.token) == (["a", "b"], lease.token)
    assert str(app.process.pid) in held.client


def test_status_gathers_every_page(app, rival):
    names = [f"{number:04}" for number in range(520)]
    for acquiring in [rival.start_acquire(name) for name in names]:
        acquiring.result()
    assert sorted(each.names[0] for each in ok(app.call("status")).leases) == names


def test_inspect_shows_holders_and_waiting_pods(app, elsewhere):
    free = ok(app.call("inspect", name="a"))
    assert (free.holders, free.waiting) == ([], [])
    lease = app.lock("a")
    elsewhere.start_acquire("a")
    wait_until(lambda: app.call("inspect", name="a").waiting == ["pod-2"])
    (holder,) = app.call("inspect", name="a").holders
    assert (holder.identity, holder.token) == ("pod-1", lease.token)


def follow_until(watch, tokens):
    while True:
        state = watch.answer()
        assert state.more, state
        if state.result == "ok" and [holder.token for holder in state.holders] == tokens:
            return


def test_a_watch_goes_on_through_a_restart(app, sidecar, elsewhere):
    watch = app.start("watch", name="leader")
    assert ok(watch.answer()).holders == []
    first = elsewhere.acquire("leader")
    follow_until(watch, [first.token])
    sidecar.kill()
    elsewhere.unlock(first)
    second = elsewhere.acquire("leader")
    sidecar.start()
    follow_until(watch, [second.token])
    elsewhere.unlock(second)
    follow_until(watch, [])


@rule(2)
def test_the_end_of_a_watch_harms_no_lease(app, rival):
    lease = app.lock("a")
    watch = app.start("watch", name="a")
    follow_until(watch, [lease.token])
    app.cancel(watch)
    while getattr(last := watch.answer(), "more", False):
        pass
    assert last.result in ("cancelled", "ok")
    rival.busy("a")
    assert app.unlock(lease) == "ok"
    app.lock("a")


def test_a_watch_on_a_bad_name_is_invalid(app):
    assert app.call("watch", name="").result == "invalid"

"""Each kind of lock and option, through a real sidecar."""

import concurrent.futures

import pytest

from conformance.marks import LONG_MS, rule
from conformance.puppet import ok
from support.api import pb
from support.waiting import wait_until

MINE = {"owner": "me"}


@rule(10)
def test_busy_names_the_holder(app, redis, elsewhere):
    first = elsewhere.acquire("stock")
    for wait_ms in 0, 100:
        answer = app.try_lock("stock", wait_ms=wait_ms)
        assert answer.ended_at - answer.started_at >= wait_ms / 1000 - 0.002
        assert (answer.result, answer.name, answer.holder) == ("busy", "stock", "pod-2")
        assert 10_000 < answer.remaining_ms <= 30_000
        assert "stock" in answer.error
        assert "pod-2" in answer.error
    elsewhere.unlock(first)
    second = app.lock("stock")
    assert second.token > first.token
    assert app.unlock(second) == "ok"
    assert redis.lock_keys() == []


@rule(9, 14)
def test_a_double_unlock_cannot_free_the_outer_lease(app, rival):
    outer, inner = app.lock("a", **MINE), app.lock("a", **MINE)
    assert outer.token == inner.token
    assert app.unlock(inner) == "ok"
    assert app.unlock(inner) in ("not held", "ok")
    assert app.holds(outer)
    rival.busy("a")
    assert app.unlock(outer) == "ok"
    rival.acquire("a", wait=0)


@rule(9)
def test_only_the_same_owner_re_enters(app):
    app.lock("a", **MINE)
    app.lock("b")
    for name, owner in ("a", "you"), ("a", None), ("b", None), ("b", "me"):
        assert app.try_lock(name, owner=owner).result == "busy"
    ok(app.try_lock("a", **MINE))


@rule(14)
def test_readers_overlap_and_a_writer_can_downgrade(app, rival, sidecar):
    writer = app.lock("a")
    reader = app.start_lock("a", shared=True)
    sidecar.wait_for_waiters(1)
    ok(app.call("downgrade", writer))
    ok(reader.answer())
    assert app.holds(writer)
    rival.busy("a")
    rival.acquire("a", mode=pb.MODE_SHARED)


def test_permits_admit_so_many(app):
    leases = [app.lock("pool", permits=2) for _ in range(2)]
    assert app.try_lock("pool", permits=2).result == "busy"
    assert app.call("downgrade", leases[0]).result == "invalid"
    app.unlock(leases[0])
    ok(app.try_lock("pool", permits=2))


def test_the_smallest_number_of_permits_counts(app):
    app.lock("pool", permits=3)
    smaller = app.lock("pool", permits=2, **MINE)
    assert app.try_lock("pool", permits=3).result == "busy"
    assert app.try_lock("pool", permits=3, **MINE).result == "invalid"
    assert app.unlock(smaller) == "ok"
    for _ in range(2):
        app.lock("pool", permits=3)


@rule(9)
def test_a_writer_may_read_inside_its_lock_but_a_reader_may_not_write(app, rival):
    writer = app.lock("a", **MINE)
    reader = app.lock("a", shared=True, **MINE)
    assert reader.token == writer.token
    rival.busy("a", mode=pb.MODE_SHARED)
    assert app.unlock(writer) == "ok"
    rival.acquire("a", mode=pb.MODE_SHARED)
    assert app.try_lock("a", **MINE).result == "invalid"
    assert app.unlock(reader) == "ok"


def test_a_revoke_cancels_the_holder_s_wait(app, rival, sidecar):
    rival.acquire("b")
    lease = app.lock("a", **MINE)
    waiting = app.start_lock("b", **MINE)
    sidecar.wait_for_waiters(1)
    rival.revoke("a")
    answer = waiting.answer()
    assert (answer.result, "revoked" in answer.error) == ("cancelled", True)
    assert app.wait_for_loss(lease).reason == "revoked"


def test_several_names_are_taken_all_or_none(app, rival):
    blocker = rival.acquire("b")
    assert app.try_lock("c", "a", "b").name == "b"
    rival.unlock(rival.acquire("a"))
    rival.unlock(blocker)
    app.lock("c", "a", "b")
    for name in "abc":
        rival.busy(name)


def test_min_hold_and_crash_delay_keep_a_lock_closed(app, rival):
    assert app.unlock(app.lock("brief", min_hold_ms=LONG_MS)) == "ok"
    assert app.unlock(app.lock("released", crash_delay_ms=LONG_MS)) == "ok"
    app.lock("crashed", crash_delay_ms=LONG_MS)
    app.lock("plain")
    app.process.kill()
    rival.acquire("plain")
    rival.acquire("released")
    rival.busy("brief")
    rival.busy("crashed")


@rule(5, 8)
def test_max_hold_ends_a_lease(app, rival):
    lease = app.lock("a", max_hold_ms=1500)
    assert app.call("state", lease).valid_for_ms < 1500
    assert rival.acquire("a").token > lease.token
    assert not app.holds(lease)
    assert app.wait_for_loss(lease).reason == "max_hold"
    assert app.unlock(lease) == "lost"
    assert app.try_lock("a").result == "busy"


@rule(7, 8)
def test_a_revoked_holder_is_told_and_has_time_to_stop(app, rival):
    lease = app.lock("a")
    assert rival.revoke("a") == 1
    loss = app.wait_for_loss(lease)
    assert (loss.reason, loss.stop_within_ms > 0) == ("revoked", True)
    state = app.call("state", lease)
    assert (state.held, state.valid_for_ms) == (False, 0)
    assert app.call("downgrade", lease).result == "lost"
    assert app.unlock(lease) == "lost"
    rival.acquire("a")


def test_a_name_is_any_text(app, sidecar):
    names = ["größe 🔒", 'a "b"\n\\{c}', "é" * 512]
    for name in names:
        app.lock(name)
    assert sorted(each.names[0] for each in sidecar.status().leases) == sorted(names)
    assert app.try_lock(names[0]).name == names[0]


@rule(10)
def test_bad_input_is_invalid_and_harms_no_lease(app, redis):
    redis.connect().set("sidelock:data", "precious")
    lease = app.lock("kept")
    for names, options in [
        ([], {}),
        ([""], {}),
        (["é" * 513], {}),
        (["a" * 5_000_000], {}),
        ([str(number) for number in range(65)], {}),
        (["a"], {"shared": True, "permits": 2}),
        (["a"], {"permits": 100_001}),
        (["a"], {"max_hold_ms": 10}),
        (["a"], {"min_hold_ms": -1}),
        (["data"], {}),
    ]:
        answer = app.try_lock(*names, wait_ms=LONG_MS, **options)
        assert (answer.result, bool(answer.error)) == ("invalid", True), (len(names), options)
    assert app.call("inspect", name="").result == "invalid"
    assert app.unlock(lease) == "ok"


@pytest.mark.threads
def test_callers_of_a_hot_lock_take_turns_with_rising_tokens(app, redis, elsewhere):
    tokens = []

    def work(owner):
        for turn in range(15):
            lease = ok(app.try_lock("hot", owner=owner, wait_ms=LONG_MS if turn % 2 else None))
            tokens.append(lease.token)
            assert app.holds(lease)
            assert tokens[-1] == lease.token
            assert app.unlock(lease) == "ok"

    with concurrent.futures.ThreadPoolExecutor() as threads:
        workers = [threads.submit(work, owner) for owner in ("a", "b", "c", None)]
        for _ in range(5):
            lease = elsewhere.acquire("hot")
            tokens.append(lease.token)
            elsewhere.unlock(lease)
        for worker in workers:
            worker.result()
    assert tokens == sorted(set(tokens))
    wait_until(lambda: redis.lock_keys() == [])

"""An owner re-enters its own lock, and nobody else does."""

import pytest

from support.api import Code, pb
from support.client import refused
from support.waiting import still_waiting, wait_until


def test_a_lock_is_free_after_as_many_releases_as_entries(fleet):
    owner, rival = fleet.sessions(2)
    leases = [owner.acquire("stock", owner="worker", wait=0) for _ in range(3)]
    assert [lease.hold_count for lease in leases] == [1, 2, 3]
    assert len({lease.token for lease in leases}) == 1

    for lease, left in zip((leases[0], leases[2], leases[1]), (2, 1, 0), strict=True):
        rival.busy("stock")
        answer = owner.release(lease)
        assert (answer.result, answer.hold_count) == (pb.RELEASE_RESULT_RELEASED, left)

    rival.acquire("stock", wait=0)


def test_the_hold_count_is_in_the_hash(fleet):
    session = fleet.session()

    def shows(count):
        stored = all(str(count) in values for values in fleet.on_key("HVALS", "stock"))
        return stored and session.inspect("stock").holders[0].hold_count == count

    leases = [session.acquire("stock", owner="worker") for _ in range(7)]
    # Well before the first renewal, which would store it in any case.
    wait_until(lambda: shows(7), timeout=5)
    session.unlock(leases.pop())
    wait_until(lambda: shows(6), timeout=4)


def test_a_double_release_cannot_free_the_outer_lease(sidecar):
    session = sidecar.session()
    outer, inner = (session.acquire("stock", owner="worker") for _ in range(2))
    session.unlock(inner)

    assert session.release(inner).result == pb.RELEASE_RESULT_NOT_HELD

    session.busy("stock")
    session.unlock(outer)


def test_only_the_same_owner_in_the_same_session_re_enters(sidecar):
    session = sidecar.session()
    session.acquire("owned", owner="worker")
    session.acquire("unowned")

    session.busy("owned", owner="Worker")
    session.busy("owned")
    session.busy("unowned")
    sidecar.session().busy("owned", owner="worker")


def test_re_entry_passes_the_waiters(fleet):
    owner, rival = fleet.sessions(2)
    outer = owner.acquire("stock", owner="worker")
    waiters = [fleet.queue(rival, "stock"), owner.start_acquire("stock", owner="colleague")]

    inner = owner.acquire("stock", owner="worker", wait=0)
    owner.unlock(outer)

    assert inner.token == outer.token
    still_waiting(*waiters)


@pytest.mark.parametrize("names", [["stock"], ["left", "right"]], ids=["one", "several"])
def test_an_owner_that_asks_again_before_its_grant_does_not_wait_for_itself(world, redis, names):
    holder, owner = (world.sidecar(redis).session() for _ in range(2))
    lease = holder.acquire(*names)
    waiters = [owner.start_acquire(*names, owner="worker") for _ in range(3)]
    owner.pod.wait_for_waiters(3)

    holder.unlock(lease)

    leases = [waiter.result(timeout=5) for waiter in waiters]
    assert len({lease.token for lease in leases}) == 1


def test_re_entry_needs_no_answer_from_redis(world, proxy):
    session = world.sidecar(proxy).session()
    session.acquire("stock", owner="worker")
    proxy.black_hole()

    assert session.acquire("stock", owner="worker", wait=0).hold_count == 2


EXCLUSIVE, SHARED = {}, {"mode": pb.MODE_SHARED}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SHARED, EXCLUSIVE),
        (EXCLUSIVE, {"permits": 2}),
        ({"permits": 2}, {"permits": 3}),
        ({"permits": 2}, SHARED),
    ],
    ids=["upgrade", "to-permits", "other-permits", "permits-to-shared"],
)
def test_re_entry_in_another_mode_is_refused_not_deadlocked(sidecar, first, second):
    session = sidecar.session()
    lease = session.acquire("stock", owner="worker", **first)

    with refused(Code.INVALID_ARGUMENT):
        session.acquire("stock", owner="worker", **second)

    session.unlock(lease)


def test_re_entry_takes_no_second_permit(sidecar):
    session = sidecar.session()
    for count in (1, 2, 3):
        assert session.acquire("pool", owner="worker", permits=2, wait=0).hold_count == count

    session.acquire("pool", permits=2, wait=0)
    session.busy("pool", permits=2)


def test_re_entry_stays_under_the_first_limit(sidecar):
    session = sidecar.session()
    outer = session.acquire("stock", owner="worker", max_hold=1.5)
    inner = session.acquire("stock", owner="worker", max_hold=600)

    assert inner.limit.held_until_boottime_nanos == outer.limit.held_until_boottime_nanos
    for lease in (outer, inner):
        assert session.wait_for_loss(lease)[0].reason == pb.LOSS_REASON_MAX_HOLD


def test_a_wait_for_several_names_gives_back_a_re_entered_one_at_its_limit(world, redis):
    sidecar = world.sidecar(redis, ttl="5m")
    session = sidecar.session()
    session.acquire("b")
    outer = session.acquire("a", owner="worker", max_hold=1.5)
    session.start_acquire("a", "b", owner="worker")
    sidecar.wait_for_waiters(1)
    session.release(outer)

    session.start_acquire("a").result()


def test_a_lost_lease_is_not_re_entered(sidecar):
    session = sidecar.session()
    lost = session.acquire("stock", owner="worker")
    session.revoke("stock")
    session.wait_for_loss(lost)

    again = session.start_acquire("stock", owner="worker")
    session.release(lost)

    again.call.wait()
    assert again.call.error or again.result().token > lost.token


@pytest.mark.parametrize("ending", [0, 1])
def test_a_reader_with_two_grants_re_enters_the_one_that_is_left(fleet, ending):
    reader, writer = fleet.sessions(2)
    shared = {"mode": pb.MODE_SHARED, "owner": "worker"}
    gate = writer.acquire("b", "c")
    waiters = [reader.start_acquire("a", name, **shared) for name in "bc"]
    wait_until(lambda: all(writer.inspect(name).waiting for name in "bc"), "both to have a")
    writer.unlock(gate)
    leases = [waiter.result() for waiter in waiters]
    fleet.queue(writer, "a")

    reader.unlock(leases.pop(ending))

    assert reader.acquire("a", wait=0, **shared).hold_count == 2

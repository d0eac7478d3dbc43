"""An owner that holds a lock exclusively also takes it shared."""

import pytest

from support.api import Code, pb
from support.client import refused
from support.waiting import still_waiting, wait_until

WRITE = {"owner": "worker"}
READ = {"owner": "worker", "mode": pb.MODE_SHARED}
SHARED = {"mode": pb.MODE_SHARED}


@pytest.mark.parametrize("ending", ["unlock", "downgrade"])
def test_readers_enter_when_the_last_exclusive_lease_ends_and_no_writer_does(fleet, ending):
    owner, other, rival = fleet.sessions(3)
    outer, read, inner = (owner.acquire("stock", wait=0, **kind) for kind in (WRITE, READ, WRITE))
    assert (read.token, read.hold_count) == (outer.token, 2)
    reader = fleet.queue(other, "stock", **SHARED)
    writer = fleet.queue(rival, "stock")
    with refused(Code.INVALID_ARGUMENT, "other exclusive"):
        owner.downgrade(inner)
    owner.unlock(outer)
    still_waiting(reader, writer)
    assert other.inspect("stock").mode == pb.MODE_EXCLUSIVE

    getattr(owner, ending)(inner)

    # Redlock's slowest server may not know yet.
    assert fleet.topology == "redlock" or other.inspect("stock").mode == pb.MODE_SHARED
    other.unlock(reader.result(timeout=5))
    owner.release(inner)
    still_waiting(writer)
    owner.unlock(read)
    assert writer.result(timeout=5).token > read.token


def test_the_lock_stays_exclusive_whatever_becomes_of_the_shared_lease(sidecar):
    owner = sidecar.session()
    write, read = owner.acquire("stock", **WRITE), owner.acquire("stock", **READ)
    assert sorted(lease.mode for lease in owner.status().leases) == [
        pb.MODE_EXCLUSIVE,
        pb.MODE_SHARED,
    ]
    assert owner.acquire("stock", lease_id=read.lease_id, **READ).token == read.token

    owner.downgrade(read)
    owner.busy("stock", **SHARED)
    owner.unlock(read)
    owner.busy("stock", **SHARED)

    owner.unlock(write)
    owner.acquire("stock", wait=0)


def test_what_is_left_is_re_entered_only_shared(sidecar):
    owner = sidecar.session()
    write, read = owner.acquire("stock", **WRITE), owner.acquire("stock", **READ)
    owner.unlock(write)

    with refused(Code.INVALID_ARGUMENT, "upgrade"):
        owner.acquire("stock", **WRITE)
    assert owner.acquire("stock", **READ).token == read.token


def test_each_of_several_names_has_the_mode_of_its_own_leases(fleet):
    owner, other = fleet.sessions(2)
    write = owner.acquire("a", "b", **WRITE)
    read = owner.acquire("b", "c", wait=0, **READ)

    def modes():
        return [other.inspect(name).mode for name in "abc"]

    assert modes() == [pb.MODE_EXCLUSIVE, pb.MODE_EXCLUSIVE, pb.MODE_SHARED]
    owner.unlock(write)
    wait_until(lambda: modes() == [pb.MODE_UNSPECIFIED, pb.MODE_SHARED, pb.MODE_SHARED])
    owner.unlock(read)
    fleet.wait_until_empty()


def test_a_crash_delay_keeps_readers_out_too(sidecar):
    owner, other = sidecar.session(), sidecar.session()
    owner.acquire("stock", crash_delay=600, **WRITE)
    owner.acquire("stock", **READ)

    owner.close()

    other.busy("stock", wait=0.2, **SHARED)


def restarted(session):
    return session.pod.restart().session()


def test_both_leases_are_resumed_with_the_lock_exclusive(fleet):
    old, other = fleet.sessions(2)
    write, read = old.acquire("stock", **WRITE), old.acquire("stock", **READ)
    reader = fleet.queue(other, "stock", **SHARED)
    new = restarted(old)

    calls = [
        new.start_resume(old, write, "stock", **WRITE),
        new.start_resume(old, read, "stock", **READ),
    ]

    write, read = (call.result() for call in calls)
    still_waiting(reader)
    new.unlock(write)
    reader.result(timeout=5)
    new.unlock(read)


def test_a_shared_lease_that_is_resumed_alone_lets_readers_in(sidecar):
    old = sidecar.session()
    old.acquire("stock", **WRITE)
    read = old.acquire("stock", **READ)
    new = restarted(old)

    new.start_resume(old, read, "stock", **READ).result()

    new.acquire("stock", wait=0, **SHARED)


@pytest.mark.parametrize("cause", ["ran out", "lost another name"])
def test_no_reader_enters_while_a_writer_that_was_not_resumed_is_stopping(sidecar, cause):
    old = sidecar.session()
    write, read = old.acquire("other", "stock", **WRITE), old.acquire("stock", **READ)
    new = restarted(old)
    if cause == "ran out":
        write.after_heartbeat, write.validity.held_until_boottime_nanos = 2**32, 1
    else:
        new.revoke("other")

    for lease, names, kind in (write, ["other", "stock"], WRITE), (read, ["stock"], READ):
        with refused(Code.ABORTED):
            new.start_resume(old, lease, *names, **kind).result()

    assert new.inspect("stock").mode == pb.MODE_EXCLUSIVE

"""Hanging up, repeated and overtaken requests, and Hold."""

import pytest

from support.api import Code, make_request, pb
from support.client import refused
from support.waiting import still_waiting, wait_until

each_transport = pytest.mark.parametrize("transport", ["ttrpc", "grpc"])


@each_transport
def test_hanging_up_frees_every_lock_at_once(fleet, transport):
    holder, rival = fleet.session(transport), fleet.session()
    neighbour = holder.pod.session()
    kept = neighbour.acquire("kept")
    for _ in range(2):
        holder.acquire("stock", owner="worker")
    holder.acquire("catalog", mode=pb.MODE_SHARED)
    holder.acquire("left", "right")
    waiter = fleet.queue(rival, "stock")

    holder.close()

    waiter.result(timeout=5)
    rival.acquire("catalog", "left", "right", wait=5)
    neighbour.unlock(kept)


def test_hanging_up_ends_a_wait(fleet):
    holder, other = fleet.sessions(2)
    lease = holder.acquire("stock")
    fleet.queue(other, "stock")

    other.close()

    wait_until(lambda: other.pod.status().sessions == 0 and not holder.inspect("stock").waiting)
    holder.unlock(lease)
    fleet.wait_until_empty()


def test_cancelling_a_session_stream_ends_that_session_only(sidecar):
    session = sidecar.session("grpc")
    second = session.start("OpenSession").event("opened").session_id
    session.call("Acquire", session_id=second, lease_id=1, names=["kept"])
    session.acquire("stock")

    session.events.cancel()

    rival = sidecar.session()
    rival.acquire("stock", wait=5)
    rival.busy("kept")
    with refused(Code.NOT_FOUND, "session"):
        session.acquire("more")


def test_closing_a_connection_without_the_stream_frees_nothing(sidecar):
    session, helper = sidecar.session(), sidecar.client()
    lease = helper.call("Acquire", session_id=session.id, lease_id=7, names=["stock"]).lease

    helper.close()

    session.busy("stock", wait=0.1)
    session.unlock(lease)


def test_session_ids_cannot_be_guessed(sidecar):
    ids = [sidecar.session().id for _ in range(8)]

    assert len({text[:8] for text in ids} | {text[-8:] for text in ids}) > 8
    for text in (ids[0][:-1], ids[0] + "0", "", "0" * len(ids[0])):
        with refused(Code.NOT_FOUND, "session"):
            sidecar.control.call("Release", session_id=text, lease_id=1)


def test_a_repeated_acquire_is_the_same_lease(fleet):
    session = fleet.session()
    first, again = (session.acquire("stock", lease_id=5, owner="worker") for _ in range(2))

    assert (again.token, again.hold_count) == (first.token, 1)
    session.unlock(again)
    fleet.wait_until_empty()


def test_a_repeat_takes_over_a_wait_and_keeps_its_place(sidecar):
    session = sidecar.session()
    lease = session.acquire("stock")
    original, behind = session.start_acquire("stock"), session.start_acquire("stock")

    repeat = session.start_acquire("stock", lease_id=original.lease_id)

    with refused(Code.CANCELLED):
        original.result()
    session.unlock(lease)
    repeat.result()
    still_waiting(behind)


def test_a_lease_id_is_not_taken_for_a_grant_of_another_name(sidecar):
    session = sidecar.session()
    lease = session.acquire("stock")

    with refused(Code.INVALID_ARGUMENT):
        session.acquire("payroll", lease_id=lease.lease_id)

    session.unlock(lease)


def test_a_release_that_overtook_its_acquire_cancels_it(redis, sidecar):
    session = sidecar.session()
    assert session.release(9).result == pb.RELEASE_RESULT_NOT_HELD

    with refused(Code.CANCELLED):
        session.acquire("stock", lease_id=9)

    assert redis.lock_keys() == []
    session.acquire("stock", lease_id=8, wait=0)


def test_a_release_right_behind_its_acquire_leaves_nothing(fleet):
    session = fleet.session()
    requests = []
    for number in range(50):
        lease = {"session_id": session.id, "lease_id": session.new_lease_id()}
        requests.append(("Acquire", make_request("Acquire", names=[f"n{number % 5}"], **lease)))
        requests.append(("Release", make_request("Release", **lease)))

    for call in session.transport.start_all(requests):
        call.wait()

    assert (session.status().held, session.status().waiting) == (0, 0)
    session.unlock(session.acquire("n0", "n1", "n2", "n3", "n4", wait=5))
    fleet.wait_until_empty()


def test_leases_of_each_kind_are_resumed_after_the_sidecar_is_killed(fleet):
    old, rival = fleet.sessions(2)
    kinds = {("stock",): {}, ("catalog",): {"mode": pb.MODE_SHARED}, ("left", "right"): {}}
    if fleet.topology != "redlock":
        kinds["pool",] = {"permits": 1}
    leases = {names: old.acquire(*names, **fields) for names, fields in kinds.items()}

    new = old.pod.restart().session()

    for names, lease in leases.items():
        resumed = new.start_resume(old, lease, *names, **kinds[names]).result()
        assert resumed.token == lease.token
        rival.busy(names[-1])
        new.unlock(resumed)
    fleet.wait_until_empty()


def test_hold_takes_the_same_options_as_acquire(sidecar):
    client, rival = sidecar.client("grpc"), sidecar.session()
    streams = [
        client.hold("catalog", "prices", mode=pb.MODE_SHARED),
        client.hold("pool", permits=2),
        client.hold("report", min_hold=600),
        client.hold("migration", crash_delay=600),
    ]
    for stream in streams:
        stream.event("held")
    assert (rival.inspect("prices").mode, rival.inspect("pool").permits) == (pb.MODE_SHARED, 2)

    client.close()

    wait_until(lambda: rival.status().held == 0)
    rival.acquire("catalog", "prices", "pool", wait=5)
    for name in ("report", "migration"):
        assert rival.busy(name).remaining_ttl.seconds > 570


@each_transport
def test_hold_lasts_until_release(sidecar, transport):
    client, rival = sidecar.client(transport), sidecar.session()
    stream = client.hold("stock")
    held = stream.event("held")
    rival.busy("stock")

    answer = client.call("Release", session_id=held.session_id, lease_id=held.lease.lease_id)

    assert answer.result == pb.RELEASE_RESULT_RELEASED
    stream.result()
    assert rival.acquire("stock", wait=0).token > held.lease.token
    assert rival.status().sessions == 1


def test_hold_lasts_until_its_stream_is_cancelled(fleet):
    first, second = (fleet.pod().client("grpc").hold for _ in range(2))
    holding = first("stock")
    token = holding.event("held").lease.token
    waiting = second("stock")

    holding.cancel()

    assert waiting.event("held", timeout=5).lease.token > token


@each_transport
def test_a_busy_hold_says_who_holds_and_ends_aborted(sidecar, transport):
    sidecar.session().acquire("stock")

    stream = sidecar.client(transport).hold("stock", wait=0)

    assert stream.event("busy").holder == "pod-1"
    with refused(Code.ABORTED):
        stream.result()
    assert sidecar.status().sessions == 1


@each_transport
def test_streams_that_hold_locks_refuse_a_call_deadline(redis, sidecar, transport):
    client = sidecar.client(transport)

    with refused(Code.INVALID_ARGUMENT, "wait"):
        client.hold("stock", deadline=60).result()
    with refused(Code.INVALID_ARGUMENT, "deadline"):
        client.call("OpenSession", deadline=60)

    assert redis.lock_keys() == []

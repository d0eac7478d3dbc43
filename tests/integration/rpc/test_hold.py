"""Hold from its request to each of its endings, in both framings."""

import pytest

from support.api import Code, pb, seconds
from support.client import refused
from support.waiting import now, still_waiting


@pytest.fixture(params=["ttrpc", "grpc"])
def transport(request):
    return request.param


@pytest.fixture
def client(sidecar, transport):
    return sidecar.client(transport)


def release(client, held):
    return client.call("Release", session_id=held.session_id, lease_id=held.lease.lease_id).result


def kinds(stream):
    return [message.WhichOneof("event") for message in stream.messages]


def test_it_holds_until_a_release_ends_it_with_ok(sidecar, client):
    stream = client.hold("x", "y", client="billing", crash_delay=600)
    held = stream.event("held")
    assert now() < held.lease.validity.held_until_boottime_nanos / 1e9 < now() + 30
    assert not held.lease.HasField("limit")
    (listed,) = sidecar.status().leases
    assert (listed.names, listed.client, listed.token) == (["x", "y"], "billing", held.lease.token)
    other = sidecar.session()
    other.busy("y")

    assert release(client, held) == pb.RELEASE_RESULT_RELEASED
    stream.result()
    assert kinds(stream) == ["held"]
    assert other.acquire("x", "y", wait=0).token > held.lease.token
    with refused(Code.NOT_FOUND):
        release(client, held)


def test_numbered_heartbeats_follow_the_grant_and_extend_it(world, redis, transport):
    sidecar = world.sidecar(redis, ttl="2s")
    client, other = sidecar.client(transport), sidecar.session()
    blocking = other.acquire("y")
    stream = client.hold("x", "y")
    other.events.event("heartbeat")  # Meanwhile "x" is renewed, but the lease is not granted yet.
    other.events.event("heartbeat")
    other.unlock(blocking)

    lease = stream.event("held").lease
    beats = [stream.event("heartbeat") for _ in range(2)]
    assert kinds(stream)[:3] == ["held", "heartbeat", "heartbeat"]
    assert [lease.after_heartbeat, *(beat.number for beat in beats)] == [0, 1, 2]
    ends = [each.validity.held_until_boottime_nanos for each in (lease, *beats)]
    assert ends[0] <= ends[1] < ends[2]
    assert 0 < seconds(beats[0].validity.held_for) + seconds(beats[0].validity.grace) < 2


def test_a_grant_names_the_last_heartbeat_that_does_not_cover_it(world, redis):
    session = world.sidecar(redis, ttl="2s").session("grpc")
    first = session.acquire("x")
    heard = session.events.event("heartbeat")
    second = session.acquire("y")
    assert first.after_heartbeat < heard.number <= second.after_heartbeat


def test_a_wait_that_ends_says_busy_and_then_aborted(sidecar, client):
    sidecar.session().acquire("y")
    stream = client.hold("x", "y", wait=0.05)
    busy = stream.event("busy")
    assert (busy.name, busy.holder) == ("y", "pod-1")
    with refused(Code.ABORTED, "y is held by pod-1"):
        stream.result()
    sidecar.session().acquire("x", wait=10)


def test_without_redis_it_is_unavailable_and_never_busy(redis, client):
    redis.kill()
    stream = client.hold("x", wait=0)
    with refused(Code.UNAVAILABLE):
        stream.result()
    assert kinds(stream) == []


def test_a_loss_keeps_the_lock_closed_until_the_holder_lets_go(sidecar, client):
    stream = client.hold("x")
    held = stream.event("held")
    sidecar.control.revoke("x")
    assert stream.event("lost").reason == pb.LOSS_REASON_REVOKED
    waiter = sidecar.session().start_acquire("x")
    still_waiting(waiter, stream)

    assert release(client, held) == pb.RELEASE_RESULT_LOST
    assert waiter.result().token > held.lease.token


def test_a_loss_that_is_ignored_ends_it_with_aborted_after_the_grace(sidecar, client):
    stream = client.hold("x", max_hold=1)
    limit = stream.event("held").lease.limit
    waiter = sidecar.session().start_acquire("x")
    loss = stream.event("lost")
    assert loss.reason == pb.LOSS_REASON_MAX_HOLD
    with refused(Code.ABORTED, "the lease is lost"):
        stream.result()
    waiter.result()
    assert waiter.call.ended_at >= limit.held_until_boottime_nanos / 1e9 + seconds(limit.grace)


def test_what_can_never_work_is_refused_and_takes_nothing(sidecar, client):
    for method, fields in (("Hold", {"names": ["x"]}), ("OpenSession", {})):
        with refused(Code.INVALID_ARGUMENT, "deadline.*`wait`"):
            client.call(method, deadline=60, **fields)
    with refused(Code.INVALID_ARGUMENT, "at least one name"):
        client.hold().result()
    with refused(Code.INVALID_ARGUMENT, "label"):
        client.hold("x", client="c" * 257).result()
    assert (sidecar.status().sessions, sidecar.inspect("x").holder_count) == (0, 0)


def test_its_mode_and_permits_count_and_it_can_be_downgraded(client):
    held = client.hold("x").event("held")
    reader = client.hold("x", mode=pb.MODE_SHARED)
    still_waiting(reader)
    client.call("Downgrade", session_id=held.session_id, lease_id=held.lease.lease_id)
    reader.event("held")

    for outcome in ("held", "held", "busy"):
        client.hold("pool", permits=2, wait=0).event(outcome)


@pytest.mark.parametrize(
    ("transport", "ending"), [("grpc", "cancel"), ("grpc", "close"), ("ttrpc", "close")]
)
def test_hanging_up_frees_the_lock_and_leaves_the_queue(sidecar, client, ending):
    other = sidecar.session()
    blocking = other.acquire("queued")
    streams = [client.hold("x"), client.hold("delayed", crash_delay=600), client.hold("queued")]
    for stream in streams[:2]:
        stream.event("held")
    sidecar.wait_for_waiters(1)
    other.busy("x")

    for stream in streams:
        stream.cancel() if ending == "cancel" else client.close()
    other.acquire("x", wait=10)
    sidecar.wait_for_waiters(0)
    other.unlock(blocking)
    other.acquire("queued", wait=0)
    other.busy("delayed", wait=0.1)

"""Bad requests are refused with their cause, and keys that are not locks are never changed."""

import pytest
from google.protobuf.duration_pb2 import Duration

from support.api import Code, make_request, pb
from support.client import refused
from support.waiting import wait_until

BAD_NAMES = [("", "empty"), ("n" * 1025, "1,?024"), ("é" * 513, "1,?024"), ("a\0b", "NUL")]
BAD_NAMES += [("__sidelock__", "__sidelock__"), ("__sidelock__token", "__sidelock__")]

LONGEST_OPTION = 366 * 86_400

BAD_FIELDS = [
    ({"names": []}, "name"),
    ({"names": [f"n{number}" for number in range(65)]}, "64"),
    ({"names": ["fine", ""]}, "empty"),
    ({"lease_id": 0}, "lease.id"),
    ({"mode": 17}, "mode"),
    ({"mode": pb.MODE_PERMITS}, "permits"),
    ({"mode": pb.MODE_SHARED, "permits": 2}, "permits"),
    ({"mode": pb.MODE_EXCLUSIVE, "permits": 2}, "permits"),
    ({"permits": 100_001}, "100,?000"),
    ({"permits": 2**32 - 1}, "100,?000"),
    ({"owner": "o" * 257}, "256"),
    ({"wait": -1}, "wait"),
    ({"wait": Duration(seconds=1, nanos=-5)}, "wait"),
    ({"wait": Duration(nanos=1_000_000_000)}, "wait"),
    ({"max_hold": -1}, "max.hold"),
    ({"max_hold": 0.05}, "100 ?ms"),
    ({"min_hold": -1}, "min.hold"),
    ({"crash_delay": -1}, "crash.delay"),
    ({"max_hold": LONGEST_OPTION + 1}, "366 days"),
    ({"min_hold": Duration(seconds=315_576_000_000)}, "366 days"),
    ({"crash_delay": Duration(seconds=315_576_000_000)}, "366 days"),
    ({"resume": pb.Resume(token=1, receipt=b"forged")}, "receipt"),
]


@pytest.fixture
def session(redis, sidecar):
    """A session whose lock must survive the test, which must leave no other."""
    opened = sidecar.session()
    lease = opened.acquire("bystander")
    yield opened
    assert redis.lock_keys() == ["sidelock:bystander"]
    opened.unlock(lease)


def test_bad_names_are_refused_by_every_call(session):
    for name, cause in BAD_NAMES:
        with refused(Code.INVALID_ARGUMENT, cause):
            session.acquire(name)
        with refused(Code.INVALID_ARGUMENT, cause):
            session.hold(name).result()
        for method in ("Inspect", "Watch", "Revoke"):
            with refused(Code.INVALID_ARGUMENT, cause):
                session.call(method, name=name)


@pytest.mark.parametrize("bad", [b"\xff\xfe??", b"\xc0\x80??", b"\xed\xa0\x80?", b"???\xe2"])
def test_text_that_is_not_utf8_is_refused(session, bad):
    lease = {"session_id": session.id, "lease_id": 50}
    for method, fields in (
        ("Acquire", lease | {"names": ["????"]}),
        ("Acquire", lease | {"names": ["stock"], "owner": "????"}),
        ("OpenSession", {"client": "????"}),
        ("Inspect", {"name": "????"}),
    ):
        request = make_request(method, **fields).SerializeToString().replace(b"????", bad)
        with refused(Code.INVALID_ARGUMENT, "UTF-8"):
            session.transport.start(method, request).result()


@pytest.mark.parametrize("transport", ["ttrpc", "grpc"])
def test_bad_fields_are_refused_by_name(sidecar, session, transport):
    client = sidecar.client(transport)
    for fields, cause in BAD_FIELDS:
        request = {"session_id": session.id, "lease_id": session.new_lease_id(), "names": ["stock"]}
        with refused(Code.INVALID_ARGUMENT, cause):
            client.call("Acquire", **(request | fields))
    with refused(Code.INVALID_ARGUMENT, "256"):
        client.call("OpenSession", client="c" * 257)


def test_the_longest_durations_do_not_wrap(sidecar):
    session, longest = sidecar.session(), Duration(seconds=315_576_000_000)

    lease = session.acquire("stock", wait=longest, max_hold=LONGEST_OPTION, lease_id=2**64 - 1)
    waiter = session.start_acquire("stock", wait=longest)

    session.busy("stock", wait=0.1)
    assert session.holds(lease) and not waiter.done
    session.unlock(lease)
    waiter.result()


@pytest.mark.parametrize("option", ["min_hold", "crash_delay"])
def test_the_longest_closures_are_kept(world, redis, sidecar, option):
    holder = sidecar.session()
    holder.acquire("job", **{option: LONGEST_OPTION})

    holder.close()

    wait_until(lambda: sidecar.inspect("job").holders[0].gone)
    world.sidecar(redis).session().busy("job")
    assert redis.client.ttl("sidelock:job") == pytest.approx(LONGEST_OPTION, abs=60)


NOT_LOCKS = {
    "string": ("SET", "precious"),
    "list": ("RPUSH", "a", "b"),
    "set": ("SADD", "a"),
    "sorted": ("ZADD", 1, "a"),
    "record": ("HSET", "name", "Widget", "price", "3"),
    "counters": ("HSET", "visits", "1"),
    "settings": ("HSET", "mode", "dark"),
}


def test_keys_that_are_not_locks_are_refused_and_untouched(fleet):
    session = fleet.session()
    for name, (command, *arguments) in NOT_LOCKS.items():
        fleet.on_key(command, name, *arguments)

    def contents():
        dump = {"NEVER_DECODE": True}
        return [
            (server.client.execute_command("DUMP", key, **dump), server.client.pttl(key))
            for name in NOT_LOCKS
            for server in fleet.servers_of(name)
            for key in [fleet.key(name)]
        ]

    before = contents()
    for name in NOT_LOCKS:
        for fields in ({}, {"wait": 0}, {"mode": pb.MODE_SHARED}):
            with refused(Code.INVALID_ARGUMENT, "not a lock"):
                session.acquire(name, **fields)
        for method in ("Inspect", "Revoke"):
            with refused(Code.INVALID_ARGUMENT, "not a lock"):
                session.call(method, name=name)

    assert session.list() == {}
    assert contents() == before


def test_a_hash_with_an_expiry_is_never_changed(redis, sidecar):
    redis.client.hset("sidelock:cart", mapping={"apples": "2", "pears": "1"})
    redis.client.expire("sidelock:cart", 600)
    session = sidecar.session()

    attempts = [session.start_acquire("cart", wait=0.2).call, session.start("Revoke", name="cart")]

    for attempt in attempts:
        attempt.wait()
    assert session.status().held == 0
    assert redis.client.hgetall("sidelock:cart") == {"apples": "2", "pears": "1"}
    assert redis.client.ttl("sidelock:cart") > 500


def test_one_bad_key_in_a_batch_fails_alone(redis, sidecar):
    redis.client.set("sidelock:n5", "precious")
    session = sidecar.session()
    requests = [
        make_request("Acquire", session_id=session.id, lease_id=number, names=[f"n{number}"])
        for number in range(1, 11)
    ]

    calls = session.transport.start_all([("Acquire", request) for request in requests])

    with refused(Code.INVALID_ARGUMENT, "not a lock"):
        calls.pop(4).result()
    assert all(call.result().HasField("lease") for call in calls)

"""ttrpc frames, right and wrong, against a sidecar that holds real locks."""

import socket

import pytest

from integration.rpc.raw import RawTtrpc
from support.api import Code, pb
from support.transport import DATA, HEADER, REQUEST, request_frame
from support.waiting import stays_true, wait_until


@pytest.fixture
def raw(world, sidecar):
    return RawTtrpc(world, sidecar)


def frame(data, kind=REQUEST):
    return HEADER.pack(len(data), 7, kind, 0) + data


def hold(raw, **fields):
    raw.send(request_frame(1, "Hold", pb.HoldRequest(names=["x"], **fields)))
    return pb.HoldResponse.FromString(raw.frame()[2]).held


BAD_FRAMES = {
    "even id": (request_frame(8, "Status", b""), Code.INVALID_ARGUMENT, "odd"),
    "no envelope": (frame(b"\xff\xff"), Code.INVALID_ARGUMENT, "ttrpc Request"),
    "stray data": (frame(b"x", DATA), Code.INVALID_ARGUMENT, "no more messages"),
    "unknown method": (request_frame(7, "status", b""), Code.UNIMPLEMENTED, "Locks/status"),
    "binary method": (frame(b"\x12\x02\xff\x1b"), Code.UNIMPLEMENTED, r"\xff\x1b"),
    "bad payload": (request_frame(7, "Inspect", b"\x0a\x09"), Code.INTERNAL, "InspectRequest"),
    "tiny fields": (request_frame(7, "Status", b"\x78\0" * 60000), Code.INTERNAL, "many fields"),
    "oversized": (frame(bytes(200_000)), Code.RESOURCE_EXHAUSTED, "128 KiB"),
}


def test_a_bad_frame_fails_its_own_call_and_says_why(sidecar, raw):
    hold(raw)
    for case, (data, code, words) in BAD_FRAMES.items():
        raw.send(data)
        _, answered, message = raw.response()
        assert answered == code, case
        assert words in message, case
    assert sidecar.status().held == 1


def test_unknown_frames_are_ignored_and_stream_ids_may_wrap(raw):
    raw.send(frame(b"whatever", kind=9))
    for stream in (2**32 - 1, 1, 1, 3):
        raw.send(request_frame(stream, "Status", b""))
        assert raw.response()[:2] == (stream, Code.OK)


def test_a_broken_frame_ends_the_connection_but_frees_no_lock(sidecar, redis, raw):
    bystander = sidecar.session()
    lease = bystander.acquire("other")
    hold(raw)
    raw.send(b"\xff" * 10)
    assert b"128 KiB" in raw.read_to_end()
    sidecar.wait_for_log("broken ttrpc frame")
    stays_true(lambda: bystander.inspect("x").holders, 0.2, "the lock to stay")
    bystander.unlock(lease)


@pytest.mark.parametrize(
    "greeting", [b"\x16\x03\x01", b"GET / HTTP/1.1\r\n\r\n", b"POST / HTTP/1.1\r\n\r\n"]
)
def test_another_protocol_is_turned_away(sidecar, raw, greeting):
    raw.send(greeting)
    raw.read_to_end()
    sidecar.wait_for_log("dropped a client")
    assert sidecar.status().identity == "pod-1"


def test_a_release_just_before_hanging_up_counts(sidecar, raw):
    held = hold(raw, crash_delay={"seconds": 600})
    release = pb.ReleaseRequest(session_id=held.session_id, lease_id=held.lease.lease_id)
    sidecar.pause()
    noise = b"".join(request_frame(5, "Status", b"") for _ in range(3000))
    raw.send(noise + request_frame(3, "Release", release))
    raw.socket.close()
    sidecar.resume()
    sidecar.session().acquire("x", wait=10)


def test_a_half_closed_holder_keeps_its_lock_until_it_closes(sidecar, raw):
    hold(raw)
    raw.socket.shutdown(socket.SHUT_WR)
    other = sidecar.session()
    other.busy("x", wait=0.2)
    assert sidecar.status().held == 1
    raw.socket.close()
    other.acquire("x", wait=10)


def test_a_dropped_holders_lock_is_no_longer_renewed(world, redis):
    sidecar = world.sidecar(redis, ttl="2s")
    raw = RawTtrpc(world, sidecar)
    hold(raw)
    raw.send(b"\xff" * 10)
    wait_until(lambda: not sidecar.inspect("x").holders)

"""gRPC's rules, seen through the stock Python library and through bare HTTP/2."""

import queue

import grpc
import h2.errors
import h2.events
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from integration.rpc.raw import RawGrpc, grpc_message
from support.api import Code, compile_schema, pb
from support.client import refused
from support.paths import ROOT
from support.waiting import PATIENCE, stays_true, wait_until

HOLD = grpc_message(pb.HoldRequest(names=["x"]).SerializeToString())
EMPTY = grpc_message(b"")


@pytest.fixture
def raw(world, sidecar):
    return RawGrpc(world, sidecar)


@pytest.fixture
def channel(sidecar):
    with grpc.insecure_channel(f"unix:{sidecar.socket}") as opened:
        yield opened


def test_a_deadline_ends_a_stream_that_the_client_does_not_end(raw):
    watch = grpc_message(pb.WatchRequest(name="x").SerializeToString())
    raw.start("Watch", watch, {"grpc-timeout": "50m"})
    assert raw.answer()["grpc-status"] == str(Code.DEADLINE_EXCEEDED.value)


def test_waits_do_not_use_up_the_room_for_their_release(sidecar, raw):
    raw.start("Hold", HOLD)
    held = pb.HoldResponse.FromString(raw.next(h2.events.DataReceived).data[5:]).held
    waits = [raw.start("Hold", HOLD) for _ in range(1200)]
    sidecar.wait_for_waiters(len(waits))
    for stream in waits[1:]:  # More resets than nghttp2 allows by default.
        raw.http.reset_stream(stream, h2.errors.ErrorCodes.CANCEL)
    release = pb.ReleaseRequest(session_id=held.session_id, lease_id=held.lease.lease_id)
    raw.start("Release", grpc_message(release.SerializeToString()))
    while raw.next(h2.events.DataReceived).stream_id != waits[0]:
        pass
    assert (sidecar.status().held, sidecar.status().waiting) == (1, 0)


BAD_REQUESTS = {
    "unknown method": ("Nothing", EMPTY, {}, Code.UNIMPLEMENTED, "Locks/Nothing"),
    "bad protobuf": ("Inspect", grpc_message(b"\x0a\x09"), {}, Code.INTERNAL, "InspectRequest"),
    "no message": ("Status", b"", {}, Code.UNIMPLEMENTED, "got none"),
    "two messages": ("Status", EMPTY * 2, {}, Code.UNIMPLEMENTED, "got more"),
    "cut short": ("Status", b"\0\0\0\0\x09a", {}, Code.INTERNAL, "middle"),
    "oversized": ("Status", b"\0\xff\xff\xff\xff", {}, Code.RESOURCE_EXHAUSTED, "128 KiB"),
    "false flag": ("Status", grpc_message(b"", 1), {}, Code.INTERNAL, "compress"),
    "gzip": ("Status", grpc_message(b"", 1), {"grpc-encoding": "gzip"}, Code.UNIMPLEMENTED, "off"),
    "bad timeout": ("Status", EMPTY, {"grpc-timeout": "5s"}, Code.INTERNAL, "grpc-timeout"),
}


def test_a_bad_request_fails_its_own_call_and_says_why(sidecar, raw):
    raw.start("Hold", HOLD)
    raw.next(h2.events.DataReceived)
    for case, (method, body, headers, code, words) in BAD_REQUESTS.items():
        raw.start(method, body, headers)
        answer = raw.answer()
        assert (answer[":status"], int(answer["grpc-status"])) == ("200", code), case
        assert words in answer["grpc-message"], case
        assert answer["grpc-accept-encoding"] == "identity"
    assert sidecar.status().held == 1


def test_plain_http_gets_an_http_error(raw):
    raw.start("Status", b"{}", {"content-type": "application/json"})
    assert raw.answer()[":status"] == "415"
    raw.start("Status", EMPTY, {":method": "GET"})
    assert raw.answer()[":status"] == "405"


@pytest.mark.parametrize("authority", ["/run/sidelock/sidelock.sock", "run%2Fsidelock.sock", ""])
def test_any_authority_will_do(raw, authority):
    raw.start("Status", EMPTY, {":authority": authority})
    assert raw.answer()["grpc-status"] == "0"


def test_an_early_answer_tells_the_client_to_stop_sending(raw):
    raw.start("Nothing", EMPTY, end=False)
    assert raw.next(h2.events.StreamReset).error_code == h2.errors.ErrorCodes.NO_ERROR


def test_error_text_survives_the_trip(channel):
    with pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary("/sidelock.v1.Locks/100%25")(b"", timeout=PATIENCE)
    assert "Locks/100%25;" in caught.value.details()


def test_a_request_of_the_largest_size_crosses_frames_and_windows(sidecar):
    session = sidecar.session("grpc")
    session.unlock(session.acquire(*(f"{number:02}" + "é" * 511 for number in range(64))))
    with refused(Code.RESOURCE_EXHAUSTED, "128 KiB"):
        session.inspect("x" * 200_000)


def test_malformed_http2_ends_that_connection_but_frees_no_lock(sidecar, raw):
    bystander = sidecar.session("grpc")
    lease = bystander.acquire("other")
    raw.start("Hold", HOLD)
    raw.next(h2.events.DataReceived)
    raw.send(b"\xff" * 9)
    assert raw.next(h2.events.ConnectionTerminated).error_code != h2.errors.ErrorCodes.NO_ERROR
    raw.socket.close()
    stays_true(lambda: bystander.inspect("x").holders, 0.2, "the lock to stay")
    bystander.unlock(lease)


def test_stopping_sends_a_goaway_that_names_the_last_call(sidecar, raw):
    stream = raw.start("Status", EMPTY)
    raw.answer()
    sidecar.stop()
    goaway = raw.next(h2.events.ConnectionTerminated)
    assert (goaway.error_code, goaway.last_stream_id) == (h2.errors.ErrorCodes.NO_ERROR, stream)
    assert goaway.additional_data == b"the sidecar is stopping"


def test_health_says_serving_even_without_redis(redis, sidecar, channel):
    redis.kill()
    wait_until(lambda: sidecar.status().redis.state != pb.REDIS_STATE_READY)
    serving, unknown = b"\x08\x01", b"\x08\x03"
    check = channel.unary_unary("/grpc.health.v1.Health/Check")
    assert check(b"") == check(b"\x0a\x11sidelock.v1.Locks") == serving
    with pytest.raises(grpc.RpcError) as caught:
        check(b"\x0a\x01?")
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND

    watch = channel.unary_stream("/grpc.health.v1.Health/Watch")
    assert (next(watch(b"")), next(watch(b"\x0a\x01?"))) == (serving, unknown)


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_answers_each_request_as_it_comes(channel, version):
    schema = compile_schema(ROOT / "sidecar/rpc/proto", "grpc/reflection/v1/reflection.proto")
    requests = queue.Queue()
    answers = channel.stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        schema.ServerReflectionRequest.SerializeToString,
        schema.ServerReflectionResponse.FromString,
    )(iter(requests.get, None), timeout=PATIENCE)

    def ask(**fields):
        requests.put(schema.ServerReflectionRequest(**fields))
        return next(answers)

    def files(**fields):
        packed = ask(**fields).file_descriptor_response.file_descriptor_proto
        return [FileDescriptorProto.FromString(file) for file in packed]

    services = ask(list_services="").list_services_response.service
    assert "sidelock.v1.Locks" in [service.name for service in services]
    for symbol in ("Locks", "Locks.Hold", "Lease", "Mode"):
        api, duration = files(file_containing_symbol=f"sidelock.v1.{symbol}")
        assert (api.name, duration.name) == (pb.DESCRIPTOR.name, "google/protobuf/duration.proto")
    assert files(file_by_filename=duration.name) == [duration]
    assert ask(file_containing_symbol="sidelock.v1.LocksX").error_response.error_code == 5
    requests.put(None)
    assert list(answers) == []

"""The client on stock gRPC that the docs show, when its CLOCK_BOOTTIME is not the sidecar's."""

import concurrent.futures
import queue
import time

import grpc
import pytest

from interop.grpc import builds
from support.api import pb
from support.boottime import A_DAY_AHEAD, DAY, needs_time_namespaces, reading, validity
from support.waiting import stays_true

pytestmark = [pytest.mark.all, pytest.mark.timeout(400), pytest.mark.xdist_group("node")]

LOST = 74
START_SECONDS = 60  # on a loaded machine


@pytest.fixture
def start(world):
    """Starts a client that holds "x" for as long as it may."""
    return lambda socket: world.spawn(*builds.node_client(), socket, "x")


class ScriptedHold:
    """Serves one call of Hold, with the events that the test chooses."""

    def __init__(self, world):
        self.socket = world.folder / "scripted.sock"
        self._calls = queue.Queue()
        self._events = queue.Queue()
        hold = grpc.unary_stream_rpc_method_handler(
            self._serve, response_serializer=pb.HoldResponse.SerializeToString
        )
        server = grpc.server(
            concurrent.futures.ThreadPoolExecutor(2),
            [grpc.method_handlers_generic_handler("sidelock.v1.Locks", {"Hold": hold})],
        )
        server.add_insecure_port(f"unix:{self.socket}")
        server.start()
        world.callback(lambda: server.stop(0).wait())
        world.callback(self._events.put, None)

    def _serve(self, request, _context):
        self._calls.put(request)
        while event := self._events.get():
            yield event

    def wait_for_call(self):
        self._calls.get(timeout=START_SECONDS)

    def grant(self, **lease):
        self._events.put(pb.HoldResponse(held={"lease": pb.Lease(token=7, **lease)}))

    def heartbeat(self, extension):
        self._events.put(pb.HoldResponse(heartbeat={"validity": extension}))


@pytest.fixture
def scripted(world):
    return ScriptedHold(world)


@pytest.fixture
def holder(scripted, start):
    started = start(scripted.socket)
    scripted.wait_for_call()
    return started


def test_a_day_behind_it_stops_at_its_limit(scripted, holder):
    scripted.grant(validity=validity(600, lead=DAY), limit=validity(3, lead=DAY))
    assert holder.wait() == LOST, holder.log
    assert "holding" in holder.log


def test_a_day_behind_a_heartbeat_that_lay_in_the_socket_gains_it_no_time(scripted, holder):
    scripted.grant(validity=validity(3, lead=DAY))
    scripted.heartbeat(validity(105, lead=DAY, age=100))
    stays_true(lambda: holder.running, 3.5)
    assert holder.wait() == LOST, holder.log


def test_ahead_of_version_0_1_by_more_than_the_lease_it_does_not_start(scripted, holder):
    scripted.grant(validity=validity(8, lead=-10))
    assert holder.wait() == LOST, holder.log
    assert "holding" not in holder.log


def test_a_day_behind_it_does_not_start_on_a_grant_that_ran_out_in_the_socket(scripted, holder):
    holder.pause()
    scripted.grant(validity=validity(1, lead=DAY), asked_at_boottime_nanos=reading(DAY))
    time.sleep(1)
    holder.resume()
    assert holder.wait() == LOST, holder.log
    assert "holding" not in holder.log


def test_ahead_by_more_than_the_lease_it_holds_for_as_long_as_it_may(scripted, holder):
    scripted.grant(validity=validity(6, lead=-10), asked_at_boottime_nanos=reading(-10))
    holder.wait_for_log("holding")
    assert holder.wait(9) == LOST, holder.log


@needs_time_namespaces
def test_a_day_behind_it_stops_by_itself_when_the_sidecar_freezes(world, redis, start):
    sidecar = world.sidecar(redis, ttl="3s", wrapper=A_DAY_AHEAD)
    holder = start(sidecar.socket)
    holder.wait_for_log("holding", START_SECONDS)
    stays_true(lambda: holder.running, 3.2)
    sidecar.pause()
    assert holder.wait() == LOST, holder.log

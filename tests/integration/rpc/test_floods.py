"""Clients that take too much, beside a holder that must not notice."""

import contextlib
import resource
import threading

import pytest

from integration.rpc.raw import RawTtrpc
from support.api import Code, pb
from support.client import refused
from support.transport import request_frame, unix_socket
from support.waiting import stays_true, wait_until

STATUS = request_frame(1, "Status", b"")


def connect(world, sidecar, count):
    return [world.enter_context(unix_socket(sidecar.socket)) for _ in range(count)]


@pytest.mark.parametrize("transport", ["ttrpc", "grpc"])
def test_a_connection_past_the_limit_is_told_why_and_served_later(world, redis, transport):
    sidecar = world.sidecar(redis, wrapper=["prlimit", "--nofile=100:100"])
    crowd = connect(world, sidecar, 200)
    late = sidecar.client(transport)
    with refused(Code.RESOURCE_EXHAUSTED, "too many connections"):
        late.inspect("x")
    for connection in crowd:
        connection.close()
    wait_until(lambda: sidecar.descriptors < 25)
    assert late.inspect("x").name == "x"


def test_clients_cannot_take_the_descriptors_that_redis_needs(world, redis):
    sidecar = world.sidecar(redis, ttl="3s", wrapper=["prlimit", "--nofile=64:64"])
    session = sidecar.session()
    lease = session.acquire("x")
    connect(world, sidecar, 200)
    sidecar.wait_for_log("too many connections")
    assert sidecar.descriptors < 56
    redis.client.execute_command("CLIENT", "KILL", "TYPE", "normal")
    stays_true(lambda: session.holds(lease), 3)
    session.unlock(lease)


def test_with_no_descriptor_left_it_neither_spins_nor_loses_a_lock(world, redis):
    """It can make no new connection to Redis either, so another pod has to look for it."""
    sidecar, _ = (world.sidecar(redis, ttl="3s") for _ in range(2))
    session = sidecar.session()
    lease = session.acquire("x")
    usual = resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    waiting = sidecar.client().start("Status")
    sidecar.wait_for_log("Too many open files")
    before = sidecar.cpu_seconds
    stays_true(lambda: session.holds(lease), 3)
    assert sidecar.cpu_seconds - before < 0.3

    resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE, usual)
    assert waiting.result().held == 1


def test_a_lone_sidecar_with_no_descriptor_left_tells_its_holder_and_recovers(world, redis):
    sidecar = world.sidecar(redis, ttl="3s")
    session = sidecar.session()
    lease = session.acquire("x")
    usual = resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    assert session.wait_for_loss(lease)[0].reason == pb.LOSS_REASON_UNCONFIRMED
    sidecar.wait_for_log("a new connection to Redis.*Too many open files")

    resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE, usual)
    assert session.acquire("y").token > lease.token


def test_a_low_soft_limit_on_files_is_raised(world, redis):
    sidecar = world.sidecar(redis, wrapper=["prlimit", "--nofile=64:1024"])
    connect(world, sidecar, 300)
    assert sidecar.client().status().identity == "pod-1"


def test_a_client_that_never_reads_is_made_to_wait(world, sidecar):
    raw = RawTtrpc(world, sidecar)
    raw.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(1000):
            raw.send(STATUS * 1000)
    session = sidecar.session()
    session.unlock(session.acquire("x"))
    assert raw.response()[1] == Code.OK


def test_a_flood_of_costly_calls_delays_no_renewal(world, redis):
    sidecar = world.sidecar(redis, ttl="3s")
    session = sidecar.session()
    leases = [session.start_acquire(f"{number:0500}") for number in range(500)]
    lease = [acquiring.result() for acquiring in leases][-1]
    raw = RawTtrpc(world, sidecar)

    received = []

    def until_closed(work):
        def repeat():
            with contextlib.suppress(OSError):
                while work() != 0:
                    pass

        threading.Thread(target=repeat, daemon=True).start()

    def receive():
        received.append(len(raw.socket.recv(1 << 20)))
        return received[-1]

    raw.send(STATUS)
    assert raw.response()[1] == Code.OK
    until_closed(lambda: raw.send(STATUS * 2000))
    until_closed(receive)
    for _ in range(3):  # Each renewal comes in the midst of dozens of full pages.
        heard, flooded = len(session.events.messages), sum(received) + 20 * 250_000
        wait_until(lambda: sum(received) > flooded and session.events.messages[heard:])  # noqa: B023
        assert session.holds(lease)
    session.unlock(lease)
    sidecar.kill()  # Or else it would first have to answer the whole flood.

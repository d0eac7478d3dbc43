"""The TCP port of --dev --listen."""

import socket
import struct

import pytest

from support.api import pb
from support.client import Session
from support.paths import program


@pytest.fixture
def sidecar(world):
    return world.tcp_sidecar()


@pytest.mark.parametrize("transport", ["ttrpc", "grpc"])
def test_it_serves_the_same_locks_as_the_socket(world, sidecar, transport):
    remote = sidecar.session(transport)
    local = Session(sidecar.socket)
    world.callback(local.close)
    lease = remote.acquire("stock")
    waiter = local.start_acquire("stock")
    sidecar.wait_for_waiters(1)

    remote.unlock(lease)

    assert waiter.result().token > lease.token
    assert remote.busy("stock").holder == sidecar.identity
    assert "can take and revoke these locks" in sidecar.log


@pytest.mark.parametrize("ending", ["close", "reset"])
def test_a_client_that_ends_frees_its_locks_at_once(world, ending):
    """Noticing it only at the next heartbeat would take longer than the test waits."""
    sidecar = world.tcp_sidecar(ttl="1h")
    holder = sidecar.session()
    holder.acquire("stock")
    waiter = sidecar.session().start_acquire("stock")
    sidecar.wait_for_waiters(1)

    connection = holder.transport.socket
    if ending == "reset":
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.shutdown(socket.SHUT_RD)  # It sends nothing, and ends the thread that reads.
        holder.events.wait()
        connection.close()
    else:
        holder.close()

    assert waiter.result().token > 0


def test_answers_larger_than_the_kernels_queue_arrive(sidecar):
    session = sidecar.session()
    for at in range(100):
        session.acquire(f"{at:01000}")

    calls = session.transport.start_all([("Status", b"")] * 100)

    assert {len(call.result().leases) for call in calls} == {100}


def test_a_restart_takes_the_port_again_while_old_connections_linger(sidecar):
    sidecar.session().acquire("stock")
    assert sidecar.restart().status().redis.state == pb.REDIS_STATE_READY


def test_the_address_may_be_written_as_clients_write_it(world):
    address = f"tcp://localhost:{world.port()}"
    world.sidecar(None, dev=True, env={"SIDELOCK_LISTEN": address})
    session = Session(address)
    world.callback(session.close)
    assert session.acquire("stock").token > 0


def test_a_port_in_use_is_named(world, redis):
    sidecar = world.sidecar(None, dev=True, listen=redis.address, wait=None)
    assert sidecar.wait() == 1
    assert f"--listen: cannot listen on port {redis.port}" in sidecar.log
    assert not sidecar.socket.exists()


def test_the_command_says_that_it_needs_the_socket(world, sidecar):
    result = world.run(program("sidelock"), "status", env={"SIDELOCK_SOCKET": sidecar.address})
    assert result.returncode == 64
    assert "only for the Python, Go, Java and Node packages" in result.stderr

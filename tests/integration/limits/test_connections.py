"""At the limit on connections, probes and resuming holders get in."""

import contextlib
import threading

import pytest

from support.api import Code, pb
from support.client import refused
from support.paths import program
from support.transport import DisconnectedError, RpcError, request_frame, unix_socket
from support.waiting import wait_until

FEW_DESCRIPTORS = ["prlimit", "--nofile=128:128"]


@pytest.fixture
def crowded(world, redis):
    return world.sidecar(redis, wrapper=FEW_DESCRIPTORS)


def fill_with(sidecar, start_call):
    """Connects clients that each make a call, until one is refused. Returns the others."""
    clients = []
    while True:
        client = sidecar.client()
        call = start_call(client, len(clients))
        with contextlib.suppress(RpcError):
            client.status()  # Requests are handled in order.
        if call.error:
            assert "too many connections" in call.error.message
            return clients
        clients.append(client)


def fill_with_waiters(sidecar):
    return fill_with(sidecar, lambda client, _: client.hold("taken"))


@contextlib.contextmanager
def knocking(sidecar):
    """Meanwhile, waiters that are turned away keep coming back."""
    stop, knocks = threading.Event(), []
    hold = request_frame(1, "Hold", pb.HoldRequest(names=["taken"]))

    def knock():
        while not stop.wait(0.001):
            knocks.append(unix_socket(sidecar.socket))
            with contextlib.suppress(OSError):
                knocks[-1].send(hold)
            if len(knocks) > 100:
                knocks.pop(0).close()

    thread = threading.Thread(target=knock)
    thread.start()
    try:
        wait_until(lambda: len(knocks) >= 100)
        yield
    finally:
        stop.set()
        thread.join()
        for connection in knocks:
            connection.close()


def test_probes_get_in(world, crowded):
    crowded.session().acquire("taken")
    fill_with_waiters(crowded)

    with knocking(crowded):
        for command in ["health"] * 5 + ["status"]:
            result = world.run(program("sidelock"), command, env=crowded.client_env)
            assert result.returncode == 0, result.stderr


def resume(sidecar, old_session, lease, name):
    """As the library does, it connects again if it was dropped before it could speak."""

    def attempt():
        session = sidecar.session()
        return session, session.start_resume(old_session, lease, name).result()

    return wait_until(attempt, "a resume", ignoring=DisconnectedError)


def test_waiters_cannot_crowd_out_holders_that_resume(world, redis, crowded):
    world.sidecar(redis).session().acquire("taken")
    sessions = [crowded.session() for _ in range(30)]
    leases = [session.acquire(f"own:{at}") for at, session in enumerate(sessions)]
    crowded.restart()
    fill_with_waiters(crowded)

    with knocking(crowded):
        resumed = [
            resume(crowded, session, lease, f"own:{at}")
            for at, (session, lease) in enumerate(zip(sessions, leases, strict=True))
        ]
    with knocking(crowded):
        for session, lease in resumed:
            session.unlock(lease)


def test_a_holder_resumes_even_where_every_connection_holds(crowded):
    old = crowded.session()
    lease = old.acquire("own")
    crowded.restart()
    crowded.hang_up_clients()
    holders = fill_with(crowded, lambda client, at: client.hold(f"new:{at}"))
    wait_until(lambda: holders[0].status().held == len(holders))

    session, resumed = resume(crowded, old, lease, "own")

    with knocking(crowded):
        assert holders[0].status().held == len(holders) + 1
    with refused(Code.RESOURCE_EXHAUSTED, "too many connections"):
        crowded.client().hold("more").result()
    session.unlock(resumed)

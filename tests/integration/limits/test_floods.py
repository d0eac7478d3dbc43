"""Past each limit there is a quick refusal, and other clients' locks are untouched."""

import concurrent.futures
import contextlib
import re
import socket

import pytest

from integration.limits.floods import (
    FLOOD_PATIENCE,
    MIB,
    acquires,
    allow_many_descriptors,
    count_refused,
    finish_all,
    limit,
    releases,
)
from support.api import Code, pb
from support.client import refused
from support.transport import HEADER, RpcError, request_frame, unix_socket
from support.waiting import stays_true, wait_until

EXCESS = 500


def works_again_after(flooder, sidecar):
    flooder.close()
    wait_until(lambda: sidecar.status(page_size=1).sessions == 1, timeout=FLOOD_PATIENCE)
    status = sidecar.status()
    return (status.held, status.waiting) == (1, 0) and sidecar.session().acquire("after", wait=5)


def test_too_many_sessions(sidecar):
    flooder = sidecar.client()

    calls = flooder.transport.start_all(
        [("OpenSession", b"")] * (limit("CORE_SESSIONS_MAX") + EXCESS)
    )

    assert count_refused(calls) == EXCESS + 1
    with refused(Code.RESOURCE_EXHAUSTED):
        sidecar.client().hold("stock").result()
    assert works_again_after(flooder, sidecar)


def test_too_many_waiters(sidecar):
    flooder = sidecar.session()
    names = [["bystander"]] * (limit("CORE_WAITERS_MAX") + EXCESS)

    calls = flooder.transport.start_all(acquires(flooder, names))

    assert count_refused(calls) == EXCESS
    assert works_again_after(flooder, sidecar)


def test_too_many_names_in_leases(sidecar):
    flooder = sidecar.session()
    names = ["bystander", *(f"order:{at}" for at in range(63))]
    fitting = (limit("CORE_CLAIMS_MAX") - 1) // len(names)

    calls = flooder.transport.start_all(acquires(flooder, [names] * (fitting + EXCESS)))

    assert count_refused(calls) == EXCESS
    assert works_again_after(flooder, sidecar)


def test_too_many_connections(sidecar):
    allow_many_descriptors()
    with contextlib.ExitStack() as crowd:
        for _ in range(limit("RPC_CONNECTIONS_MAX")):
            crowd.enter_context(unix_socket(sidecar.socket))

        with refused(Code.RESOURCE_EXHAUSTED, "connections"):
            sidecar.client().inspect("stock")

    wait_until(lambda: sidecar.descriptors < 40)
    sidecar.session().acquire("after")


def test_releases_of_unknown_leases_are_not_remembered_without_end(sidecar):
    flooder = sidecar.session()
    full = limit("CORE_REFUSALS_MAX") + 10_000
    finish_all(flooder, releases(flooder, range(1, full)))
    memory = sidecar.memory

    finish_all(flooder, releases(flooder, range(full, full + 30_000)))

    assert sidecar.memory - memory < 2 * MIB
    with refused(Code.CANCELLED):
        flooder.acquire("stock", lease_id=full + 29_999)


def test_too_many_watches(sidecar):
    flooder = sidecar.session()
    watch = ("Watch", pb.WatchRequest(name="leader"))

    calls = flooder.transport.start_all([watch] * (limit("SERVICE_WATCHES_MAX") + EXCESS))

    assert count_refused(calls) == EXCESS
    assert works_again_after(flooder, sidecar)
    sidecar.client().watch("leader").event("lock")


def test_too_many_questions_for_a_silent_redis(proxy, start_capped):
    sidecar = start_capped(proxy)
    flooder = sidecar.client()
    proxy.black_hole()
    inspect = ("Inspect", pb.InspectRequest(name="stock"))

    calls = flooder.transport.start_all([inspect] * (limit("SERVICE_QUESTIONS_MAX") + EXCESS))

    for call in calls:
        call.wait(FLOOD_PATIENCE)
    assert {call.error.code for call in calls} <= {Code.UNAVAILABLE, Code.RESOURCE_EXHAUSTED}
    proxy.heal()
    wait_until(lambda: flooder.inspect("stock").name, ignoring=RpcError)


def test_tries_do_not_pile_up_while_redis_is_unreachable(proxy, start_capped):
    sidecar = start_capped(proxy)
    flooder = sidecar.session()
    proxy.refuse()
    sidecar.wait_for_state(pb.REDIS_STATE_UNAVAILABLE)

    def flood(rounds):
        for number in rounds:
            names = ([f"order:{number}:{at}"] for at in range(2000))
            for call in flooder.transport.start_all(acquires(flooder, names, wait=0)):
                call.wait()
                assert call.error.code == Code.UNAVAILABLE
        return sidecar.memory

    memory = flood(range(5))

    assert flood(range(5, 20)) - memory < 4 * MIB
    proxy.heal()
    flooder.acquire("stock")


def test_an_oversized_request_is_refused(sidecar):
    with refused(Code.RESOURCE_EXHAUSTED):
        sidecar.session().acquire("n" * 2 * MIB)


def churn(session):
    for lease_id in range(1, 15_000):
        lease = {"session_id": session.id, "lease_id": lease_id}
        yield "Acquire", pb.AcquireRequest(names=[f"order:{lease_id}"], **lease)
        if lease_id > 5000:
            yield "Release", pb.ReleaseRequest(session_id=session.id, lease_id=lease_id - 5000)


FLOODS = {
    "churn": churn,
    "status": lambda session: [("Status", b"")] * 30_000,
    "inspect": lambda session: [("Inspect", pb.InspectRequest(name="catalog"))] * 30_000,
    "list": lambda session: [("List", b"")] * 10_000,
}


@pytest.mark.parametrize("reads", [True, False], ids=["reading", "not-reading"])
@pytest.mark.parametrize("kind", FLOODS)
def test_a_flooding_client_delays_nobodys_renewals(redis, start_capped, kind, reads):
    sidecar = start_capped(ttl="3s")
    holder = sidecar.session()
    requests = FLOODS[kind](sidecar.session())
    frames = b"".join(request_frame(2 * at + 1, *call) for at, call in enumerate(requests))
    # These make each Status, Inspect and List costly.
    finish_all(holder, acquires(holder, [["catalog"]] * 100, mode=pb.MODE_SHARED))
    finish_all(holder, acquires(holder, ([f"stock:{at}"] for at in range(100))))
    lease = holder.acquire("stock")

    answered = []

    def read_all():
        while data := flooder.recv(MIB):
            answered.append(len(data))

    def is_flooded():
        if kind == "churn":
            return sidecar.status(page_size=1).held > 1000
        if reads:
            return sum(answered) > MIB
        # Past the limit on questions, the refusals come before the answers.
        return re.search(rb"catalog|its limit of", flooder.recv(MIB, socket.MSG_PEEK))

    with unix_socket(sidecar.socket) as flooder, concurrent.futures.ThreadPoolExecutor() as threads:
        flooder.settimeout(FLOOD_PATIENCE)
        threads.submit(flooder.sendall, frames)
        if reads:
            threads.submit(read_all)
        try:
            wait_until(is_flooded, "the flood to be served")
            stays_true(lambda: holder.holds(lease) and not holder.losses, 3.3)
        finally:
            flooder.shutdown(socket.SHUT_RDWR)


def test_a_broken_frame_ends_only_its_own_connection(sidecar):
    for garbage in (HEADER.pack(2**32 - 1, 1, 1, 0), b"GET / HTTP/1.1\r\n\r\n" * 4, b"\xff" * 64):
        with unix_socket(sidecar.socket) as connection, contextlib.suppress(ConnectionResetError):
            connection.settimeout(FLOOD_PATIENCE)
            connection.sendall(garbage)
            while connection.recv(MIB):
                pass

    assert sidecar.status().held == 1

"""What --metrics counts, and scrapers that behave badly."""

import re
import socket

import pytest

from integration.process.scraping import fetch, scrape
from support.api import pb
from support.paths import ROOT
from support.waiting import PATIENCE, wait_until

CONNECTIONS_MAX = 16
REQUEST_SIZE_MAX = 16 * 1024


@pytest.fixture
def port(world):
    return world.port()


@pytest.fixture
def sidecar(world, redis, port):
    return world.sidecar(redis, metrics=f"127.0.0.1:{port}", ttl="2s")


def connect(world, port, sent=b""):
    connection = world.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
    connection.sendall(sent)
    return connection


def test_waits_and_holds_count_once_for_their_longest_prefix(world, redis, port):
    groups = "order:, order:eu:* other,order:"
    session = world.sidecar(redis, metrics=f"127.0.0.1:{port}", metric_groups=groups).session()
    before = scrape(port)
    for names in (["order:1"], ["order:2"], ["a", "order:1", "order:eu:1"], ["order"]):
        session.unlock(session.acquire(*names))
    session.acquire("otherwise")

    after = scrape(port)
    assert after.keys() == before.keys()
    counts = {
        group: tuple(after[f'{kind}_seconds_count{{group="{group}"}}'] for kind in ("wait", "hold"))
        for group in ("order:*", "order:eu:*", "other*", "other")
    }
    assert counts == {"order:*": (2, 2), "order:eu:*": (1, 1), "other*": (1, 0), "other": (1, 1)}
    assert after['hold_seconds_bucket{group="order:*",le="+Inf"}'] == 2


def test_they_follow_the_locks_and_name_none(sidecar, port):
    before = scrape(port)
    holder, other = sidecar.session(), sidecar.session()
    lease = holder.acquire("stock")
    other.busy("stock")
    waiting = other.start_acquire("stock")
    sidecar.wait_for_waiters(1)
    expected = {
        "sessions": 2,
        "leases_held": 1,
        "waiters": 1,
        'acquires_total{result="ok"}': 1,
        'acquires_total{result="busy"}': 1,
        'redis_state{state="ready"}': 1,
        "hold_seconds_count": 0,
    }
    assert scrape(port).items() >= expected.items()

    holder.unlock(lease)
    other.unlock(waiting.result())
    after = scrape(port)
    assert after["leases_held"] == after["waiters"] == 0
    assert after["wait_seconds_count"] == 3
    assert after['hold_seconds_bucket{le="300"}'] == 2
    assert after["hold_seconds_sum"] > 0
    assert after["redis_latency_seconds_count"] > before["redis_latency_seconds_count"]
    assert after.keys() == before.keys()


def test_an_outage_shows_in_failures_losses_and_reconnects(sidecar, redis, port):
    session = sidecar.session()
    lease = session.acquire("stock")
    redis.kill()
    session.wait_for_loss(lease)
    down = scrape(port)
    assert down['redis_state{state="unavailable"}'] == 1
    assert down['losses_total{reason="unconfirmed"}'] == 1
    assert down["renewal_failures_total"] > 0

    redis.start()
    sidecar.wait_for_state(pb.REDIS_STATE_READY)
    assert scrape(port)["redis_reconnects_total"] == down["redis_reconnects_total"] + 1


def test_settling_shows_with_the_time_left(world, redis, port):
    sidecar = world.sidecar(redis, metrics=f"localhost:{port}", settle="10m", wait="socket")
    sidecar.wait_for_state(pb.REDIS_STATE_SETTLING)
    series = scrape(port)
    assert series['redis_state{state="settling"}'] == 1
    assert 500 < series["redis_settling_seconds"] < 610


def test_the_manual_lists_exactly_those_served(sidecar, port):
    served = re.findall(r"# TYPE sidelock_(\w+)", fetch(port)[1])
    manual = (ROOT / "docs/operating.md").read_text()
    assert re.findall(r"(?m)^\| `(\w+)[^|]*\| (?:gauge|counter|histogram) ", manual) == served


def test_other_requests_get_a_reason(world, sidecar, port):
    assert fetch(port, path="/") == (404, "Not Found; ask for GET /metrics\n")
    assert fetch(port, "POST")[0] == 405
    assert fetch(port, path="/metrics?" + "q" * 1000)[0] == 200
    assert connect(world, port, b"HEAD /metrics HTTP/1.0\r\n\r\n").recv(9999).endswith(b"\r\n\r\n")
    assert b" 400 " in connect(world, port, b"\x16\x03\x01 this is TLS").recv(100)
    endless = b"GET /metrics HTTP/1.1\r\nCookie: ".ljust(REQUEST_SIZE_MAX, b"x")
    assert b" 431 " in connect(world, port, endless).recv(100)


def test_requests_are_read_as_proxies_and_people_write_them(world, sidecar, port):
    for request, status in [
        (b"GET http://pod:9479/metrics?a=/b HTTP/1.1\r\nHost: pod\r\n\r\n", b"200"),
        (b"GET http://pod?/metrics HTTP/1.1\r\n\r\n", b"404"),
        (b"\r\nGET  /metrics HTTP/1.0\n\n", b"200"),
        (b"GET /metrics\n\n", b"200"),
        (b"GET /metrics\0 HTTP/1.1\r\n\r\n", b"400"),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"400"),
    ]:
        assert connect(world, port, request).recv(100).split()[1] == status, request


def test_a_body_that_comes_late_does_not_reset_the_connection(world, sidecar, port):
    poster = connect(world, port, b"POST /metrics HTTP/1.1\r\nContent-Length: 3\r\n\r\n")
    assert b" 405 " in poster.makefile("rb").read()
    for byte in (b"a", b"b", b"c"):
        poster.sendall(byte)
        assert fetch(port)[0] == 200


def test_slow_scrapers_hold_up_neither_renewals_nor_scrapes(world, sidecar, port):
    session = sidecar.session()
    lease = session.acquire("stock")
    descriptors = sidecar.descriptors
    for _ in range(4 * CONNECTIONS_MAX):
        connect(world, port, b"GET /metrics HTTP/1.1\r\n\r\n")
        connect(world, port)
    halfway = connect(world, port, b"GET /met")
    renewals = scrape(port)["renewals_total"]
    assert sidecar.descriptors <= descriptors + CONNECTIONS_MAX + 1

    halfway.sendall(b"rics HTTP/1.1\r\n\r\n")
    assert b" 200 " in halfway.recv(100)
    wait_until(lambda: scrape(port)["renewals_total"] >= renewals + 2)
    session.unlock(lease)


def test_a_port_in_use_is_named(world, redis):
    sidecar = world.sidecar(redis, metrics=redis.address, wait=None)
    assert sidecar.wait() > 0
    assert f"cannot listen on port {redis.port} of 127.0.0.1: Address already in use" in sidecar.log
    assert not sidecar.socket.exists()

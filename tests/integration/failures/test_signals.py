"""Sidecars and applications are stopped, paused and killed."""

import signal
import sys

import pytest

from support.paths import ROOT
from support.waiting import now, stays_true, wait_until

APPLICATION = """
import json, signal, sys
from support.client import Session
session = Session(sys.argv[1])
session.acquire("stock", **json.loads(sys.argv[2]))
print("holding", flush=True)
signal.pause()
"""


def start_application(world, sidecar, fields="{}"):
    env = {"PYTHONPATH": ROOT / "tests"}
    application = world.spawn(sys.executable, "-c", APPLICATION, sidecar.socket, fields, env=env)
    application.wait_for_log("holding")
    return application


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
def test_a_sidecar_without_sessions_ends_at_the_first_signal(sidecar, number):
    sidecar.signal(number)

    assert sidecar.wait() == 0
    assert not sidecar.socket.exists()


def test_after_term_a_holder_stays_renewed_and_releases_cleanly(world, redis):
    session = world.sidecar(redis, ttl="2s").session()
    lease = session.acquire("stock")

    session.pod.signal(signal.SIGTERM)

    stays_true(lambda: session.holds(lease), 2.3)
    session.unlock(session.acquire("cleanup"))
    session.unlock(lease)
    session.close()
    assert session.pod.wait() == 0
    assert redis.lock_keys() == []


def test_after_term_the_last_hang_up_still_frees_its_locks(world, redis, proxy):
    session = world.sidecar(proxy).session()
    session.acquire("stock")
    session.pod.signal(signal.SIGTERM)
    proxy.delay(0.1)
    session.status()

    session.close()

    assert session.pod.wait() == 0
    assert redis.lock_keys() == []


def test_after_term_an_outage_does_not_keep_the_sidecar(world, proxy):
    session = world.sidecar(proxy).session()
    session.acquire("stock")
    proxy.black_hole()
    session.pod.signal(signal.SIGTERM)

    session.close()

    assert session.pod.wait() == 0


def test_a_second_signal_ends_the_sidecar_and_leaves_the_lock_to_its_holder(redis, sidecar):
    session = sidecar.session()
    lease = session.acquire("stock")
    sidecar.signal(signal.SIGTERM)
    stays_true(lambda: session.status().held == 1, 0.1)

    sidecar.signal(signal.SIGTERM)

    assert sidecar.wait() == 0
    assert redis.client.ttl("sidelock:stock") > 15
    resumed = sidecar.start().session().start_resume(session, lease, "stock").result()
    assert resumed.token == lease.token


def test_a_killed_application_frees_its_lock_at_once(world, redis, sidecar):
    application = start_application(world, sidecar)
    waiter = world.sidecar(redis).session().start_acquire("stock")
    wait_until(lambda: sidecar.inspect("stock").waiting)

    application.kill()

    waiter.result(timeout=5)


def test_a_paused_application_keeps_its_lock(world, redis):
    sidecar = world.sidecar(redis, ttl="2s")

    start_application(world, sidecar).pause()

    assert world.sidecar(redis).session().busy("stock", wait=2.5).holder == "pod-1"


def test_a_paused_application_loses_its_lock_at_max_hold(world, redis, sidecar):
    rival = world.sidecar(redis).session()
    start = now()

    start_application(world, sidecar, '{"max_hold": 1.5}').pause()

    rival.acquire("stock", wait=1.5 + 3)
    assert now() > start + 1.5

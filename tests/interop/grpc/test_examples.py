"""The examples in client/examples, unchanged, with each language's stock gRPC library."""

import json

import pytest

from interop.grpc import builds
from support.waiting import wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(400)]

BUSY, LOST, FAILED = 75, 74, 69
START_SECONDS = 60  # for a JVM on a loaded machine


# One worker for each language, so that no others stand waiting for its build.
LANGUAGES = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("go",)]


@pytest.fixture(params=LANGUAGES)
def command(request):
    return getattr(builds, f"{request.param}_example")()


@pytest.fixture
def example(world, command):
    def start(sidecar, seconds, **request):
        request = json.dumps({"names": ["x"]} | request)
        return world.spawn(*command, request, seconds, env=sidecar.client_env)

    return start


def token_of(process):
    return int(process.wait_for_log(r"holding, with token (\d+)\n", START_SECONDS)[1])


def test_it_waits_then_holds_past_the_ttl_and_releases(world, redis, example):
    sidecar = world.sidecar(redis, ttl="3s")
    session = sidecar.session()
    earlier = session.acquire("x")
    holder = example(sidecar, 3.5, crashDelay="600s")
    wait_until(lambda: sidecar.status().waiting, timeout=START_SECONDS)
    session.unlock(earlier)

    assert token_of(holder) > earlier.token
    assert holder.wait() == 0, holder.log
    assert "released" in holder.log
    session.acquire("x", wait=5)  # Without an explicit release, the crash delay would apply.


def test_a_busy_lock_is_reported_with_its_holder(sidecar, example):
    sidecar.session().acquire("x")
    refused = example(sidecar, 0, wait="0s")
    assert refused.wait(START_SECONDS) == BUSY, refused.log
    assert "busy: x is held by pod-1" in refused.log


def test_it_stops_when_the_lock_is_revoked_and_then_frees_it(sidecar, example):
    holder = example(sidecar, 600)
    token_of(holder)
    sidecar.control.revoke("x")
    assert holder.wait() == LOST, holder.log
    sidecar.session().acquire("x", wait=5)


def test_it_stops_by_itself_when_the_sidecar_is_silent(world, redis, example):
    sidecar = world.sidecar(redis, ttl="3s")
    holder = example(sidecar, 600)
    token_of(holder)
    sidecar.pause()
    assert holder.wait() == LOST, holder.log
    assert "silent" in holder.log


def test_it_stops_by_itself_at_max_hold(sidecar, example):
    holder = example(sidecar, 600, maxHold="3s")
    token_of(holder)
    sidecar.pause()  # No Loss comes and the TTL is 30s, so only the limit can stop it in time.
    assert holder.wait() == LOST, holder.log


def test_it_does_not_start_on_a_grant_that_ran_out_while_it_was_paused(sidecar, example):
    session = sidecar.session()
    earlier = session.acquire("x")
    waiter = example(sidecar, 600, maxHold="0.2s")
    wait_until(lambda: sidecar.status().waiting, timeout=START_SECONDS)
    waiter.pause()
    session.unlock(earlier)
    session.acquire("x")
    waiter.resume()
    assert waiter.wait() == LOST, waiter.log
    assert "holding" not in waiter.log


def test_it_stops_when_the_sidecar_dies(sidecar, example):
    holder = example(sidecar, 600)
    token_of(holder)
    sidecar.kill()
    assert holder.wait() == LOST, holder.log


def test_its_wait_ends_when_the_sidecar_is_silent(sidecar, example):
    sidecar.pause()
    waiter = example(sidecar, 0, wait="0s")
    assert waiter.wait(START_SECONDS) == FAILED, waiter.log
    assert "silent" in waiter.log

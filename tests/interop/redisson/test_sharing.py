"""Redisson and Sidelock see and exclude each other on one name."""

import json
import re

import pytest

from support.api import pb
from support.paths import program
from support.waiting import stays_true

KINDS = ["plain", "fair", "fenced", "read", "write"]
MODES = [{}, {"mode": pb.MODE_SHARED}, {"permits": 2}]


def test_no_kind_of_its_lock_overlaps_with_any_mode_of_ours(sidecar, redisson):
    session = sidecar.session()
    for kind in KINDS:
        for number, mode in enumerate(MODES):
            name = f"{kind}-{number}"
            lease = session.acquire(name, **mode)
            assert not redisson.call("tryLock", name, kind), (kind, mode)
            session.unlock(lease)

            assert redisson.call("tryLock", name, kind), (kind, mode)
            session.busy(name, **mode)
            redisson.call("unlock", name, kind)
            session.unlock(session.acquire(name, wait=0, **mode))


def test_each_sides_renewals_keep_the_other_out(world, redis, connect):
    session = world.sidecar(redis, redisson=True, ttl="3s").session()
    redisson = connect(redis, watchdog=3)
    lease = session.acquire("ours")
    redisson.call("lock", "theirs")

    stays_true(lambda: session.busy("theirs") and not redisson.call("tryLock", "ours"), 3.5)

    session.unlock(lease)
    redisson.call("unlock", "theirs")


def test_is_locked_sees_our_lock(sidecar, redisson):
    session = sidecar.session()
    lease = session.acquire("x")
    assert redisson.call("isLocked", "x")
    assert 0 < redisson.call("remainTimeToLive", "x") <= 30_000
    assert not redisson.call("isHeldByCurrentThread", "x")

    session.unlock(lease)
    assert not redisson.call("isLocked", "x")


def test_its_unlock_does_not_release_our_lock(sidecar, redisson):
    session = sidecar.session()
    lease = session.acquire("x")
    for kind in KINDS:
        with pytest.raises(AssertionError, match="IllegalMonitorStateException"):
            redisson.call("unlock", "x", kind)
    assert sidecar.inspect("x").holders[0].token == lease.token


def test_force_unlock_makes_our_holder_lose(world, redis, redisson):
    session = world.sidecar(redis, redisson=True, ttl="3s").session()
    lease = session.acquire("x")

    assert redisson.call("forceUnlock", "x")
    assert redisson.call("tryLock", "x")

    loss, _ = session.wait_for_loss(lease)
    assert loss.reason == pb.LOSS_REASON_GONE
    assert session.release(lease).result == pb.RELEASE_RESULT_LOST
    assert redisson.call("isHeldByCurrentThread", "x")


def test_inspect_shows_its_holder(world, redis, sidecar, redisson):
    redisson.call("lock", "x")
    redisson.call("lock", "x")
    [owner] = redis.client.hkeys("x")
    assert re.fullmatch(r"[0-9a-f-]{36}:\d+", owner)

    lock = sidecar.inspect("x")
    assert lock.foreign
    assert [(each.identity, each.hold_count, each.token) for each in lock.holders] == [
        (owner, 2, 0)
    ]
    assert sidecar.session().busy("x").holder == owner
    command = [program("sidelock"), "inspect", "x"]
    assert owner in world.run(*command, env=sidecar.client_env).stdout
    assert json.loads(world.run(*command, "--json", env=sidecar.client_env).stdout)["foreign"]


def test_inspect_shows_its_readers_and_its_writer(sidecar, redis, connect):
    first, second = connect(redis), connect(redis)
    first.call("lock", "read", "read")
    second.call("lock", "read", "read")
    first.call("lock", "written", "write")

    for name, holders in (("read", 2), ("written", 1)):
        lock = sidecar.inspect(name)
        assert lock.foreign
        assert lock.holder_count == holders
        assert {each.identity for each in lock.holders} == set(redis.client.hkeys(name)) - {"mode"}


def test_our_grants_leave_its_fencing_counter_alone(sidecar, redis, redisson):
    redisson.call("lock", "x", "fenced")
    redisson.call("unlock", "x", "fenced")
    session = sidecar.session()
    session.unlock(session.acquire("x"))
    assert redis.client.get("redisson_lock_token:{x}") == "1"

"""Near --max-memory new calls are refused, and all that holders need goes on."""

import pytest

from integration.limits.floods import (
    FLOOD_PATIENCE,
    IS_SANITIZED,
    acquires,
    fill,
    hold_all,
    is_exhausted,
    padded,
    releases,
    resumes,
)
from integration.process.scraping import fetch
from support.api import Code, pb
from support.client import refused
from support.paths import program
from support.transport import DisconnectedError, RpcError
from support.waiting import wait_until

# A sanitizer takes tens of megabytes for itself.
MAX_MEMORY = "96Mi" if IS_SANITIZED else "32Mi"
MORE_THAN_FIT = 60_000


@pytest.fixture
def small(world, redis):
    env = {"SIDELOCK_MAX_MEMORY": MAX_MEMORY, "ASAN_OPTIONS": "quarantine_size_mb=1"}
    return lambda **flags: world.sidecar(redis, env=env, **flags)


def fill_with_waiters(session, name):
    """Each has long names besides, so that a few thousand are enough."""

    def request_at(at):
        return acquires(session, [[name, "~" + padded(at, 1000)]])[0]

    waiters = fill(session, request_at, MORE_THAN_FIT)
    assert len(waiters) < MORE_THAN_FIT, "no call was refused"
    return waiters


def test_holders_and_probes_are_served_while_new_calls_are_refused(world, small):
    port = world.port()
    sidecar = small(ttl="6s", metrics=f"127.0.0.1:{port}")
    holder, flooder = sidecar.session(), sidecar.session()
    blocking, other, writer = (holder.acquire(name) for name in ("stock", "other", "book"))
    fill_with_waiters(flooder, "stock")

    with refused(Code.RESOURCE_EXHAUSTED, "--max-memory"):
        for lease in range(200):  # The flood's own requests have left a little room behind.
            holder.acquire(*(padded(64 * lease + at, 1000) for at in range(64)))
    sidecar.wait_for_log("refused a call.*--max-memory")
    assert "sidelock_calls_refused_total 0\n" not in (page := fetch(port)[1])
    assert "sidelock_calls_refused_total " in page
    for command in ("health", "status"):
        assert world.run(program("sidelock"), command, env=sidecar.client_env).returncode == 0
    heard = len(holder.events.messages)
    wait_until(lambda: len(holder.events.messages) > heard, "a heartbeat")
    holder.downgrade(writer)
    holder.unlock(other)
    assert holder.holds(blocking)

    flooder.close()
    wait_until(lambda: sidecar.status(page_size=1).waiting == 0)
    wait_until(lambda: holder.acquire("after"), ignoring=RpcError)


def test_waiters_make_way_for_holders_that_resume(world, redis, small):
    world.sidecar(redis).session().acquire("stock")
    sidecar = small(ttl="5m")
    holder = sidecar.session()
    held = [([name], holder.acquire(name)) for name in (padded(at, 1000) for at in range(4000))]
    sidecar.restart()
    waiters = fill_with_waiters(sidecar.session(), "stock")

    again = sidecar.session()
    calls = again.transport.start_all(resumes(again, holder, held))

    assert [call.result().lease.token for call in calls] == [lease.token for _, lease in held]
    wait_until(lambda: is_exhausted(waiters[-1]), "the newest waiter to be refused")
    assert not waiters[0].done


def test_a_lock_is_not_freed_under_a_re_entry_that_could_not_be_resumed(world, redis, small):
    large = world.sidecar(redis, ttl="5m")
    holder = large.session()
    outer, inner = ([(["stock"], holder.acquire("stock", owner="me"))] for _ in range(2))
    others = hold_all(holder, lambda at: [padded(64 * at + part, 1000) for part in range(64)], 600)
    large.kill()

    again = small(ttl="5m").session()
    (first,) = again.transport.start_all(resumes(again, holder, outer, owner="me"))
    resumed = first.result().lease
    assert is_refused(again.transport.start_all(resumes(again, holder, others))[-1])
    last = resumes(again, holder, inner, owner="me") + releases(again, [resumed.lease_id])
    assert is_refused(again.transport.start_all(last)[-1])

    assert world.sidecar(redis).session().busy("stock").holder == "pod-1"


def is_refused(call):
    try:
        call.result(FLOOD_PATIENCE)
    except (RpcError, DisconnectedError):
        return True
    return False


@pytest.mark.parametrize(
    "size", ["64Mi", "64MiB", "64mi", "64M", "64MB", "64 MB", "64m", "67108864", "0.5Gi", "64e6"]
)
def test_sizes_are_read_as_people_and_kubernetes_write_them(world, redis, size):
    assert world.sidecar(redis, max_memory=size).status().redis.state == pb.REDIS_STATE_READY


@pytest.mark.parametrize(
    ("size", "cause"),
    [
        *((size, "not a size") for size in ("lots", "-64Mi", "64Mx", "Mi", "0x4000000", "inf")),
        *((size, "at least 16Mi") for size in ("0", "64", "16MB", "16383Ki")),
        ("1e30", "no machine"),
    ],
)
def test_a_size_that_cannot_be_meant_is_refused(world, size, cause):
    result = world.run(program("sidelockd"), "--dev", f"--max-memory={size}")
    assert result.returncode == 64 and cause in result.stderr, result.stderr


def test_a_size_beyond_the_machine_is_lowered(world, redis):
    world.sidecar(redis, max_memory="1000Ti").wait_for_log("more than the .* MiB")

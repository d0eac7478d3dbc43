"""Redis answers with errors, or is unfit for locks: callers get the cause, never a wrong answer."""

import re

import pytest

from integration.failures.faults import WRITE_FAULTS, running_a_long_script, setting, user_url
from support.api import Code, pb
from support.client import refused
from support.waiting import stays_true, still_waiting, wait_until


@pytest.mark.parametrize(("fault", "cause"), [*WRITE_FAULTS, (running_a_long_script, "BUSY")])
def test_an_error_is_unavailable_with_its_cause_and_waits_go_on(world, redis, fault, cause):
    session = world.sidecar(user_url(redis)).session()
    kept, released = session.acquire("kept"), session.acquire("released")
    # A full Redis also lets a script go on after a renewal, and the first one comes soon.
    wait_until(lambda: "1" in redis.client.hvals("sidelock:kept"))

    with fault(world, redis):
        release = session.start_release(released)
        # A full Redis lets a script go on once it has deleted, so the release travels alone.
        release.wait()
        waiter = session.start_acquire("awaited")
        with refused(Code.UNAVAILABLE, cause):
            session.acquire("tried", wait=0.5)
        assert not waiter.done

    session.unlock(waiter.result())
    session.unlock(kept)
    assert release.error or release.result().result == pb.RELEASE_RESULT_RELEASED
    wait_until(lambda: redis.lock_keys() == [])


@pytest.mark.parametrize("fault", [fault for fault, _ in WRITE_FAULTS])
def test_a_lease_never_outlasts_its_key_whatever_renewals_get(world, redis, fault):
    session = world.sidecar(user_url(redis), ttl="2s").session()
    lease = session.acquire("stock")

    with fault(world, redis):
        cpu = session.pod.cpu_seconds
        stays_true(lambda: redis.client.exists("sidelock:stock") or not session.holds(lease), 2.3)

    assert session.pod.cpu_seconds - cpu < 0.4


def test_a_loading_server_is_unavailable_and_then_shows_its_locks(world):
    slow = ["--key-load-delay", 5000, "--loading-process-events-interval-bytes", 1024]
    redis = world.redis(*slow, "--rdbcompression", "no")
    holder, rival = (world.sidecar(redis).session() for _ in range(2))
    lease = holder.acquire("stock")
    redis.client.mset({f"data:{number}": "x" * 1100 for number in range(600)})
    redis.restart(redis.snapshot(), wait=False)
    waiter = rival.start_acquire("stock")

    wait_until(lambda: re.search("(?i)loading", rival.status().redis.message))
    with refused(Code.UNAVAILABLE, "loading"):
        rival.acquire("other", wait=0, deadline=0.5)

    rival.unlock(rival.acquire("other"))
    still_waiting(waiter)
    holder.unlock(lease)
    waiter.result()


def without(world, command, how):
    """Where to find a server that lacks a command."""
    if how == "renamed":
        return world.redis(config=f'rename-command {command} ""')
    return user_url(world.redis(), f"-{command}")


each_way = pytest.mark.parametrize("how", ["denied", "renamed"])


def hand_over(world, where, **flags):
    """Passes a lock from one pod to a waiter in another, and returns that pod."""
    holder, rival = (world.sidecar(where, **flags).session() for _ in range(2))
    lease = holder.acquire("stock")
    waiter = rival.start_acquire("stock")
    wait_until(lambda: holder.inspect("stock").waiting)
    still_waiting(waiter)
    holder.unlock(lease)
    assert waiter.result(timeout=8).token > lease.token
    return rival.pod


@each_way
@pytest.mark.parametrize("command", ["WAIT", "CONFIG", "CLIENT", "SCRIPT", "KEYS"])
def test_locks_do_without_a_command_that_services_withhold(world, command, how):
    hand_over(world, without(world, command, how))


@each_way
@pytest.mark.parametrize("settle", ["0", "2s"])
def test_without_info_the_remedy_is_named_and_works(world, how, settle):
    where = without(world, "INFO", how)
    doubter = world.sidecar(where, wait="socket", ttl="2s", settle=settle)
    doubter.wait_for_state(pb.REDIS_STATE_UNAVAILABLE)

    with refused(Code.UNAVAILABLE, "INFO.*cannot be seen.*--trust-provider"):
        doubter.session().acquire("stock", wait=0)

    doubter.stop()
    hand_over(world, where, ttl="2s", settle=settle, trust_provider=True)


@each_way
def test_without_info_the_remedy_of_version_0_1_still_works(world, how):
    hand_over(world, without(world, "INFO", how), settle="0", allow_eviction=True)


@each_way
@pytest.mark.parametrize("command", ["EVAL", "TIME", "HSET", "PEXPIRE"])
def test_without_a_command_that_locks_need_the_remedy_is_named(world, command, how):
    session = world.sidecar(without(world, command, how), wait="socket").session()

    with refused(Code.UNAVAILABLE, "does not permit.*sidelock doctor"):
        session.acquire("stock", wait=0)


def test_a_lock_that_cannot_get_its_expiry_is_taken_back(world, redis):
    session = world.sidecar(user_url(redis)).session()
    redis.client.execute_command("ACL SETUSER app -pexpire")

    for fields in ({}, {"mode": pb.MODE_SHARED}, {"permits": 2}):
        with refused(Code.UNAVAILABLE):
            session.acquire("stock", wait=0, **fields)
        assert redis.lock_keys() == []


@pytest.mark.parametrize("rule", ["-publish", "-subscribe", "resetchannels"])
def test_without_messages_a_waiter_enters_within_a_ttl(world, redis, rule):
    pod = hand_over(world, user_url(redis, rule), ttl="2s")

    if rule != "-publish":
        pod.wait_for_log("refused a subscription.*sidelock doctor")


def evict_a_key(redis):
    """Fills the server with one key that any policy may evict, and no lock while there is none."""
    before = redis.client.info("stats")["evicted_keys"]
    redis.client.set("cached", "x" * 8_000_000, ex=1000)
    with setting(redis, "maxmemory", "6mb"):
        wait_until(lambda: redis.client.info("stats")["evicted_keys"] > before, "an eviction")


@pytest.mark.parametrize(
    "options",
    [
        ("--maxmemory", "100mb"),
        ("--maxmemory-policy", "allkeys-lru"),
        *(
            ("--maxmemory", "100mb", "--maxmemory-policy", policy)
            for policy in ("volatile-lru", "allkeys-random", "volatile-ttl")
        ),
    ],
    ids=" ".join,
)
def test_a_server_that_does_not_evict_grants_whatever_its_settings(world, options):
    session = world.sidecar(world.redis(*options)).session()

    session.unlock(session.acquire("stock", wait=0))


@pytest.mark.parametrize("policy", ["volatile-lru", "volatile-random", "volatile-ttl"])
def test_a_server_that_keeps_evicting_grants_nothing_and_both_remedies_are_named(
    world, redis, policy
):
    times = {"ttl": "4s", "settle": "4s"}
    session = world.sidecar(redis, **times).session()
    redis.client.config_set("maxmemory-policy", policy)

    def evicts_and_is_refused():
        evict_a_key(redis)
        return session.status().redis.state == pb.REDIS_STATE_UNAVAILABLE

    wait_until(evicts_and_is_refused)
    waiter = session.start_acquire("stock")
    evict_a_key(redis)
    with refused(Code.UNAVAILABLE, "keeps evicting.*noeviction.*--allow-eviction"):
        session.acquire("other", wait=0.3)
    assert redis.lock_keys() == [] and not waiter.done

    daring = world.sidecar(redis, prefix="daring:", allow_eviction=True, wait="socket", **times)
    allowed = daring.session().start_acquire("allowed")
    wait_until(lambda: evict_a_key(redis) or allowed.done)
    allowed.result()
    assert not waiter.done
    redis.client.config_set("maxmemory-policy", "noeviction")
    waiter.result()

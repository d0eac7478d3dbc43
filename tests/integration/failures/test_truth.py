"""Whenever Redis refuses locks, every report says so and why, and only for as long as it does."""

import contextlib
import json
import re

import pytest

from integration.failures import faults
from integration.process.scraping import scrape
from support.api import Code, pb
from support.client import refused
from support.paths import program
from support.providers import PROVIDERS
from support.topologies import Cluster, Redlock, ask
from support.waiting import stays_true, wait_until

READY, SETTLING = pb.REDIS_STATE_READY, pb.REDIS_STATE_SETTLING
UNAVAILABLE = pb.REDIS_STATE_UNAVAILABLE


class Watched:
    """A sidecar, and all the ways in which an operator sees it."""

    def __init__(self, world, where, **flags):
        self.world, self.port = world, world.port()
        self.pod = world.sidecar(where, metrics=f"127.0.0.1:{self.port}", **flags)

    def command(self, *words):
        return self.world.run(program("sidelock"), *words, env=self.pod.client_env)

    def says_that_it_refuses(self, cause):
        def names_the_cause():
            status = self.pod.status().redis
            return status.state == UNAVAILABLE and re.search(cause, status.message)

        wait_until(names_the_cause, "status to name the cause")
        health = self.command("health", "--redis")
        assert health.returncode == 69 and re.search(cause, health.stderr)
        assert re.search(f"Redis +unavailable.*({cause})", self.command("status").stdout)
        metrics = scrape(self.port)
        assert metrics['redis_state{state="unavailable"}'] == metrics["redis_refusing"] == 1
        self.pod.wait_for_log(f"warning: Redis at .* refuses locks: .*({cause})")
        assert self.command("doctor").stdout.endswith("Locks do not work on this set-up.\n")
        assert self.command("health").returncode == 0

    def says_that_it_is_over(self):
        self.pod.wait_for_state(READY)
        assert self.command("health", "--redis").returncode == 0
        assert scrape(self.port)["redis_refusing"] == 0
        self.pod.wait_for_log("grants locks again")


def denying(taken, restored):
    @contextlib.contextmanager
    def fault(world, redis):
        redis.client.execute_command(f"ACL SETUSER app {taken}")
        yield
        redis.client.execute_command(f"ACL SETUSER app {restored}")

    fault.__name__ = taken
    return fault


lock_keys_denied = denying("resetkeys ~sidelock:__sidelock__*", "allkeys")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (faults.out_of_memory, "out of memory"),
        (faults.too_few_replicas, "NOREPLICAS"),
        (faults.failing_to_save, "MISCONF"),
        (faults.running_a_long_script, "SCRIPT KILL"),
        (lock_keys_denied, "does not permit"),
        (denying("-exists", "+exists"), "does not permit"),
        (denying("-evalsha", "+evalsha"), "does not permit"),
    ],
)
def test_a_refusal_is_reported_though_nobody_asks_for_a_lock(world, redis, fault, cause):
    watched = Watched(world, faults.user_url(redis))
    session = watched.pod.session()
    session.unlock(session.acquire("stock"))

    with fault(world, redis):
        watched.says_that_it_refuses(cause)

    watched.says_that_it_is_over()
    assert watched.pod.log.count("refuses locks") <= 3
    assert redis.client.keys("*trial*") == []


def test_a_loading_server_is_reported(world):
    slow = ["--key-load-delay", 100_000, "--loading-process-events-interval-bytes", 1024]
    redis = world.redis(*slow, "--rdbcompression", "no")
    watched = Watched(world, redis)
    redis.client.mset({f"data:{number}": "x" * 1100 for number in range(1000)})

    redis.restart(redis.snapshot(), wait=False)
    watched.says_that_it_refuses("loading")

    redis.restart()
    watched.says_that_it_is_over()


def test_a_server_that_is_full_from_the_start_is_never_called_ready(world, redis):
    with faults.out_of_memory(world, redis):
        pod = world.sidecar(redis, wait="socket")
        states = set()
        wait_until(lambda: states.add(pod.status().redis.state) or UNAVAILABLE in states)

    assert READY not in states


def test_a_cluster_that_is_down_is_reported(world):
    cluster = Cluster(world, shards=1)
    (node,) = cluster.primaries
    watched = Watched(world, cluster)

    node.client.config_set("cluster-require-full-coverage", "yes")
    ask(node, "CLUSTER", "DELSLOTS", 9999)
    watched.says_that_it_refuses("CLUSTERDOWN")

    ask(node, "CLUSTER", "ADDSLOTS", 9999)
    watched.says_that_it_is_over()


def test_slots_without_a_primary_are_reported(world):
    cluster = Cluster(world, shards=1)
    (node,) = cluster.primaries
    node.client.config_set("cluster-require-full-coverage", "no")
    ask(node, "CLUSTER", "DELSLOTS", 9999)

    pod = world.sidecar(cluster, wait="socket")
    assert "have no primary" in pod.wait_for_state(UNAVAILABLE).message

    ask(node, "CLUSTER", "ADDSLOTS", 9999)
    pod.wait_for_state(READY)


@pytest.mark.parametrize("provider", [name for name in PROVIDERS if PROVIDERS[name].sharded])
def test_a_proxy_that_refuses_keys_of_two_slots_is_reported(world, redis, provider):
    mimic = world.mimic(redis, PROVIDERS[provider])
    flags = {"allow_eviction": True}

    Watched(world, mimic, wait="socket", **flags).says_that_it_refuses("--prefix '{sidelock}:'")

    session = world.sidecar(mimic, prefix="{sidelock}:", **flags).session()
    session.unlock(session.acquire("stock"))


def test_denied_lock_keys_are_reported_from_the_first_call_on(world, redis):
    watched = Watched(world, faults.user_url(redis))

    with lock_keys_denied(world, redis):
        with refused(Code.UNAVAILABLE):
            watched.pod.session().acquire("stock", wait=0)
        watched.says_that_it_refuses("does not permit")

    watched.says_that_it_is_over()


def test_one_denied_name_does_not_make_redis_unavailable(world, redis):
    rules = ("resetkeys", "~sidelock:__sidelock__*", "~sidelock:ours:*")
    session = world.sidecar(faults.user_url(redis, *rules)).session()
    session.acquire("ours:stock")

    with refused(Code.UNAVAILABLE, "does not permit"):
        session.acquire("theirs:stock", wait=0)

    stays_true(lambda: session.status().redis.state == READY, 2)


@pytest.mark.parametrize("terms", [{}, {"mode": pb.MODE_SHARED}, {"permits": 2}, {"min_hold": 1}])
def test_a_full_redis_goes_on_renewing(world, redis, terms):
    session = world.sidecar(redis, ttl="3s").session()
    lease = session.acquire("stock", **terms)

    with faults.out_of_memory(world, redis):
        stays_true(lambda: session.holds(lease), 4)
        session.pod.wait_for_state(UNAVAILABLE)


def test_each_server_of_redlock_shows_its_state(world):
    redlock = Redlock(world, count=3)
    watched = Watched(world, redlock, ttl="6s", settle="6s")
    absent = world.sidecar(redlock, ttl="6s", settle="6s")
    first, second, third = redlock.primaries
    wait_until(lambda: "settling" not in watched.command("status").stdout)

    absent.pause()
    first.restart()

    shown = f"Server +{first.address} is settling"
    status = wait_until(lambda: re.search(f"(?s).*{shown}.*", watched.command("status").stdout))[0]
    doctor = watched.command("doctor").stdout
    assert re.search(f"warning +server state +Redis at {first.address} is settling", doctor)
    assert "restart no other server" in doctor and re.search("Redis +ready", status)
    for server in (second, third):
        assert f"{server.address} is ready" in status
        assert re.search(f"ok +server state +{server.address}: ready", doctor)


def test_each_primary_of_a_cluster_shows_its_state(world):
    cluster = Cluster(world)
    watched = Watched(world, cluster)
    full = cluster.primaries[1]

    with faults.out_of_memory(world, full):
        watched.says_that_it_refuses("out of memory")
        servers = json.loads(watched.command("status", "--json").stdout)["redis"]["servers"]
        metrics = scrape(watched.port)
        doctor = watched.command("doctor").stdout

    assert {server["address"]: server["state"] for server in servers} == {
        server.address: "unavailable" if server is full else "ready" for server in cluster.primaries
    }
    assert metrics['redis_servers{state="ready"}'] == 2
    assert re.search(f"server state +{full.address}: Redis is out of memory", doctor)


def test_doctor_blames_a_busy_script_and_not_the_set_up(world, redis):
    watched = Watched(world, redis, ttl="2s", settle="2s")

    with faults.running_a_long_script(world, redis):
        doctor = watched.command("doctor").stdout

    assert not re.search(r"\+wait|refuses INFO|--trust-provider|ACL", doctor)
    assert "SCRIPT KILL" in doctor and doctor.endswith("Locks do not work on this set-up.\n")


@pytest.mark.parametrize("provider", [None, "kvrocks"])
def test_a_pause_is_called_one_with_no_advice_to_give_up_safety(world, redis, provider):
    where = world.mimic(redis, PROVIDERS[provider]) if provider else redis
    if provider:
        # The record has opened, so the pause is the newcomer's own.
        world.sidecar(where, ttl="1s", settle="1s", allow_eviction=True).stop()
    watched = Watched(world, where, wait="socket", settle="60s", allow_eviction=bool(provider))
    message = watched.pod.wait_for_state(SETTLING).message

    with refused(Code.UNAVAILABLE, "settling") as refusal:
        watched.pod.session().acquire("stock", wait=0)

    assert not re.search("--settle 0|--trust-provider", f"{message} {refusal.value}")
    assert watched.command("doctor").stdout.endswith("paused until Redis has settled.\n")


@pytest.mark.parametrize("stops_at_once", [False, True])
def test_a_lease_that_reaches_its_max_hold_is_logged(world, redis, stops_at_once):
    session = world.sidecar(redis).session()

    session.wait_for_loss(session.acquire("stock", max_hold=0.2))
    if stops_at_once:
        session.pod.stop()

    session.pod.wait_for_log("warning: lease ended how=max_hold")

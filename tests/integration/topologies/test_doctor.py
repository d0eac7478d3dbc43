"""Diagnose, which `sidelock doctor` prints."""

import pytest

from integration.topologies.diagnosis import FAILURE, OK, WARNING, Diagnosis
from integration.topologies.scenes import major_version
from support.api import pb
from support.topologies import TOPOLOGIES, Cluster, Redlock, Replicated, SentinelGroup, ask
from support.waiting import now, wait_until

SAFE = {"ttl": "30s", "settle": None, "wait": "socket"}
SAFETY = {"one holder", "the holder hears first"}


def everything_but(world, topology, *rules, **flags):
    for server in topology.servers:
        ask(server, "ACL", "SETUSER", "tenant", "on", ">secret", "~*", "&*", "+@all", *rules)
    return world.sidecar(topology.url.replace("://", "://tenant:secret@"), **(SAFE | flags))


@pytest.mark.parametrize("kind", TOPOLOGIES)
def test_a_sound_set_up_is_described_and_left_as_it_was(world, kind):
    topology = TOPOLOGIES[kind](world)
    sidecar = world.sidecar(topology, **SAFE)
    sidecar.wait_for_state(pb.REDIS_STATE_SETTLING)
    for primary in topology.primaries:
        wait_until(primary.client.dbsize, "the primary's record")
    keys = [sorted(primary.client.scan_iter()) for primary in topology.primaries]

    diagnosis = Diagnosis(sidecar)
    assert diagnosis.says("topology", OK, kind.replace("replica", "single"))
    assert diagnosis.says("state", WARNING, "settling")
    for primary in topology.primaries:
        info = primary.client.info()
        version = info.get("valkey_version", info["redis_version"])
        about = rf"{primary.address}: \w+ {version}, {info['connected_slaves']} replica.*\d ms"
        assert diagnosis.says("server", OK, about)
    assert diagnosis.says("eviction", OK, "noeviction")
    assert diagnosis.says("permissions", OK)
    assert diagnosis.weakened == ({"no starvation"} if kind == "redlock" else set())
    assert diagnosis.worst == WARNING
    assert keys == [sorted(primary.client.scan_iter()) for primary in topology.primaries]


def test_it_writes_nothing(redis, sidecar):
    changes = redis.client.info("persistence")["rdb_changes_since_last_save"]
    diagnosis = Diagnosis(sidecar)
    assert redis.client.info("persistence")["rdb_changes_since_last_save"] == changes
    assert diagnosis.says("state", OK)
    assert diagnosis.says("settling", WARNING, "--settle 0")
    assert diagnosis.weakened == SAFETY | {"tokens rise"}


def test_eviction_fails_unless_it_was_accepted(world, redis):
    strict = world.sidecar(redis)
    redis.client.config_set("maxmemory-policy", "volatile-lru")
    assert Diagnosis(strict).says("eviction", OK, "no maxmemory")
    redis.client.config_set("maxmemory", "100mb")
    assert Diagnosis(strict).says("eviction", FAILURE, "volatile-lru.*=>.*noeviction")
    lenient = Diagnosis(world.sidecar(redis, allow_eviction=True, **SAFE))
    assert lenient.says("eviction", WARNING, "volatile-lru")
    assert (lenient.worst, lenient.weakened) == (WARNING, SAFETY)


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [("maxmemory", 1, "out of memory"), ("min-replicas-to-write", 1, "without its replicas")],
)
def test_a_server_that_takes_no_writes_fails(redis, sidecar, setting, value, cause):
    if setting == "min-replicas-to-write" and major_version(redis) < 7:
        pytest.skip("scripts are exempt before 7.0")
    redis.client.config_set(setting, value)
    assert Diagnosis(sidecar).says("writes", FAILURE, cause)


def test_a_provider_that_refuses_wait_has_to_be_trusted_with_failover(world):
    alone = Diagnosis(everything_but(world, Replicated(world, replicas=0), "-wait"))
    assert alone.says("permissions", OK) and not alone.weakened
    replicated = Diagnosis(everything_but(world, Replicated(world), "-wait"))
    assert replicated.says("permissions", WARNING, r"\+wait")
    assert replicated.weakened == SAFETY | {"tokens rise"}
    assert not Diagnosis(everything_but(world, SentinelGroup(world), "-wait")).weakened


def test_without_info_nothing_is_known_of_eviction(world):
    server = Replicated(world, replicas=0)
    assert Diagnosis(everything_but(world, server, "-info")).says("state", FAILURE, "INFO")
    blind = Diagnosis(everything_but(world, server, "-info", settle="0", allow_eviction=True))
    assert blind.says("eviction", WARNING, "does not show")
    assert blind.says("permissions", WARNING, r"\+info")
    assert blind.says("promise: tokens rise", WARNING, "cannot be told from")
    assert blind.worst == WARNING


def test_a_command_that_was_renamed_away_is_named(world):
    server = world.redis(config='rename-command HSCAN ""\nrename-command SUBSCRIBE ""')
    diagnosis = Diagnosis(world.sidecar(server, **SAFE))
    assert diagnosis.says("permissions", FAILURE, r"without \+hscan,")
    assert diagnosis.says("permissions", WARNING, r"without \+subscribe,")
    assert diagnosis.weakened == {"no starvation"}


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_it_ends_on_time_without_redis(redis, sidecar, fault):
    getattr(redis, fault)()
    began = now()
    diagnosis = Diagnosis(sidecar)
    assert now() - began < 10
    assert diagnosis.says("server", FAILURE, redis.address)
    assert not diagnosis.says("permissions", OK) and not diagnosis.says("eviction", OK)
    assert diagnosis.weakened >= SAFETY


@pytest.mark.parametrize("stage", ["EVAL", "ping", "scan", "unsubscribe"])
def test_the_sidecar_stops_cleanly_in_mid_diagnosis(world, proxy, stage):
    sidecar = world.sidecar(proxy)
    reached = proxy.when_request(stage, lambda link: link.hold_requests())
    sidecar.client().start("Diagnose")
    reached()
    sidecar.stop()


def test_a_slow_link_is_measured(world, proxy):
    sidecar = world.sidecar(proxy)
    proxy.delay(0.15)
    assert Diagnosis(sidecar).says("round trip", WARNING, "more than 250ms")


def test_redlock_bears_the_loss_of_a_minority(world):
    quorum = Redlock(world, count=3)
    sidecar = world.sidecar(quorum)
    quorum.servers[0].kill()
    diagnosis = Diagnosis(sidecar)
    assert diagnosis.says("server", WARNING, quorum.servers[0].address)
    assert diagnosis.worst == WARNING
    quorum.servers[1].kill()
    assert Diagnosis(sidecar).says("server", FAILURE, quorum.servers[1].address)


def test_a_dead_shard_is_named_among_the_others(world):
    cluster = Cluster(world)
    sidecar = world.sidecar(cluster)
    alive, _, dead = cluster.primaries
    dead.kill()
    diagnosis = Diagnosis(sidecar)
    assert diagnosis.says("server", FAILURE, dead.address)
    assert diagnosis.says("server", OK, alive.address)


def test_sentinels_that_cannot_vouch_are_noticed_before_they_are_needed(world):
    group = SentinelGroup(world)
    sidecar = world.sidecar(group)
    for sentinel in group.sentinels[:2]:
        sentinel.kill()
    assert Diagnosis(sidecar).says("failover", WARNING, "Sentinels")

"""Diagnose, which `sidelock doctor` prints."""

import pytest

from integration.topologies.diagnosis import FAILURE, OK, WARNING, Diagnosis
from integration.topologies.scenes import major_version
from support.api import pb
from support.providers import PROVIDERS, Provider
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
    assert diagnosis.says("permissions", OK) and diagnosis.says("identity", OK)
    assert diagnosis.says("pods", OK, "1 on the roster")
    assert diagnosis.weakened == set()
    assert diagnosis.worst == WARNING
    assert keys == [sorted(primary.client.scan_iter()) for primary in topology.primaries]


def test_it_writes_nothing(redis, sidecar):
    def changes():
        return redis.client.info("persistence")["rdb_changes_since_last_save"]

    def diagnosed_between_check_ins():
        before = changes()
        diagnosis = Diagnosis(sidecar)
        return changes() == before and diagnosis

    diagnosis = wait_until(diagnosed_between_check_ins)
    assert diagnosis.says("state", OK)
    assert diagnosis.says("settling", WARNING, "--settle 0")
    assert diagnosis.weakened == SAFETY | {"tokens rise"}


def test_a_server_that_can_evict_is_fine_for_as_long_as_that_is_watched(world, redis):
    strict = world.sidecar(redis, **SAFE)
    redis.client.config_set("maxmemory-policy", "volatile-lru")
    assert Diagnosis(strict).says("eviction", OK, "no maxmemory")
    redis.client.config_set("maxmemory", "100mb")
    diagnosis = Diagnosis(strict)
    assert diagnosis.says("eviction", OK, "each grant checks.*volatile-lru")
    assert not diagnosis.weakened

    lenient = world.sidecar(redis, allow_eviction=True, **SAFE)
    for diagnosis in map(Diagnosis, (lenient, strict)):
        assert diagnosis.says("eviction", WARNING, "volatile-lru.*--allow-eviction")
        assert (diagnosis.worst, diagnosis.weakened) == (WARNING, SAFETY)


def test_a_server_that_keeps_evicting_fails(world):
    redis = world.redis("--maxmemory", "8mb", "--maxmemory-policy", "volatile-ttl")
    sidecar = world.sidecar(redis, **SAFE)

    def refused_after_more_evictions():
        for _ in range(10):
            redis.client.set(f"cache:{now()}", "x" * 100_000, ex=600)
        return "keeps evicting" in sidecar.status().redis.message

    wait_until(refused_after_more_evictions, timeout=40)
    diagnosis = Diagnosis(sidecar)
    assert diagnosis.says("state", FAILURE, "keeps evicting")
    assert diagnosis.says("eviction", WARNING, r"has evicted \d+ keys.*=>.*noeviction")


def test_evictions_that_scripts_cannot_see_fail_unless_that_is_accepted(world, redis):
    mimic = world.mimic(redis, Provider(refused_in_scripts=("info",)))
    refused = Diagnosis(world.sidecar(mimic, **SAFE))
    assert refused.says("eviction", FAILURE, "cannot be seen.*--trust-provider")
    trusting = Diagnosis(world.sidecar(mimic, trust_provider=True, **SAFE))
    assert trusting.says("eviction", WARNING, "cannot be seen")
    assert trusting.worst == WARNING
    assert refused.weakened == trusting.weakened == SAFETY


@pytest.mark.parametrize(
    ("provider", "by_default"),
    [("dragonfly", WARNING), ("kvrocks", WARNING), ("enterprise", FAILURE), ("envoy", FAILURE)],
)
def test_no_promise_rests_on_an_identity_that_is_hidden(world, redis, provider, by_default):
    mimic = world.mimic(redis, PROVIDERS[provider])
    for trust, severity in ((False, by_default), (True, WARNING)):
        diagnosis = Diagnosis(world.sidecar(mimic, trust_provider=trust, **SAFE))
        assert diagnosis.says("identity", severity)
        assert diagnosis.worst == severity
        assert diagnosis.weakened == SAFETY | {"tokens rise"}


@pytest.mark.parametrize("provider", ["enterprise-sharded", "elasticache-serverless"])
def test_a_proxy_that_keeps_a_script_in_one_slot_fails_without_a_hash_tag(world, redis, provider):
    mimic = world.mimic(redis, PROVIDERS[provider])
    plain = Diagnosis(world.sidecar(mimic, trust_provider=True, **SAFE))
    assert plain.says("writes", FAILURE, "one slot => use --prefix '{sidelock}:'")
    tagged = Diagnosis(world.sidecar(mimic, trust_provider=True, prefix="{sidelock}:", **SAFE))
    assert tagged.worst == WARNING


def test_shards_that_a_hash_tag_leaves_unused_weaken_nothing(world):
    diagnosis = Diagnosis(world.sidecar(Cluster(world), prefix="{locks}:", **SAFE))
    assert diagnosis.says("eviction", OK) and not diagnosis.weakened


def test_pods_are_compared(world, redis):
    sidecar, twin = (world.sidecar(redis, **SAFE) for _ in range(2))
    twin.wait_for_state(pb.REDIS_STATE_SETTLING)
    assert Diagnosis(sidecar).says("pods", OK, "2 on the roster, all with this version")

    world.sidecar(redis, **SAFE | {"ttl": "10s"}).wait_for_state(pb.REDIS_STATE_SETTLING)
    diagnosis = Diagnosis(sidecar)
    assert diagnosis.says("pods", WARNING, r"1 of 3 has other settings.*pod-3 \(.*--ttl 10s")
    assert not diagnosis.weakened

    world.sidecar(redis, settle="0")
    diagnosis = Diagnosis(sidecar)
    assert diagnosis.says("pods", WARNING, "1 of 4 has settling turned off: pod-4")
    assert diagnosis.weakened == SAFETY | {"tokens rise"}


def test_another_version_is_named(world, redis):
    sidecar, other = (world.sidecar(redis) for _ in range(2))
    other.kill()
    record, version = "sidelock:__sidelock__", sidecar.status().version
    for field, value in redis.client.hgetall(record).items():
        if field.startswith("@") and value.endswith(other.identity):
            redis.client.hset(record, field, value.replace(version, "7.0.1"))
    assert Diagnosis(sidecar).says("pods", WARNING, r"another version.*pod-2 \(version 7.0.1")


def test_version_0_1_makes_pauses_long_and_promises_unsure(world, redis):
    redis.client.hset("sidelock:__sidelock__", mapping={"since": 1, "checked": 1})  # as 0.1 does
    diagnosis = Diagnosis(world.sidecar(redis, **SAFE))
    assert diagnosis.says("pods", WARNING, "whole --settle => .*sidelock pods --forget-0.1")
    assert diagnosis.weakened == SAFETY | {"tokens rise", "no needless pause"}


def test_a_server_that_takes_no_new_connection_fails(redis, sidecar):
    redis.client.config_set("maxclients", 1)
    assert Diagnosis(sidecar).says("look", FAILURE, "too many clients => raise its maxclients")


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [("maxmemory", 1, "out of memory"), ("min-replicas-to-write", 1, "without its replicas")],
)
def test_a_server_that_takes_no_writes_fails(redis, sidecar, setting, value, cause):
    if setting == "min-replicas-to-write" and major_version(redis) < 7:
        pytest.skip("scripts are exempt before 7.0")
    redis.client.config_set(setting, value)
    assert Diagnosis(sidecar).says("writes", FAILURE, cause)


def test_wait_is_not_needed(world):
    diagnosis = Diagnosis(everything_but(world, Replicated(world), "-wait"))
    assert diagnosis.says("permissions", OK) and not diagnosis.weakened


def test_without_info_nothing_is_known_of_eviction(world):
    server = Replicated(world, replicas=0)
    assert Diagnosis(everything_but(world, server, "-info")).says("state", FAILURE, "INFO")
    blind = Diagnosis(everything_but(world, server, "-info", settle="0", allow_eviction=True))
    assert blind.says("eviction", WARNING, "does not show")
    assert blind.says("permissions", WARNING, r"\+info")
    assert blind.says("promise: tokens rise", WARNING, "breaks every connection")
    assert blind.worst == WARNING


def test_a_command_that_was_renamed_away_is_named(world):
    server = world.redis(config='rename-command HSCAN ""\nrename-command SUBSCRIBE ""')
    diagnosis = Diagnosis(world.sidecar(server, **SAFE))
    assert diagnosis.says("permissions", FAILURE, r"without \+hscan,")
    assert diagnosis.says("permissions", WARNING, r"without \+subscribe,")
    assert diagnosis.weakened == {"no starvation", "no needless pause"}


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


def test_a_sidecar_that_has_just_started_is_given_time_for_its_first_look(world, proxy):
    proxy.delay(0.01)
    assert Diagnosis(world.sidecar(proxy, **SAFE)).says("state", WARNING, "settling")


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


def test_sentinels_that_cannot_vouch_for_the_primary_are_a_failure(world):
    group = SentinelGroup(world)
    sidecar = world.sidecar(group)
    for sentinel in group.sentinels[:2]:
        sentinel.kill()
    assert Diagnosis(sidecar).says("look", FAILURE, "Sentinels")

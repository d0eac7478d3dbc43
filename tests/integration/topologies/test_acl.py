"""The published ACL is enough, and the doctor notices the lack of any part of it."""

import re

import pytest

from integration.topologies.acl import as_user, denials, published_rules, rules_for, table_row
from integration.topologies.diagnosis import FAILURE, OK, WARNING, Diagnosis
from integration.topologies.scenes import hand_over, is_unavailable, pods
from support.api import pb
from support.paths import ROOT
from support.topologies import TOPOLOGIES, Cluster, Replicated, SentinelGroup, ask
from support.waiting import wait_until


def use_every_feature(world, flags, **settings):
    one, other = (world.sidecar(None, *flags, **settings).session() for _ in range(2))
    hand_over(one, other)
    one.acquire("read", mode=pb.MODE_SHARED)
    other.unlock(other.acquire("read", mode=pb.MODE_SHARED))
    one.unlock(one.acquire("several", "names", min_hold=1))
    lease = one.acquire("held")
    assert {"held", "read"} <= set(other.list())
    assert other.revoke("held") == 1
    one.wait_for_loss(lease)
    assert Diagnosis(one.pod).says("permissions", OK)
    return one


@pytest.mark.parametrize("kind", ["replica", "cluster"])
@pytest.mark.parametrize("redisson", [False, True])
def test_it_is_enough(world, kind, redisson):
    topology = TOPOLOGIES[kind](world)
    flags = as_user(topology, rules_for(topology, redisson))
    session = use_every_feature(world, flags, redisson=redisson)
    if kind == "cluster":
        lease = session.acquire("{s}")
        source = topology.primary_of("{s}")
        target = next(each for each in topology.primaries if each is not source)
        migration = topology.migration("{s}", target)
        migration.move(*migration.keys_left())
        session.unlock(lease)
        assert target.calls("asking")
    assert denials(topology.servers) == []


def test_it_is_enough_on_another_database(world):
    server = Replicated(world, replicas=0)
    flag, url = as_user(server, published_rules("a database other than 0"))
    use_every_feature(world, [flag, f"{url}/5"])
    assert denials(server.servers) == []


def test_it_is_enough_for_sentinels(world):
    group = SentinelGroup(world)
    for sentinel in group.sentinels:
        ask(sentinel, "ACL", "SETUSER", "watcher", "on", ">watch", *table_row("Sentinels"))
    _, url = as_user(group, published_rules())
    hand_over(*pods(world, f"{url}?sentinel_user=watcher&sentinel_password=watch"))
    assert denials([*group.servers, *group.sentinels]) == []


def test_it_has_the_commands_of_the_scripts_and_no_others():
    scripts = "".join(path.read_text() for path in (ROOT / "lua").rglob("*.lua"))
    called = set(re.findall(r'(?:call|call_redis|send)\("(\w+)"', scripts)) | {"spublish"}
    rules = published_rules(
        "a Cluster", "a Cluster from 7.0 on", "`--redisson` on a Cluster from 7.0 on"
    )
    published = {rule[1:].split("|")[0] for rule in rules if rule[0] == "+"}
    sent_directly = {"eval", "evalsha", "asking", "scan", "ping"}
    assert published - sent_directly == called | {
        f"{kind}{verb}" for kind in ("", "s") for verb in ("subscribe", "unsubscribe")
    }


@pytest.mark.parametrize("kind", ["replica", "cluster"])
def test_the_doctor_names_each_missing_rule(world, kind):
    topology = Cluster(world, shards=1) if kind == "cluster" else Replicated(world)
    rules = rules_for(topology)
    sidecar = world.sidecar(None, *as_user(topology, rules))
    # A refused PING is an answer too, and without the slots there is nothing to examine.
    harmless = ["resetchannels", "+ping", "+cluster|slots"]
    for rule in (rule for rule in rules if rule not in harmless):
        as_user(topology, [other for other in rules if other != rule])

        def named(rule=rule):
            diagnosis = Diagnosis(sidecar)
            only_that = f"without {re.escape(rule)}, .*ACL: {re.escape(rule)}$"
            return any(diagnosis.says("permissions", how, only_that) for how in (WARNING, FAILURE))

        # Redis drops a subscriber whose channels are taken away.
        wait_until(named, rule, 5)


def test_a_refusal_in_a_script_leads_to_the_doctor(world):
    server = Replicated(world, replicas=0)
    flags = as_user(server, [*published_rules(), "-time"])
    sidecar = world.sidecar(None, *flags, wait="socket")
    assert is_unavailable(sidecar, "does not permit.*sidelock doctor")
    assert Diagnosis(sidecar).says("permissions", FAILURE, r"\+time")

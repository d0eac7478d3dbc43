"""Servers that take commands away, and drop connections."""

import pytest

from integration.topologies.scenes import hand_over, is_unavailable, keeps_lock, pods, works
from support.topologies import Cluster, Replicated, ask
from support.waiting import wait_until

BLOCKED = ["config", "client", "wait", "keys", "psubscribe"]


def limited(topology, *denied):
    """A URL whose user lacks these commands."""
    for server in topology.servers:
        rules = ["on", ">secret", "~*", "&*", "+@all", *(f"-{name}" for name in denied)]
        ask(server, "ACL", "SETUSER", "tenant", *rules)
    return topology.url.replace("://", "://tenant:secret@")


@pytest.mark.parametrize("kind", ["replica", "cluster"])
def test_locks_work_without_what_providers_block(world, kind):
    if kind == "replica":
        url = limited(Replicated(world), *BLOCKED, "cluster", "command", "role")
    else:
        url = limited(Cluster(world, replicas=1), *BLOCKED)
    holder, rival = pods(world, url, ttl="2s", settle="2s")
    keeps_lock(holder, holder.acquire("held"), rival, "held", 2.5)
    assert list(rival.list()) == ["held"]
    hand_over(*pods(world, url))


def test_locks_work_when_commands_are_renamed_away(world):
    gone = [*BLOCKED, "cluster", "hello", "role"]
    primary = world.redis(config="\n".join(f'rename-command {name} ""' for name in gone))
    world.redis("--replicaof", primary.host, primary.port)
    wait_until(lambda: primary.client.info("replication")["connected_slaves"])
    hand_over(*pods(world, primary))


def test_a_cluster_is_detected_without_hello(world):
    cluster = Cluster(world, config='rename-command HELLO ""')
    holder, waiter = pods(world, cluster)
    assert holder.pod.status().redis.topology == "cluster"
    hand_over(holder, waiter)


def test_a_refusal_of_info_is_named_and_can_be_accepted(world):
    url = limited(Replicated(world, replicas=0), "info")
    sidecar = world.sidecar(url, wait="socket", ttl="2s", settle="2s")
    assert is_unavailable(sidecar, "refuses INFO.*--trust-provider")
    sidecar.stop()
    hand_over(*pods(world, url, ttl="3s", settle="3s", trust_provider=True))
    hand_over(*pods(world, url, settle="0", allow_eviction=True))


def test_a_cluster_that_hides_its_slots_says_so(world):
    sidecar = world.sidecar(limited(Cluster(world, shards=1), "cluster"), wait="socket")
    assert is_unavailable(sidecar, "refused CLUSTER SLOTS")


def test_connections_that_are_dropped_come_back(world, redis):
    holder, waiter = pods(world, redis)
    lease = holder.acquire("held")
    waiting = waiter.start_acquire("held")
    wait_until(lambda: holder.pod.inspect("held").waiting, "a waiter in Redis")
    for kind in ("normal", "pubsub"):
        redis.connect().client_kill_filter(_type=kind)
    holder.pod.wait_for_log("closed by the server")
    assert works(holder)
    holder.unlock(lease)
    assert waiting.result().token > lease.token

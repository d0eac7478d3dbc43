"""Behind a plain address, which a provider points at another server."""

from integration.topologies.scenes import (
    LEASE,
    SETTLE,
    keeps_lock,
    pods,
    pods_and_a_frozen_one,
    works,
)
from support.api import pb
from support.topologies import Replicated, ask, wait_for_replicas
from support.waiting import now, stays_true


def test_with_a_pod_missing_a_promoted_replica_settles_from_its_promotion(world):
    old, new = Replicated(world).servers
    address = world.proxy(old)
    holder, rival = pods_and_a_frozen_one(world, address)
    ask(new, "REPLICAOF", "NO", "ONE")
    lease = holder.acquire("held")
    moved_at = now()
    address.target = new
    ask(old, "REPLICAOF", new.host, new.port)
    keeps_lock(holder, lease, rival, "held", 2)
    rival.pod.wait_for_state(pb.REDIS_STATE_SETTLING)
    latecomer = world.sidecar(address, wait="socket", **LEASE).session()
    latecomer.acquire("other")
    assert now() >= moved_at + SETTLE
    assert holder.holds(lease)
    assert latecomer.busy("held").holder == holder.pod.identity


def test_a_replica_that_comes_or_goes_is_no_reason_to_settle_or_lose(world, redis):
    holder, rival = pods(world, redis, ttl="3s", settle="3s")
    lease = holder.acquire("held")
    redis.client.config_set("repl-diskless-sync-delay", 0)
    replica = world.redis("--replicaof", redis.host, redis.port)
    wait_for_replicas(redis, 1)

    def undisturbed():
        rival.unlock(rival.acquire("free", wait=2))
        return holder.holds(lease)

    stays_true(undisturbed, 1.5)
    replica.kill()
    stays_true(undisturbed, 3)


def test_an_old_primary_is_left_when_its_name_moves(world, redis):
    """Nobody tells the old primary, and the holder's connection to it stays open."""
    redis.client.config_set("repl-diskless-sync-delay", 0)
    follow = ("--bind", "127.0.0.2", "--replicaof", redis.host, redis.port)
    new = world.redis(*follow, port=redis.port, client_options={"host": "127.0.0.2"})
    wait_for_replicas(redis, 1)
    hosts = world.folder / "hosts"
    hosts.write_text("127.0.0.1 locks.test\n")
    settings = {"ttl": "3s", "settle": "3s", "env": {"CARES_HOSTS": hosts}}
    url = f"redis://locks.test:{redis.port}"
    holder = world.sidecar(url, **settings).session()
    lease = holder.acquire("held")

    hosts.write_text("127.0.0.2 locks.test\n")
    ask(new, "REPLICAOF", "NO", "ONE")
    rival = world.sidecar(url, wait="socket", **settings).session()
    keeps_lock(holder, lease, rival, "held", 5)
    assert works(rival) and rival.busy("held").holder == holder.pod.identity

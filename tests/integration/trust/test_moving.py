"""Another server becomes the primary, while the old one stays up and keeps its connections."""

from types import SimpleNamespace

import pytest

from integration.topologies.network import Network
from integration.trust.contests import TTL, Contests, lasting, start_pod, wait_until_ready
from integration.trust.kinds import EveryKind
from integration.trust.servers import DnsName, follow, let_pass, promote, server_of
from support.topologies import SentinelGroup, is_primary
from support.waiting import stays_true, wait_until

# Time enough for the pods to see the replica go, and to find that the name has not moved.
LATE = TTL * 3 / 4


def test_a_dns_name_that_follows_a_promotion_late(world):
    old = server_of(world)
    elsewhere = {"port": old.port, "client_options": {"host": "127.0.0.2"}}
    new = follow(server_of(world, "--bind", "127.0.0.2", **elsewhere), old)
    name, fragile = (DnsName(world.folder / file, old.port) for file in ("hosts", "fragile-hosts"))
    contests = Contests(world, name, fragile).wait_until_ready()
    contests.take()

    promote(new)
    let_pass(LATE)
    name.point_at("127.0.0.2")
    # Nothing listens there, so these pods have the old primary alone.
    fragile.point_at("127.0.0.3")

    contests.play()


@pytest.mark.parametrize("successor", ["promoted", "long-running"])
def test_a_proxy_that_is_pointed_elsewhere(world, successor):
    old, new = server_of(world), server_of(world)
    if successor == "promoted":
        follow(new, old)
    proxy, fragile = world.proxy(old), world.proxy(old)
    contests = Contests(world, proxy, fragile).wait_until_ready()
    contests.take()

    promote(new)
    if successor == "promoted":
        let_pass(LATE)
    proxy.target = new
    fragile.target = SimpleNamespace(port=world.port())

    contests.play()


def test_a_primary_that_gains_another_replica_as_the_sentinels_lose_it(world):
    network = Network(world)
    group = SentinelGroup(world, network=network)
    old, successor = group.servers
    # As a replica's replica it is unknown to the Sentinels, and can attach with no full copy.
    stranger = server_of(
        world, "--replica-priority", 0, "--replicaof", *successor.address.split(":")
    )
    wait_until(lambda: stranger.client.info("replication")["master_link_status"] == "up")
    contests = Contests(world, group, **lasting(6)).wait_until_ready()
    contests.take()
    # The holders renew once, so they have just had word from the old replica.
    let_pass(2.5)

    # Drawing a partition takes a while, so a wrong password makes the change of replicas sudden.
    successor.client.config_set("masterauth", "wrong")
    old.client.client_kill_filter(_type="slave")
    follow(stranger, old)
    others = [pod for pod in contests.pods if pod not in contests.to_cut_off]
    network.isolate(old, *contests.to_cut_off, bridging=others)
    assert group.fail_over(old) is successor
    group.wait_until_named(successor)

    contests.play()
    assert is_primary(old) and old.client.info("replication")["connected_slaves"] == 1


@pytest.mark.parametrize("data", ["empty", "replicated"])
def test_moving_to_another_redis_carries_held_locks_along(world, data):
    old, new = server_of(world), server_of(world)
    if data == "replicated":
        follow(new, old)
    name = world.proxy(old)
    pods = [start_pod(world, name, **lasting(TTL)) for _ in range(2)]
    wait_until_ready(pods)
    holder, rival = (pod.session() for pod in pods)
    held = EveryKind(holder)
    holder.acquire("report", min_hold=600)
    waiter = rival.start_acquire("report")
    locks = old.lock_keys()

    promote(new)
    name.target = new

    def clients_of_old():
        return [each for each in old.client.client_list() if each["cmd"] != "client|list"]

    wait_until(lambda: not clients_of_old(), "the pods to leave the old server")
    old.kill()
    stays_true(held.are_held, TTL)
    wait_until_ready(pods)
    assert new.lock_keys() == locks
    assert new.client.ttl("sidelock:report") > 500 and not waiter.done
    held.exclude(rival)
    held.pass_to(rival)

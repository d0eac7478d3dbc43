"""What befalls Redis's processes and their links. Each fault takes (fleet, target, random)."""

import contextlib
import time

from support.topologies import HOST, ask, is_primary
from support.waiting import wait_until
from torture.fleet import RECORD, TTL, must_be_running
from torture.network import across, between
from torture.pod_faults import linger
from torture.recovery import elects, persist
from torture.visitors import unnoticed, visitor

PROMOTION_PATIENCE = 60
# After this the new side has settled and grants, while the old side would if it could.
RIVALRY = TTL * 1.75
LONGER_TTL = TTL * 2.5


def pause_redis(_fleet, target, random):
    for server in target.primaries:
        server.pause()
    linger(random)
    for server in target.primaries:
        server.resume()


def restart_empty(fleet, target, random):
    """It is back before anybody fails over, so it wipes its replica too."""
    with unnoticed(fleet, random):
        for server in target.primaries:
            server.restart()


def restart_stale(fleet, target, random):
    snapshots = {server: server.snapshot() for server in target.primaries}
    time.sleep(random.uniform(0, TTL))
    with unnoticed(fleet, random):
        for server, snapshot in snapshots.items():
            server.restart(snapshot)


def stop_redis(_fleet, target, random):
    """It comes back with nearly all its data."""
    snapshots = {server: server.snapshot() for server in target.primaries}
    for server in snapshots:
        server.kill()
    linger(random)
    for server, snapshot in snapshots.items():
        server.restart(snapshot)


def restart_with_sidecars(fleet, target, _random):
    """Only the applications know of their leases, and resume them."""
    pods = fleet.younger_pods
    with contextlib.ExitStack() as stack:
        for pod in pods:
            stack.enter_context(pod.turn)
        for pod in pods:
            must_be_running(pod.sidecar).kill()
            stack.callback(pod.sidecar.start, wait=None)
        for server in target.primaries:
            server.restart()


def forget_a_longer_lease(fleet, target, random):
    """As when a rollout lowers --ttl and --settle, and an old pod is cut off."""
    with visitor(fleet, random, ttl=LONGER_TTL, settle=LONGER_TTL) as pod:
        with contextlib.suppress(AssertionError):
            wait_until(lambda: fleet.leader() == pod.sidecar.identity, timeout=3 * TTL)
        with fleet.network.black_hole(across({pod.sidecar})):
            for server in target.primaries:
                server.restart()
            time.sleep(LONGER_TTL * 0.9)


def _promote(fleet, target):
    """Waits for Redis to do it, or does it as a provider would."""
    if elects(fleet):
        persist(lambda: any(map(is_primary, target.replicas)), "a promotion", PROMOTION_PATIENCE)
    else:
        persist(lambda: ask(target.replicas[0], "REPLICAOF", "NO", "ONE"), "REPLICAOF")
        fleet.redis.point_at(target.replicas[0])
    fleet.note("event", "promotion")


def _take_back(fleet, target):
    """Sentinels would take 8 s to turn the old primary into a replica."""
    if fleet.topology == "sentinel":
        group, [old], [new] = fleet.redis, target.primaries, target.replicas
        persist(lambda: old not in map(group.named_by, group.sentinels), "the Sentinels to agree")
        persist(lambda: ask(old, "REPLICAOF", HOST, new.public_port), "REPLICAOF")
        persist(lambda: ask(old, "CONFIG", "REWRITE"), "CONFIG REWRITE")


@contextlib.contextmanager
def _stale_replicas(fleet, target, random):
    with fleet.network.under(between(target.primaries, target.replicas), refuse=True):
        time.sleep(random.uniform(0.1, TTL / 2))
        yield


def promote_stale_replica(fleet, target, random):
    [primary] = target.primaries
    with _stale_replicas(fleet, target, random):
        primary.kill()
    try:
        _promote(fleet, target)
    finally:
        primary.restart()
    _take_back(fleet, target)


def fail_over_as_planned(fleet, target, _random):
    fleet.redis.fail_over(target.primaries[0])
    fleet.note("event", "promotion")
    _take_back(fleet, target)


def _move_name(fleet, server, random):
    """The old primary stays up and keeps its connections. A new pod finds only the new one."""
    fleet.redis.point_at(server)
    with visitor(fleet, random):
        time.sleep(RIVALRY)


def follow_promotion_late(fleet, target, random):
    [replica] = target.replicas
    with _stale_replicas(fleet, target, random):
        ask(replica, "REPLICAOF", "NO", "ONE")
    fleet.note("event", "promotion")
    time.sleep(random.uniform(0, TTL / 2))
    _move_name(fleet, replica, random)


def _shows_its_age(server):
    """A valid record with an empty or idle roster would pass for the present, as is assumed."""
    record = server.client.hgetall(RECORD)
    busy = [entry.split()[2] == "1" for field, entry in record.items() if field.startswith("@")]
    return "counted" not in record if "closed" in record else any(busy)


def point_name_at_stranger(fleet, _target, random):
    """It has been up for long. It has never held a lock, or holds what it did when it was left."""
    stranger = fleet.redis.stranger
    if random.random() < 0.3 or not _shows_its_age(stranger):
        ask(stranger, "FLUSHALL")
    else:
        fleet.note("event", "return-to-old-data")
    _move_name(fleet, stranger, random)


@contextlib.contextmanager
def _island(fleet, servers, random, restarts=True):
    """Cuts off servers with one pod. Its sidecar may start anew, before or after the block."""
    when = random.choice(["before", "after", "never"]) if restarts else "never"
    with fleet.some_pod(random) as pod, fleet.network.black_hole(across({*servers, pod.sidecar})):
        fleet.note("event", "island", pod.sidecar.identity)
        if when == "before":
            must_be_running(pod.sidecar).restart(wait=None)
        yield
        if when == "after":
            must_be_running(pod.sidecar).restart(wait=None)
        time.sleep(RIVALRY)
        fleet.spare.kill()


def strand_old_primary(fleet, target, random):
    sentinels = random.sample(fleet.redis.sentinels, 1) if fleet.topology == "sentinel" else []
    with _island(fleet, [*target.primaries, *sentinels], random):
        _promote(fleet, target)
    _take_back(fleet, target)


def replace_replica_in_failover(fleet, target, random):
    """Another replica attaches to the old primary, which so has as many as before."""
    [primary] = target.primaries
    fleet.spare.restart()
    with _island(fleet, [primary, fleet.spare], random, restarts=False):
        fleet.network.cut(between(target.primaries, target.replicas))
        ask(fleet.spare, "REPLICAOF", HOST, primary.public_port)
        _promote(fleet, target)
    _take_back(fleet, target)


def strand_minority(fleet, _target, random):
    with _island(fleet, random.sample(fleet.redis.servers, 2), random):
        time.sleep(random.uniform(0, TTL / 2))


def shift_majorities(fleet, _target, random):
    """Each pod sees another three of the five servers."""
    with contextlib.ExitStack() as rules:
        for pod in fleet.younger_pods:
            hidden = set(random.sample(fleet.redis.servers, 2))
            rules.enter_context(fleet.network.black_hole(between({pod.sidecar}, hidden)))
        time.sleep(random.uniform(TTL / 2, TTL * 1.5))

"""Making Redis whole again after a fault, however that ended."""

import redis

from support.topologies import DETECTION, ask, is_primary, pairs, wait_for_replicas
from support.waiting import wait_until
from torture.named import Named

# A Sentinel that was starved of CPU takes no action for 30 s, and that can happen again.
PATIENCE = 180
# A Cluster forgives a failed primary after twice this.
RECOVERY_DETECTION = 2.5
# What a fault may meet because of the other fault, or on a machine that is overloaded.
TROUBLE = (redis.RedisError, AssertionError, OSError)


def persist(condition, what, timeout=PATIENCE):
    """A failover closes the connections of a server's clients, ours too."""
    return wait_until(condition, what, timeout, TROUBLE)


def elects(fleet):
    """Whether Redis promotes a replica by itself."""
    return fleet.topology in ("sentinel", "cluster")


def detect_failures_in(fleet, seconds):
    persist(lambda: fleet.redis.detect_failures_in(seconds) is None, "Redis to answer")


def _has_suspects(fleet):
    """While a primary counts as failed, a failover may yet come, although it is back."""
    group = fleet.redis
    if fleet.topology == "cluster":
        lines = (line for each in group.servers for line in ask(each, "CLUSTER", "NODES").split())
        return any("fail" in word for word in lines)
    views = (pairs(ask(each, "SENTINEL", "MASTER", group.name)) for each in group.sentinels)
    return any(view["flags"] != "master" for view in views)


def _is_whole(fleet):
    """Whether each primary has its replica again, and all agree on who is who."""
    if _has_suspects(fleet):
        return False
    primaries = fleet.redis.primaries
    if {server for server in fleet.redis.servers if is_primary(server)} != set(primaries):
        return False
    for primary in primaries:
        wait_for_replicas(primary, 1)
    if fleet.topology == "cluster":
        fleet.redis.wait_until_up()
    else:
        fleet.redis.wait_until_whole(primaries[0])
    return True


def _serves(server):
    if not server.running:
        server.restart()
    server.resume()
    return ask(server, "CONFIG", "SET", "maxmemory", 0, "maxmemory-policy", "noeviction")


def recover(fleet):
    for server in fleet.redis.servers:
        persist(lambda server=server: _serves(server), "Redis to answer")
    if isinstance(fleet.redis, Named):
        persist(lambda: fleet.redis.make_whole() is None, "the replica")
    elif elects(fleet):
        detect_failures_in(fleet, RECOVERY_DETECTION)
        persist(lambda: _is_whole(fleet), "Redis to recover")
        detect_failures_in(fleet, DETECTION)

"""What befalls Redis. Each fault takes (fleet, random), and is dealt through strike()."""

import contextlib
import time

import redis

from support.topologies import DETECTION, ask, is_primary, pairs, wait_for_replicas
from support.waiting import wait_until
from torture.fleet import NAMES, PREFIX, TTL, must_be_running
from torture.network import across, between
from torture.pod_faults import linger

# A Sentinel that was starved of CPU takes no action for 30 s.
FAILOVER_PATIENCE = 60
# Below the TTL, so that a successor is promoted while leases from the old primary are valid.
QUICK_DETECTION = 1.0
# A Cluster forgives a failed primary after twice this.
RECOVERY_DETECTION = 2.5


def _persist(condition, what):
    """A failover closes the connections of a server's clients, ours too."""
    return wait_until(condition, what, FAILOVER_PATIENCE, (redis.RedisError, AssertionError))


def _some_key(random):
    """Mostly the lock that is always held."""
    return PREFIX + ("leader" if random.random() < 0.5 else random.choice(NAMES))


def _some_primaries(fleet, random):
    """Under Redlock, a minority or a majority."""
    if fleet.topology == "redlock":
        return random.sample(fleet.redis.servers, random.randint(1, len(fleet.redis.servers)))
    return [fleet.redis.primary_of(_some_key(random))]


def _replicas(fleet, primary):
    if fleet.topology == "cluster":
        return fleet.redis.replicas_of(primary)
    return [server for server in fleet.redis.servers if server is not primary]


def _has_suspects(fleet):
    """While a primary counts as failed, a failover may yet come, although it is back."""
    group = fleet.redis
    if fleet.topology == "cluster":
        return any("fail" in ask(server, "CLUSTER", "NODES") for server in group.servers)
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


def _wait_for_promotion(fleet, replicas):
    _persist(lambda: any(map(is_primary, replicas)), "a promotion")
    fleet.note("event", "promotion")


def _take_back(fleet, old, replicas):
    """Sentinels would take 8 s to turn the old primary into a replica."""
    if fleet.topology == "sentinel":
        group = fleet.redis
        _persist(lambda: old not in map(group.named_by, group.sentinels), "the Sentinels to agree")
        _persist(lambda: ask(old, "REPLICAOF", old.host, replicas[0].public_port), "REPLICAOF")
        _persist(lambda: ask(old, "CONFIG", "REWRITE"), "CONFIG REWRITE")


def flush_scripts(fleet, _random):
    for server in fleet.redis.servers:
        server.client.script_flush()


def pause_redis(fleet, random):
    servers = _some_primaries(fleet, random)
    for server in servers:
        server.pause()
    linger(random)
    for server in servers:
        server.resume()


def restart_empty(fleet, random):
    """It is back before anybody fails over, so it wipes its replica too."""
    for server in _some_primaries(fleet, random):
        server.restart()


def restart_stale(fleet, random):
    snapshots = {server: server.snapshot() for server in _some_primaries(fleet, random)}
    time.sleep(random.uniform(0, TTL))
    for server, snapshot in snapshots.items():
        server.restart(snapshot)


def stop_redis(fleet, random):
    """It comes back with nearly all its data."""
    snapshots = {server: server.snapshot() for server in _some_primaries(fleet, random)}
    for server in snapshots:
        server.kill()
    linger(random)
    for server, snapshot in snapshots.items():
        server.restart(snapshot)


def promote_stale_replica(fleet, random):
    [primary] = _some_primaries(fleet, random)
    replicas = _replicas(fleet, primary)
    with fleet.network.under(between({primary}, set(replicas)), refuse=True):
        time.sleep(random.uniform(0.1, TTL / 2))
        primary.kill()
    try:
        _wait_for_promotion(fleet, replicas)
    finally:
        primary.restart()
    _take_back(fleet, primary, replicas)


def fail_over_as_planned(fleet, random):
    [primary] = _some_primaries(fleet, random)
    replicas = _replicas(fleet, primary)
    fleet.redis.fail_over(primary)
    fleet.note("event", "promotion")
    _take_back(fleet, primary, replicas)


@contextlib.contextmanager
def _island(fleet, servers, random):
    """Cuts off servers with one pod. Its sidecar starts anew there, before or after the block."""
    pod = fleet.some_pod(random)
    early = random.random() < 0.5
    with pod.turn, fleet.network.black_hole(across({*servers, pod.sidecar})):
        if early:
            must_be_running(pod.sidecar).restart(wait=None)
        yield
        if not early:
            must_be_running(pod.sidecar).restart(wait=None)
        # The other side settles and grants, while this one would if it could.
        time.sleep(TTL * 1.75)


def strand_old_primary(fleet, random):
    [primary] = _some_primaries(fleet, random)
    replicas = _replicas(fleet, primary)
    sentinels = random.sample(fleet.redis.sentinels, 1) if fleet.topology == "sentinel" else []
    with _island(fleet, [primary, *sentinels], random):
        _wait_for_promotion(fleet, replicas)
    _take_back(fleet, primary, replicas)


def strand_minority(fleet, random):
    with _island(fleet, random.sample(fleet.redis.servers, 2), random):
        time.sleep(random.uniform(0, TTL / 2))


def shift_majorities(fleet, random):
    """Each pod sees another three of the five servers."""
    with contextlib.ExitStack() as rules:
        for pod in fleet.pods:
            hidden = set(random.sample(fleet.redis.servers, 2))
            rules.enter_context(fleet.network.black_hole(between({pod.sidecar}, hidden)))
        time.sleep(random.uniform(TTL / 2, TTL * 1.5))


def move_slots(fleet, random):
    """Key by key, so that a lock and Sidelock's records in its slot are apart for a while."""
    cluster = fleet.redis
    for key in (PREFIX + "leader", PREFIX + random.choice(NAMES)):
        source = cluster.primary_of(key)
        target = random.choice([other for other in cluster.primaries if other is not source])
        migration = cluster.migration(key, target)
        keys = migration.keys_left()
        for moving in random.sample(keys, len(keys)):
            time.sleep(random.uniform(0, TTL / 6))
            migration.move(moving)
        time.sleep(random.uniform(0, TTL / 6))
        migration.finish()
        fleet.note("event", "slot-move")


_ANYWHERE = (flush_scripts, pause_redis, restart_empty, restart_stale)
_FAILOVERS = (promote_stale_replica, strand_old_primary, fail_over_as_planned)
REDIS_FAULTS = {
    "single": (*_ANYWHERE, stop_redis),
    "sentinel": (*_ANYWHERE, *_FAILOVERS),
    "cluster": (*_ANYWHERE, *_FAILOVERS, move_slots),
    "redlock": (*_ANYWHERE, stop_redis, strand_minority, shift_majorities),
}


def _detect_failures_in(fleet, seconds):
    _persist(lambda: fleet.redis.detect_failures_in(seconds) is None, "Redis to answer")


def _strike_group(fleet, fault, random):
    """Failures are detected quickly only while that is the point, so that load alone promotes
    nobody. A failover that Redis itself does not go through with is counted, and is no failure."""
    quick = fault in (pause_redis, *_FAILOVERS)
    if quick:
        _detect_failures_in(fleet, QUICK_DETECTION)
    try:
        fault(fleet, random)
    except (redis.RedisError, AssertionError):
        if fault not in _FAILOVERS:
            raise
        fleet.note("event", "abandoned-failover")
    _detect_failures_in(fleet, RECOVERY_DETECTION)
    _persist(lambda: _is_whole(fleet), "Redis to recover")
    _detect_failures_in(fleet, DETECTION)


def strike(fleet, fault, random):
    """Returns when Redis is whole again."""
    fails_over = fleet.topology in ("sentinel", "cluster")
    keeps_writes = fault in (flush_scripts, move_slots) or (fault is pause_redis and not fails_over)
    fleet.note("forgetful", "off" if keeps_writes else "on")
    if fails_over:
        _strike_group(fleet, fault, random)
    else:
        fault(fleet, random)
    fleet.note("forgetful", "off")

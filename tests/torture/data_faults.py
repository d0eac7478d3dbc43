"""What befalls a server's data or its clock while it goes on running.

Each fault takes (fleet, target, random). It strikes beside another, which may stop, restart or
promote these servers at any moment, so it uses connections of its own and passes over the dead.
"""

import contextlib
import time

import redis

from torture.fleet import TTL
from torture.pod_faults import linger
from torture.visitors import unnoticed


def _tell(servers, *command):
    for server in servers:
        with contextlib.suppress(redis.RedisError), server.connect() as client:
            client.execute_command(*command)


def flush_scripts(fleet, _target, _random):
    _tell(fleet.redis.servers, "SCRIPT", "FLUSH")


def flush(fleet, target, random):
    """A replica refuses, unless it has been promoted."""
    with unnoticed(fleet, random):
        _tell(target.servers, random.choice(["FLUSHALL", "FLUSHDB"]))


def _limit_memory(servers, size, policy):
    _tell(servers, "CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", size)
    # Redis evicts before it runs a command.
    _tell(servers, "PING")


def evict(fleet, target, random):
    """With a limit of one byte, Redis evicts all that it may and then refuses writes."""
    _limit_memory(target.servers, 1, random.choice(["volatile-lru", "allkeys-random"]))
    linger(random)
    _limit_memory(target.servers, 0, "noeviction")


def evict_and_undo(fleet, target, random):
    """No setting shows afterwards that it happened."""
    with unnoticed(fleet, random):
        _limit_memory(target.servers, 1, random.choice(["volatile-ttl", "allkeys-lru"]))
        _limit_memory(target.servers, 0, "noeviction")


def _step(fleet, target, random, seconds):
    """The clock stays where it is put, so the servers' clocks come to differ."""
    with unnoticed(fleet, random):
        for server in random.choice([target.primaries, target.servers, fleet.redis.servers]):
            server.clock.step(seconds)
        fleet.note("event", "clock-step", f"{seconds:+.3f}")
    # A step that the next one undid before anybody looked would be one that nobody can see.
    time.sleep(TTL / 2)


def _some_step(random, longest):
    """Within a lease's margin, a part of a lease, or far more than one."""
    return random.choice([random.uniform(0, TTL / 60), random.uniform(0, TTL), *[longest] * 2])


def step_clock_ahead(fleet, target, random):
    _step(fleet, target, random, _some_step(random, 60))


def step_clock_back(fleet, target, random):
    """A Cluster's node votes in no election until its clock has passed its last vote again."""
    longest = 2.5 * TTL if fleet.topology == "cluster" else 3600
    _step(fleet, target, random, -_some_step(random, longest))

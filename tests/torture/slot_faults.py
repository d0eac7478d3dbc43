"""Moves of a Cluster's slots. Each fault takes (fleet, target, random).

A move is always finished, as Sidelock assumes. So none meets a failover, which would abandon it.
"""

import time

from support.topologies import ask
from torture.fleet import NAMES, PREFIX, RECORD, TTL
from torture.network import across
from torture.recovery import persist


def _move(fleet, key, random, destination=None, pace=TTL / 6):
    """Key by key, so that the keys of one slot are apart for a while. Returns where it was."""
    cluster = fleet.redis
    persist(lambda: cluster.wait_until_agreed() is None, "the nodes to agree")
    source = cluster.primary_of(key)
    destination = destination or random.choice([n for n in cluster.primaries if n is not source])
    migration = persist(lambda: cluster.migration(key, destination), "a move to begin")
    fleet.note("event", "slot-move", key, source.folder.name, destination.folder.name)
    keys = persist(lambda: [migration.keys_left()], "the slot's keys")[0]
    for moving in random.sample(keys, len(keys)):
        time.sleep(random.uniform(0, pace))
        persist(lambda moving=moving: migration.move(moving) is None, f"{moving} to move")
    time.sleep(random.uniform(0, pace))
    persist(lambda: migration.finish() is None, "the move to end")
    return source


def move_slots(fleet, target, random):
    """Those of two locks, and one that holds a record of Sidelock's own."""
    records = ask(target.primaries[0], "KEYS", RECORD + "*")
    locks = [PREFIX + "leader", PREFIX + random.choice(NAMES)]
    for key in locks + random.sample(records, min(len(records), 1)):
        _move(fleet, key, random)


def move_slot_while_settling(fleet, _target, random):
    """A pod is cut off and cannot write its lock back, before the slot leaves and maybe returns."""
    key = PREFIX + "leader"
    source = fleet.redis.primary_of(key)
    with fleet.some_pod(random) as pod, fleet.network.black_hole(across({pod.sidecar})):
        ask(source, "FLUSHALL")
        _move(fleet, key, random, pace=TTL / 20)
        if random.random() < 0.5:
            _move(fleet, key, random, source, pace=TTL / 20)
        time.sleep(TTL / 2)

"""Which faults each topology meets, and how two of them strike Redis at once."""

import concurrent.futures
import dataclasses
import time
from random import Random

from torture import data_faults as data
from torture import server_faults as server
from torture import slot_faults as slot
from torture.fleet import NAMES, PREFIX, TTL
from torture.named import Named
from torture.recovery import TROUBLE, detect_failures_in, elects, persist, recover

# Below the TTL, so that a successor is promoted while leases from the old primary are valid.
QUICK_DETECTION = 1.0

_ANYWHERE = (
    server.pause_redis,
    server.restart_empty,
    server.restart_stale,
    server.restart_with_sidecars,
    server.forget_a_longer_lease,
)
_FAILOVERS = (
    server.promote_stale_replica,
    server.strand_old_primary,
    server.replace_replica_in_failover,
)
_NEED_QUICK_DETECTION = (server.pause_redis, server.fail_over_as_planned, *_FAILOVERS)
_NAMED = (*_ANYWHERE, *_FAILOVERS, server.follow_promotion_late, server.point_name_at_stranger)
_ELECTED = (*_ANYWHERE, *_FAILOVERS, server.fail_over_as_planned)
# One of these strikes at a time.
SERVER_FAULTS = {
    "single": (*_ANYWHERE, server.stop_redis),
    "named": _NAMED,
    "anonymous": _NAMED,
    "sentinel": _ELECTED,
    "cluster": (*_ELECTED, slot.move_slots, slot.move_slot_while_settling),
    "redlock": (*_ANYWHERE, server.stop_redis, server.strand_minority, server.shift_majorities),
}
# One of these strikes beside it.
DATA_FAULTS = (
    data.flush_scripts,
    data.flush,
    data.evict,
    data.evict_and_undo,
    data.step_clock_ahead,
    data.step_clock_back,
)
# Sidelock outlasts these, and what follows them, only if a live sidecar remembers the past.
NEED_AN_ELDER = (data.step_clock_ahead, data.step_clock_back, server.forget_a_longer_lease)


@dataclasses.dataclass
class Target:
    """The servers that a fault is aimed at, with the roles that they had before it."""

    primaries: list
    replicas: list

    @property
    def servers(self):
        return self.primaries + self.replicas


def _some_target(fleet, random):
    """Mostly where the lock is that is always held. Under Redlock, a minority or a majority."""
    group = fleet.redis
    if fleet.topology == "redlock":
        return Target(random.sample(group.servers, random.randint(1, len(group.servers))), [])
    if isinstance(group, Named):
        return Target([group.primary], [group.replica])
    name = "leader" if random.random() < 0.6 else random.choice(NAMES)
    primary = group.primary_of(PREFIX + name)
    if fleet.topology == "cluster":
        return Target([primary], group.replicas_of(primary))
    return Target([primary], [each for each in group.servers if each is not primary])


def _keeps_writes(fleet, fault):
    harmless = (data.flush_scripts, slot.move_slots)
    return fault in harmless or (fault is server.pause_redis and not elects(fleet))


def _attempt(fleet, fault, target, delay, random):
    """A fault that Redis does not go through with is counted, and is no failure."""
    time.sleep(delay)
    fleet.note("fault", fault.__name__, *(each.folder.name for each in target.primaries))
    try:
        fault(fleet, target, random)
    except TROUBLE as error:
        fleet.note("abandoned", fault.__name__, ascii(error)[:300])


def strike(fleet, faults, random):
    """Strikes with one fault or two. Returns when Redis is whole again.

    Failures are detected quickly only while that is the point, so that load alone promotes nobody.
    """
    if not all(_keeps_writes(fleet, fault) for fault in faults):
        fleet.note("forgetful", "on")
    if len(faults) > 1:
        fleet.note("event", "two-at-once")
    targets = [persist(lambda: _some_target(fleet, random), "a target") for _ in faults]
    delays = [0, random.uniform(0, TTL) * random.random()][: len(faults)]
    # The fault that stops servers is mostly the first to begin, as it is the longer one.
    if random.random() < 0.25:
        delays.reverse()
    if elects(fleet) and {*_NEED_QUICK_DETECTION} & {*faults}:
        detect_failures_in(fleet, QUICK_DETECTION)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        attempts = [
            threads.submit(_attempt, fleet, *each, Random(random.random()))
            for each in zip(faults, targets, delays, strict=True)
        ]
    for attempt in attempts:
        attempt.result()
    fleet.spare.kill()
    recover(fleet)
    fleet.note("forgetful", "off")

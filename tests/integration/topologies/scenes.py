"""Steps that the scenarios on several topologies share."""

import itertools
import re

from support.api import Code, pb
from support.client import BusyError, refused
from support.transport import RpcError
from support.waiting import now, stays_true, wait_until

# Short enough to wait for, and long enough that a lease rides out a failover on a loaded machine.
LEASE = {"ttl": "6s", "settle": "6s"}
SETTLE = 6


def pods(world, where, count=2, **flags):
    """Sessions on sidecars of their own, which all wait out any settling together."""
    sidecars = [world.sidecar(where, wait="socket", **flags) for _ in range(count)]
    for sidecar in sidecars:
        sidecar.wait_for_state(pb.REDIS_STATE_READY)
    return [sidecar.session() for sidecar in sidecars]


def pods_and_a_frozen_one(world, where, count=2):
    """The last pod, whose session is not returned, makes each roll call wait for all of SETTLE."""
    *sessions, absent = pods(world, where, count + 1, **LEASE)
    absent.pod.pause()
    return sessions


def hand_over(holder, waiter, name="stock"):
    """Under the default TTL, only a message can wake the waiter within the tests' patience."""
    first = holder.acquire(name)
    waiting = waiter.start_acquire(name)
    wait_until(lambda: holder.pod.inspect(name).waiting, "a waiter in Redis")
    holder.unlock(first)
    second = waiting.result()
    assert second.token > first.token
    waiter.unlock(second)


def works(session, name="stock"):
    session.unlock(session.acquire(name))
    return True


def is_unavailable(sidecar, pattern):
    """The status and a refused try both give the reason."""
    wait_until(lambda: re.search(pattern, sidecar.status().redis.message), repr(pattern))
    with refused(Code.UNAVAILABLE, pattern):
        sidecar.session().acquire("stock", wait=0)
    return True


def is_refused(session, name):
    """Whether a try fails, for whichever reason."""
    try:
        session.unlock(session.acquire(name, wait=0))
    except (BusyError, RpcError):
        return True
    return False


def keeps_lock(holder, lease, rival, name, seconds):
    stays_true(lambda: holder.holds(lease) and is_refused(rival, name), seconds, "the hold")


def ends_before_grant(holder, lease, waiting):
    """The waiter is granted only after the holder was told and had its time to stop."""
    granted = waiting.result(40)
    assert waiting.call.times[0] >= holder.stopped_by(lease)
    assert holder.wait_for_loss(lease)[1] <= waiting.call.times[0] <= now()
    assert granted.token > lease.token
    return granted


def name_on(cluster, primary, prefix="sidelock:"):
    names = (f"name-{number}" for number in itertools.count())
    return next(name for name in names if cluster.primary_of(prefix + name) is primary)


def major_version(server):
    return int(server.client.info("server")["redis_version"].split(".")[0])

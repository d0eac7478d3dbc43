"""A history that the random faults cannot make, as their groups are whole from the start."""

import pytest
import redis

from support.api import Code
from support.client import refused
from support.topologies import SentinelGroup, ask, is_primary
from support.waiting import wait_until
from torture.fleet import TTL
from torture.network import Network, across

pytestmark = pytest.mark.all


def test_a_primary_whose_replica_no_sidecar_ever_saw_does_not_go_on_alone(world):
    network = Network(world)
    group = SentinelGroup(world, network=network)
    old, successor = group.servers
    pod = world.sidecar(group, wait=None, ttl=TTL, settle=TTL)
    network.members.append(pod)
    pod.kill()

    # The sidecar makes its record while the primary is alone, and is gone when the replica comes.
    successor.kill()
    for sentinel in group.sentinels:
        ask(sentinel, "SENTINEL", "RESET", group.name)
    old.restart()
    for sentinel in group.sentinels:
        wait_until(lambda each=sentinel: len(ask(each, "SENTINEL", "SENTINELS", group.name)) == 2)
    pod.start().kill()
    successor.start()
    for sentinel in group.sentinels:
        wait_until(lambda each=sentinel: ask(each, "SENTINEL", "REPLICAS", group.name), timeout=30)

    group.detect_failures_in(1)
    with network.under(across({old, group.sentinels[0], pod}), refuse=True):
        wait_until(lambda: is_primary(successor), timeout=60, ignoring=redis.ConnectionError)
        pod.start(wait="socket")
        with refused(Code.UNAVAILABLE):
            pod.session().acquire("stock", wait=TTL)

"""A history that the checker cannot judge, as it does not know who held a lock unseen."""

import pytest

from support.client import BusyError
from support.topologies import Redlock
from support.transport import RpcError
from torture.network import Network, between

pytestmark = pytest.mark.all


def outcome(call):
    try:
        call.result()
    except BusyError:
        return "busy"
    except RpcError:
        return "unavailable"
    return "granted"


def test_tries_that_split_the_vote_are_not_both_told_busy(world):
    """Or a job that two pods start at the same moment would be skipped in silence."""
    network = Network(world)
    quorum = Redlock(world, network=network)
    pods = [world.sidecar(quorum, wait=None) for _ in range(2)]
    network.members.extend(pods)
    sessions = [pod.restart().session() for pod in pods]
    quorum.servers[4].kill()

    with (
        network.under(between({pods[0]}, quorum.servers[:2]), delay=0.05),
        network.under(between({pods[1]}, quorum.servers[2:]), delay=0.05),
    ):
        for attempt in range(3):
            calls = [session.start_acquire(f"job-{attempt}", wait=0) for session in sessions]
            assert [outcome(call) for call in calls] != ["busy", "busy"]

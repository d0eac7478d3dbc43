"""Version 0.1 and the present one wait in one queue, and read each other's fields."""

import pytest

from integration.trust.contests import wait_until_ready
from integration.trust.kinds import SHARED
from integration.trust.servers import on_each_topology, topology_of
from support.crowd import contend
from support.waiting import now, wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(600)]


@on_each_topology
def test_busy_pods_of_both_versions_take_turns(world, old, new, kind):
    topology = topology_of(world, kind)
    pods = [version.sidecar(topology) for version in (new, old, new, old, new)]
    wait_until_ready(pods)
    gate, *sessions = [pod.session() for pod in pods]

    for fields in ([{}] * 4, [{}, {}, SHARED, SHARED], [{"min_hold": 0.01}] * 4):
        calls = {session: (["stock"], own) for session, own in zip(sessions, fields, strict=True)}
        grants = contend(gate, calls, lambda grants: grants.total() >= 120)

        # Version 0.1 never queues under Redlock.
        queueing = sessions[1::2] if kind == "redlock" else sessions
        assert all(grants[session.pod.identity] >= 4 for session in queueing), (fields, grants)


@pytest.mark.parametrize("closer", ["old", "new"])
def test_a_closed_lock_opens_for_the_old_version_after_a_new_waiter_died(redis, old, new, closer):
    pods = [version.sidecar(redis) for version in ({"old": old, "new": new}[closer], new, old)]
    wait_until_ready(pods)
    first, doomed, last = [pod.session() for pod in pods]
    asked_at = now()
    first.unlock(first.acquire("report", min_hold=2))
    doomed.start_acquire("report")
    wait_until(lambda: redis.client.hexists("sidelock:report", "opens"), "the waiter")
    doomed.pod.kill()

    waiter = last.start_acquire("report")

    waiter.result()
    assert waiter.call.ended_at >= asked_at + 2
    assert doomed.pod.restart().session().busy("report").holder == last.pod.identity

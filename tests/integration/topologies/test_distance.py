"""A pod, a replica or one of Redlock's servers is further away than the rest."""

from types import SimpleNamespace

import pytest

from integration.topologies.scenes import pods, works
from integration.trust.contests import lasting, start_pod
from integration.trust.servers import follow, let_pass, server_of, topology_of
from support.api import pb
from support.crowd import contend
from support.topologies import wait_for_replicas
from support.waiting import wait_until

# Each way. The round trip is longer than the reservation of a waiter that is near.
FAR = 0.175


def route(kind, places):
    urls = [word for place in places for word in place.flags]
    return SimpleNamespace(flags=["--redlock"] * (kind == "redlock") + urls)


@pytest.mark.parametrize("kind", ["single", "redlock"])
@pytest.mark.parametrize("fields", [{}, {"mode": pb.MODE_SHARED}], ids=["writer", "reader"])
def test_a_far_pod_gets_turns_among_near_ones(world, kind, fields):
    topology = topology_of(world, kind)
    wires = [world.proxy(server) for server in topology.primaries]
    gate, *near = pods(world, topology, 3)
    (far,) = pods(world, route(kind, wires), 1)
    for wire in wires:
        wire.delay(FAR)
    calls = dict.fromkeys(near, (["stock"], {})) | {far: (["stock"], fields)}

    grants = contend(
        gate, calls, lambda grants: grants[far.pod.identity] >= 3 or grants.total() >= 1500, 1
    )

    assert min(grants.values()) >= 2 and grants[far.pod.identity] == 3, grants


@pytest.mark.parametrize("ending", ["released", "undone"])
def test_a_release_never_overtakes_its_acquire_on_a_far_redlock_server(world, ending):
    *near, far = topology_of(world, "redlock").primaries
    follow(server_of(world), far)
    wire = world.proxy(far)
    (session,) = pods(world, route("redlock", [*near, wire]), 1, **lasting(6))
    wait_until(
        lambda: all(each.state == pb.REDIS_STATE_READY for each in session.status().redis.servers),
        "the far server to settle",
    )
    lease = session.acquire("warm-up")
    wait_until(far.lock_keys)
    session.unlock(lease)
    if ending == "undone":
        for server in near:
            server.client.hset("sidelock:stock", "redisson:1", 1)
    # Without new connections, the last look goes stale in a sixth of the TTL. An acquire then waits
    # for the next look, which a release has no need of.
    established = wire.links
    wire.black_hole()
    for link in established:
        link.heal()
        link.delay(0.05)
    let_pass(1.1)

    if ending == "undone":
        session.busy("stock")
    else:
        works(session)
    wire.heal()

    session.acquire("later")
    wait_until(lambda: far.client.exists("sidelock:later"), "the far server to catch up")
    assert far.lock_keys() == ["sidelock:later"]


@pytest.mark.parametrize("fate", ["removed", "far"])
def test_short_lived_pods_do_not_wait_anew_for_a_replica(world, fate):
    primary = server_of(world)
    wire = world.proxy(primary)
    replica = server_of(world, "--replicaof", wire.host, wire.port)
    wait_for_replicas(primary, 1)

    def run_job(wait):
        pod = start_pod(world, primary, **lasting(3))
        session = pod.session()
        session.unlock(session.acquire("report", wait=wait))
        pod.stop()

    run_job(wait=None)
    if fate == "removed":
        replica.kill()
    else:
        wire.delay(FAR)

    for _ in range(3):
        run_job(wait=0)

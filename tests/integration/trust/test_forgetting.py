"""One holder, when Redis stays where it is and forgets a lock."""

from integration.topologies.network import Network
from integration.trust.contests import Contests, lasting, start_pod, wait_until_ready
from integration.trust.servers import (
    let_pass,
    memory_squeezed,
    on_each_topology,
    restart_all,
    topology_of,
)
from support.waiting import wait_until


@on_each_topology
def test_a_flush(world, kind):
    network = Network(world)
    topology = topology_of(world, kind, network=network)
    contests = Contests(world, topology).wait_until_ready()
    # A server's age must not stand in for its record.
    wait_until(lambda: topology.primaries[-1].client.info("server")["uptime_in_seconds"] > 5)
    contests.take()
    network.isolate(*contests.to_cut_off)

    for primary in topology.primaries:
        primary.client.flushall()

    contests.play()


@on_each_topology
def test_a_renewal_that_is_the_first_to_meet_an_eviction_keeps_its_lease(world, kind):
    topology = topology_of(world, kind)
    pod = start_pod(world, topology, **lasting(6))
    wait_until_ready([pod])
    session = pod.session()
    lease = session.acquire("stock")
    let_pass(0.1)

    with memory_squeezed(topology.primaries):
        pass
    session.downgrade(lease)

    assert session.holds(lease) and session.inspect("stock").holders[0].token == lease.token


@on_each_topology
def test_an_eviction_by_a_limit_that_is_soon_lifted(world, kind):
    network = Network(world)
    topology = topology_of(world, kind, network=network)
    contests = Contests(world, topology, **lasting(6)).wait_until_ready()
    contests.take()
    network.isolate(*contests.to_cut_off)

    with memory_squeezed(topology.primaries):
        let_pass(2)

    contests.play()


@on_each_topology
def test_a_restart_during_a_rollout_that_shortens_leases(world, kind):
    network = Network(world)
    topology = topology_of(world, kind, network=network)
    contests = Contests(world, topology, holder_flags=lasting(8), **lasting(2)).wait_until_ready()
    contests.take()
    network.isolate(*contests.to_cut_off)

    restart_all(topology.primaries)

    contests.play()

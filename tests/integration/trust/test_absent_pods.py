"""A pod that does not answer the roll call costs --settle, and is named."""

import re

import pytest

from integration.topologies.network import Network
from integration.topologies.scenes import works
from integration.trust.contests import lasting, start_pod, wait_until_ready
from integration.trust.servers import on_each_topology, restart_all, topology_of
from integration.trust.sites import SITES, TAG
from support.api import Code, pb, seconds
from support.client import refused
from support.waiting import PATIENCE, now, wait_until

SETTLE = 8


class Fleet:
    def __init__(self, world, site, prefix):
        self.pods = [start_pod(world, site, prefix=prefix, **lasting(SETTLE)) for _ in range(3)]
        self.absent, self.holder, self.rival = (pod.session() for pod in self.pods)

    def take(self):
        self.forgotten = self.absent.acquire(f"{TAG}forgotten")
        self.kept = self.holder.acquire(f"{TAG}kept")

    def hears_whom_it_waits_for(self):
        pod = self.rival.pod
        only_the_absent = rf"settling.*waits for {self.absent.pod.identity}\b(?!, pod)"

        def named():
            status = pod.status().redis
            return re.search(only_the_absent, status.message) and status

        status = wait_until(named, "the absent pod in the status", SETTLE)
        assert status.state == pb.REDIS_STATE_SETTLING and "--settle 0" not in status.message
        assert seconds(status.settling_for) <= SETTLE * 1.05
        with refused(Code.UNAVAILABLE, only_the_absent):
            self.rival.acquire(f"{TAG}free", wait=0)
        pod.wait_for_log(only_the_absent)


@pytest.mark.parametrize("kind", SITES)
def test_a_pod_that_is_dead_frozen_or_cut_off(world, kind):
    network = Network(world)
    site = SITES[kind](world, network)
    fleets = dead, frozen, cut_off = [Fleet(world, site, f"{name}:") for name in "abc"]
    for fleet in fleets:
        wait_until_ready(fleet.pods)
    for fleet in fleets:
        fleet.take()
    dead.absent.pod.kill()
    frozen.absent.pod.pause()
    network.isolate(cut_off.absent.pod)

    site.fail_over()

    deadline = now() + 1.5 * SETTLE
    for fleet in fleets:
        fleet.hears_whom_it_waits_for()
    waiters = [fleet.rival.start_acquire(f"{TAG}forgotten") for fleet in fleets]
    for fleet, waiter in zip(fleets, waiters, strict=True):
        assert waiter.result(deadline - now()).token > fleet.forgotten.token
        assert waiter.call.ended_at >= fleet.absent.stopped_by(fleet.forgotten)
        assert fleet.holder.holds(fleet.kept)
        (shown,) = fleet.rival.inspect(f"{TAG}kept").holders
        assert (shown.identity, shown.token) == (fleet.holder.pod.identity, fleet.kept.token)


def test_a_check_in_that_was_overtaken_does_not_hide_the_leases_of_a_dead_pod(world, redis):
    wire = world.proxy(redis)
    pod, rival = (start_pod(world, route, **lasting(SETTLE)) for route in (wire, redis))
    wait_until_ready([pod, rival])
    given_up = wire.when_request("is_member", lambda link: link.hold_requests())()
    wait_until(lambda: not given_up.open, "the sidecar to give that connection up")
    session = pod.session()
    lease = session.start_acquire("stock").result()
    pod.kill()
    given_up.heal()
    wait_until(lambda: given_up.finished, "the check-in from before the lease to arrive")
    pod.start()

    redis.client.flushall()

    waiter = rival.session().start_acquire("stock")
    waiter.result(SETTLE + PATIENCE)
    assert waiter.call.ended_at >= session.stopped_by(lease)


def test_cron_pods_wait_once_after_a_restart_that_nobody_saw(world, redis):
    def run_job():
        pod = start_pod(world, redis, **lasting(2))
        assert works(pod.session())
        pod.stop()
        return pod.log

    assert "first use" in run_job()
    snapshot = redis.snapshot()
    redis.kill()
    restarted_at = now()
    redis.restart(snapshot)

    assert "settling" in run_job() and now() >= restarted_at + 2
    assert "settling" not in run_job()


def contents(server):
    return {key: server.client.hgetall(key) for key in server.client.scan_iter()}


@on_each_topology
def test_the_roster_keeps_nothing_of_pods_that_are_gone(world, kind):
    topology = topology_of(world, kind)

    def start(identity):
        return start_pod(world, topology, identity=identity, **lasting(2))

    def stored():
        return [contents(primary) for primary in topology.primaries]

    def members():
        fields = (field for keys in stored() for each in keys.values() for field in each)
        return sum(field.startswith("@") for field in fields)

    survivor, *doomed = pods = [start("survivor"), *(start(f"doomed-{n}") for n in range(4))]
    for pod in pods:
        assert works(pod.session())
    wait_until(lambda: all(pod.identity in str(stored()) for pod in pods), "all on the roster")

    # Two go before an epoch begins, and two after.
    doomed[0].kill()
    doomed[1].stop()
    restart_all(topology.primaries)
    assert works(survivor.session()) and works(doomed[2].session())
    doomed[2].kill()
    doomed[3].stop()

    wait_until(lambda: "doomed" not in str(stored()), "the roster to forget")
    wait_until(lambda: members() == len(topology.primaries), "one entry on each primary")

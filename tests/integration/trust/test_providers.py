"""Each provider is safe by default, or is refused with the setting that accepts it."""

import re
from types import SimpleNamespace

import pytest

from integration.topologies.scenes import hand_over
from integration.trust.contests import Contests, judge, lasting, start_pod, wait_until_ready
from integration.trust.servers import follow, memory_squeezed, promote, server_of
from support.api import Code, pb
from support.client import refused
from support.paths import program
from support.providers import PROVIDERS, Provider
from support.waiting import wait_until

NO_POLICY = dict.fromkeys(["maxmemory", "maxmemory_policy"])
SERVERS = PROVIDERS | {
    "no-policy": Provider(info=NO_POLICY, can_evict=True),
    "no-eviction-count": Provider(info=NO_POLICY | {"evicted_keys": None}, can_evict=True),
    "no-info-in-scripts": Provider(refused_in_scripts=("info",), can_evict=True),
}
# What each refusal must say cannot be seen.
REFUSED = {
    "enterprise": "failover cannot be seen",
    "enterprise-6.2": "failover cannot be seen",
    "enterprise-sharded": "failover cannot be seen",
    "elasticache-serverless": "failover cannot be seen",
    "envoy": "INFO",
    "no-eviction-count": "eviction cannot be seen",
    "no-info-in-scripts": "cannot be seen",
}
WITHOUT_IDENTITY = ["dragonfly", "kvrocks"]
WHOLLY_VISIBLE = ["azure-cache", "elasticache", "haproxy", "no-policy"]
ONE_SLOT = "{sidelock}:"


class Service:
    """A provider's address, with a second way in that can be cut off."""

    def __init__(self, world, name):
        self._world, self._name = world, name
        self.server = self.new_server()
        self.wire = world.proxy(self.server)
        self.mimic = world.mimic(self.server, SERVERS[name])
        self.fragile_mimic = world.mimic(self.wire, SERVERS[name])

    def new_server(self):
        limit = ["--maxmemory", "64mb", "--maxmemory-policy", "volatile-lru"]
        return server_of(self._world, *(limit if SERVERS[self._name].can_evict else []))

    def contests(self, **flags):
        one_slot = SERVERS[self._name].sharded
        return Contests(self._world, self.mimic, self.fragile_mimic, one_slot=one_slot, **flags)

    def restart_from_a_snapshot(self, contests):
        snapshot = self.server.snapshot()
        contests.take()
        self.wire.black_hole()
        self.server.restart(snapshot)

    def fail_over_to_a_stale_replica(self, contests):
        successor = follow(self.new_server(), self.server)
        promote(successor)
        contests.take()
        if self._name == "haproxy":
            self.mimic.target = successor
            self.wire.target = SimpleNamespace(port=self._world.port())
        else:
            self.wire.black_hole()
            self.mimic.fail_over(successor)

    def come_back_empty(self, contests):
        contests.take()
        self.wire.black_hole()
        self.server.restart()

    def evict(self, contests):
        contests.take()
        self.wire.black_hole()
        with memory_squeezed([self.server]):
            pass


def refusal_of(pod):
    """Waits until it grants or refuses, and gives the message of a refusal."""

    def decided():
        status = pod.status().redis
        refuses = status.state == pb.REDIS_STATE_UNAVAILABLE and "--" in status.message
        return (refuses or status.state == pb.REDIS_STATE_READY) and status

    return wait_until(decided, "the sidecar's verdict on Redis").message


def doctor(world, pod):
    """What the command prints, and the promises that it says hold."""
    printed = world.run(program("sidelock"), "doctor", env=pod.client_env)
    findings = pod.control.call("Diagnose").findings
    promises = {each.subject: each for each in findings if each.subject.startswith("promise: ")}
    assert "promise: one holder" in promises
    claimed = [name for name, each in promises.items() if each.severity == pb.SEVERITY_OK]
    return printed, {name.removeprefix("promise: ") for name in claimed}


@pytest.mark.parametrize("name", SERVERS)
def test_by_default_it_is_safe_or_refused_by_name(world, name):
    faults = (Service.fail_over_to_a_stale_replica, Service.restart_from_a_snapshot, Service.evict)
    services = [Service(world, name) for _ in faults]
    pod = start_pod(world, services[0].mimic, **lasting(2))

    if refusal := refusal_of(pod):
        assert name in REFUSED, refusal
        assert REFUSED[name] in refusal and "--trust-provider" in refusal
        with refused(Code.UNAVAILABLE, re.escape(REFUSED[name]) + ".*--trust-provider"):
            pod.session().acquire("stock", wait=0)
        printed, claimed = doctor(world, pod)
        assert printed.returncode != 0 and "--trust-provider" in printed.stdout
        assert "one holder" not in claimed
    else:
        pod.stop()
        fleets = [service.contests() for service in services]
        struck = {}
        for service, contests, fault in zip(services, fleets, faults, strict=True):
            fault(service, contests.wait_until_ready())
            struck |= {f"{fault.__name__}, {key}": each for key, each in contests.begin().items()}
        judge(struck)
        assert name not in REFUSED


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_provider_works_when_it_is_trusted(world, name):
    service = Service(world, name)
    contests = service.contests(trust_provider=True).wait_until_ready()

    printed, claimed = doctor(world, contests.pods[0])
    assert "one holder" not in claimed and "the holder hears first" not in claimed, printed.stdout

    # No server can hide that the record is gone.
    service.come_back_empty(contests)
    contests.play()


@pytest.mark.parametrize("name", WITHOUT_IDENTITY + WHOLLY_VISIBLE)
def test_doctor_says_what_it_can_see(world, name):
    pod = start_pod(world, Service(world, name).mimic, **lasting(2))
    wait_until_ready([pod])

    printed, claimed = doctor(world, pod)

    assert ("run_id" in printed.stdout) == (name in WITHOUT_IDENTITY), printed.stdout
    assert name in WITHOUT_IDENTITY or "one holder" in claimed, printed.stdout


@pytest.mark.parametrize("name", ["enterprise-sharded", "elasticache-serverless"])
def test_a_server_that_keeps_a_script_in_one_slot_names_the_prefix_to_use(world, name):
    mimic = Service(world, name).mimic
    flags = lasting(2) | {"trust_provider": True}
    pod = start_pod(world, mimic, **flags)

    session = pod.session()

    def refusal():
        with refused(Code.UNAVAILABLE) as caught:
            session.acquire("stock", wait=0.5)
        return caught.value.message

    wait_until(lambda: f"--prefix '{ONE_SLOT}'" in refusal(), "a refusal that names the prefix")
    printed, _ = doctor(world, pod)
    assert printed.returncode != 0 and ONE_SLOT in printed.stdout

    hand_over(*(start_pod(world, mimic, prefix=ONE_SLOT, **flags).session() for _ in range(2)))

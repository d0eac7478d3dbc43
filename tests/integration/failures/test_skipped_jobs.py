"""A lock stays closed if a client has earned that, through any restart, and otherwise not."""

import pytest

from integration.topologies.scenes import pods
from integration.trust.contests import lasting, wait_until_ready
from integration.trust.servers import on_each_topology, topology_of
from support.api import Code, pb, seconds
from support.client import refused
from support.link import Link
from support.waiting import wait_until

MODES = {"exclusive": {}, "shared": {"mode": pb.MODE_SHARED}, "permit": {"permits": 1}}


@pytest.mark.parametrize("mode", MODES)
def test_a_grant_that_cannot_be_taken_back_is_never_busy_and_lasts_one_ttl(
    world, redis, proxy, sidecar, mode
):
    first, retry = world.sidecar(proxy, ttl="4s").session(), sidecar.session()
    first.unlock(first.acquire("warm-up"))
    proxy.when_request("sidelock:report", Link.hold_replies)
    first.start_acquire("report", min_hold=1800, crash_delay=1800, **MODES[mode])
    wait_until(lambda: redis.client.exists("sidelock:report"))

    first.pod.kill()

    assert 0 < redis.client.pttl("sidelock:report") <= 4000
    with refused(Code.UNAVAILABLE, "not been given"):
        retry.acquire("report", wait=0)
    retry.acquire("report")


class Jobs:
    """Leases of each mode, which leave their locks closed when they end."""

    def __init__(self, pod, stem, modes):
        self._tidy, self._crashing = pod.session(), pod.session()
        self._leases, self.names = [], []
        for mode in modes:
            self.names += [f"{stem}/min_hold/{mode}", f"{stem}/crash_delay/{mode}"]
            self._leases.append(self._tidy.acquire(self.names[-2], min_hold=600, **MODES[mode]))
            self._crashing.acquire(self.names[-1], crash_delay=600, **MODES[mode])

    def end(self):
        self._crashing.close()
        return [self._tidy.start_release(lease) for lease in self._leases]


@on_each_topology
def test_closed_locks_are_written_back_when_redis_restarts(world, kind):
    topology = topology_of(world, kind)
    primaries = topology.primaries
    owner, rival = pods(world, topology, **lasting(3))
    modes = [mode for mode in MODES if (kind, mode) != ("redlock", "permit")]
    earlier, meanwhile = Jobs(owner.pod, "earlier", modes), Jobs(owner.pod, "meanwhile", modes)
    earlier.end()
    wait_until(lambda: all(rival.inspect(name).holders[0].gone for name in earlier.names))

    for server in primaries:
        server.kill()
    meanwhile.end()
    wait_until(lambda: owner.status().held == 0, "the jobs to end")
    for server in primaries:
        server.restart()

    # These ask from the first moment, and would get through any gap.
    waiters = {name: rival.start_acquire(name) for name in earlier.names + meanwhile.names}
    rival.acquire("another")
    wait_until_ready([rival.pod])
    for name, waiter in waiters.items():
        busy = rival.busy(name)
        assert busy.holder == owner.pod.identity and 500 < seconds(busy.remaining_ttl) <= 600
        assert not waiter.done

"""With every pod alive, holders keep their locks and grants go on long before --settle is over."""

import functools

import pytest

from integration.trust.contests import wait_until_ready
from integration.trust.deployments import PROMPT, Deployment, sharing
from integration.trust.kinds import EveryKind
from integration.trust.sites import SITES, TAG, Sentinels
from support.api import pb
from support.client import BusyError
from support.transport import RpcError
from support.waiting import now, still_waiting, wait_until
from support.world import World

PROBE = f"{TAG}probe"


class Fleets(Deployment):
    """`holder`, `rival` and `idle` are one fleet, and `lone` is the whole of another."""

    def __init__(self, world, site):
        super().__init__(world, site)
        self.holder, self.rival, self.idle = (self.start("main") for _ in range(3))
        self.lone = self.start("lone")
        wait_until_ready([self.holder, self.rival, self.idle, self.lone])

    def _is_granted(self, session, fleet):
        """A primary that has just been replaced may grant a little longer, which does not count."""
        lease = session.acquire(PROBE, wait=0.5)
        stored = self.site.primary.client.hget(f"{fleet}:{PROBE}", "token")
        session.release(lease)
        return stored == str(lease.token)

    def ride_out(self, event):
        rival, neighbour = self.rival.session(), self.lone.session()
        holdings = {
            rival: EveryKind(self.holder.session(), TAG),
            neighbour: EveryKind(self.lone.session(), TAG),
        }
        waiter = rival.start_acquire(f"{TAG}plain")

        event()

        deadline = now() + PROMPT
        for session, fleet in ((rival, "main"), (neighbour, "lone")):
            granted = functools.partial(self._is_granted, session, fleet)
            wait_until(granted, f"a grant in {fleet}", deadline - now(), (RpcError, BusyError))
        assert rival.release(waiter).result == pb.RELEASE_RESULT_CANCELLED
        for other, held in holdings.items():
            held.exclude(other)
            held.pass_to(other)
        self.site.mend()


@pytest.fixture(scope="module")
def shared_fleets(request):
    with World() as world:
        kind = request.param
        site = Sentinels(world, replicas=3) if kind == "sentinel" else SITES[kind](world)
        yield Fleets(world, site)


@pytest.fixture
def fleets(shared_fleets):
    yield shared_fleets
    shared_fleets.print_logs()
    for pod in (shared_fleets.holder, shared_fleets.rival, shared_fleets.lone):
        pod.hang_up_clients()


def on(*kinds):
    return pytest.mark.parametrize("shared_fleets", sharing("roll-call", kinds), indirect=True)


with_a_successor = on("sentinel", "cluster", "moved-name")


@on(*SITES)
def test_a_flush(fleets):
    fleets.ride_out(fleets.site.primary.client.flushall)


@on(*SITES)
@pytest.mark.parametrize("data", ["empty", "old-snapshot", "whole"])
def test_a_restart(fleets, data):
    site = fleets.site
    old = site.primary.snapshot() if data == "old-snapshot" else None
    fleets.ride_out(lambda: site.restart(site.primary.snapshot() if data == "whole" else old))


@with_a_successor
def test_a_planned_failover(fleets):
    fleets.ride_out(fleets.site.fail_over)


@with_a_successor
def test_a_primary_that_is_killed_and_replaced(fleets):
    fleets.ride_out(lambda: fleets.site.fail_over(killed=True))


@on(*SITES)
def test_a_rollout_just_before_costs_nothing(fleets):
    def replace(pod):
        successor = fleets.start("main")
        successor.session().acquire(f"{TAG}{successor.identity}", wait=PROMPT)
        successor.hang_up_clients()
        pod.stop()
        return successor

    fleets.holder, fleets.rival, fleets.idle = map(
        replace, (fleets.holder, fleets.rival, fleets.idle)
    )

    fleets.ride_out(lambda: fleets.site.fail_over(killed=True))


@on("cluster")
def test_a_slot_that_moves(fleets):
    fleets.ride_out(fleets.site.move_slot)


@on("cluster")
def test_a_slot_that_moves_pauses_no_other(fleets):
    site, holder, rival = fleets.site, fleets.holder.session(), fleets.rival.session()
    source = site.primary
    lease = holder.acquire(f"{TAG}held")
    # This keeps the roll call open for as long as the test needs.
    fleets.idle.pause()
    try:
        site.move_slot()

        paused = rival.start_acquire(PROBE)
        for primary in (source, site.primary):
            rival.unlock(rival.acquire(site.another_name_on(primary, "main:"), wait=PROMPT / 2))
        still_waiting(paused)
    finally:
        fleets.idle.resume()
    assert paused.result(PROMPT).token > lease.token
    assert rival.busy(f"{TAG}held").holder == holder.pod.identity and holder.holds(lease)

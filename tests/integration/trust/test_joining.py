"""Pods come and go, and sidecars restart, with no pause."""

import pytest

from integration.trust.contests import wait_until_ready
from integration.trust.deployments import PROMPT, Deployment, sharing
from integration.trust.sites import SITES
from support.api import pb
from support.world import World


class Fleets(Deployment):
    """Each fleet is for one test, and has had its first use."""

    def __init__(self, world, site):
        super().__init__(world, site)
        sizes = {"growing": 1, "cron": 1, "alone": 1, "accompanied": 2}
        self.pods = {name: [self.start(name) for _ in range(size)] for name, size in sizes.items()}
        for pods in self.pods.values():
            wait_until_ready(pods)


@pytest.fixture(scope="module", params=sharing("joining", SITES))
def shared_fleets(request):
    with World() as world:
        yield Fleets(world, SITES[request.param](world))


@pytest.fixture
def fleets(shared_fleets):
    yield shared_fleets
    shared_fleets.print_logs()


def test_a_pod_that_starts_is_granted_at_once_and_pauses_nobody(fleets):
    (first,) = fleets.pods["growing"]
    holder = first.session()
    lease = holder.acquire("held")
    log_before = first.log

    for newcomer in [fleets.start("growing").session() for _ in range(3)]:
        assert newcomer.acquire(newcomer.pod.identity, wait=PROMPT).token > 0
        assert newcomer.busy("held").holder == first.identity

    assert holder.holds(lease)
    assert "settling" not in first.log.removeprefix(log_before)


def test_cron_pods_that_never_meet_do_not_wait(fleets):
    (pod,) = fleets.pods["cron"]
    tokens = []
    for _ in range(4):
        pod.stop()
        pod = fleets.start("cron")
        session = pod.session()
        lease = session.acquire("report", wait=PROMPT)
        session.unlock(lease)
        tokens.append(lease.token)
    assert tokens == sorted(set(tokens))


@pytest.mark.parametrize("fleet", ["alone", "accompanied"])
def test_a_sidecar_that_restarts_does_not_wait_for_its_predecessor(fleets, fleet):
    pod, *others = fleets.pods[fleet]
    before = pod.session()
    lease = before.acquire("held")

    after = pod.restart(wait="socket").session()

    resumed = after.start_resume(before, lease, "held").result(PROMPT)
    assert resumed.token == lease.token
    for session in (after, *(other.session() for other in others)):
        session.unlock(session.acquire("free", wait=PROMPT))
        assert session.busy("held").holder == pod.identity
    assert after.release(resumed).result == pb.RELEASE_RESULT_RELEASED

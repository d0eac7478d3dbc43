"""Successes and values, when Redis forgets or is away, and when sidecars restart."""

import pytest

from integration.process.scraping import scrape
from integration.topologies.scenes import pods
from integration.trust.contests import lasting, wait_until_ready
from integration.trust.servers import let_pass, on_each_topology, restart_all, topology_of
from support.api import Code, pb, seconds
from support.client import refused
from support.transport import RpcError
from support.waiting import now, still_waiting, wait_until

ONCE = {"once": 600}


def run_in_a_pod_that_goes(world, topology, name):
    pod = world.sidecar(topology, **lasting(3))
    session = pod.session(client="report[7]")
    session.unlock(session.acquire(name, **ONCE), succeeded=True)
    pod.stop()
    return pod.identity


def holders(client, name):
    return [(each.client, each.value) for each in client.inspect(name).holders]


def test_a_revoke_that_a_write_back_would_undo_is_refused(world, redis):
    settings = {"ttl": "4s", "settle": "4s"}
    runner, frozen = (world.sidecar(redis, **settings) for _ in range(2))
    session = runner.session()
    session.unlock(session.acquire("report", **ONCE), succeeded=True)
    frozen.pause()
    redis.restart()

    def revoke_once_it_is_back():
        assert runner.control.inspect("report").holders
        try:
            return f"revoked {runner.control.revoke('report')}"
        except RpcError as error:
            return "refused" if "settling" in str(error) else None

    answer = wait_until(revoke_once_it_is_back, "a revoke", ignoring=(RpcError, AssertionError))
    frozen.resume()
    wait_until_ready([runner, frozen])

    # On a slow machine the roll call may be over first. A revoke that says it worked must have.
    if answer == "refused":
        assert runner.control.revoke("report") == 1
    assert session.acquire("report", **ONCE).token > 0


@on_each_topology
def test_a_bystander_writes_back_a_success_whose_pod_is_gone_unless_it_was_revoked(world, kind):
    topology, port = topology_of(world, kind), world.port()
    bystander = world.sidecar(topology, metrics=f"127.0.0.1:{port}", **lasting(3))

    def wait_until_it_remembers(count):
        wanted = {"closed_locks": count, "releases_pending": 0}
        wait_until(lambda: scrape(port).items() >= wanted.items(), f"{count} closed locks")

    began = now()
    runner = run_in_a_pod_that_goes(world, topology, "report")
    ended = now()
    run_in_a_pod_that_goes(world, topology, "revoked")
    wait_until_it_remembers(2)
    operator = world.sidecar(topology, **lasting(3))
    assert operator.control.revoke("revoked") == 1
    operator.stop()
    wait_until_it_remembers(1)

    restart_all(topology.primaries)

    newcomer = world.sidecar(topology, wait="socket", **lasting(3)).session()
    asked = now()
    done = newcomer.start_acquire("report", **ONCE).skipped()
    assert (done.holder, done.client) == (runner, "report[7]")
    assert asked - ended - 1 < seconds(done.age) < now() - began + 1
    assert abs(seconds(done.age) + seconds(done.remaining) - 600) < now() - began
    assert newcomer.acquire("revoked", **ONCE).token > 0
    wait_until_ready([bystander])


@on_each_topology
def test_a_value_and_a_client_are_written_back(world, kind):
    topology = topology_of(world, kind)
    session = world.sidecar(topology, **lasting(3)).session(client="lead[1]")
    session.acquire("leader", value="10.0.0.7:80")
    session.acquire("readers", mode=pb.MODE_SHARED, value="here")
    session.acquire("plain")
    values = {"leader": "10.0.0.7:80", "readers": "here", "plain": ""}

    def are_shown():
        return all(holders(session, name) == [("lead[1]", each)] for name, each in values.items())

    wait_until(are_shown)

    for primary in topology.primaries:
        primary.client.flushall()

    wait_until(are_shown, ignoring=RpcError)


def test_a_sidecar_that_started_later_carries_a_success_that_it_was_told_of(world, redis):
    runner = run_in_a_pod_that_goes(world, redis, "report")
    later = world.sidecar(redis, **lasting(3)).session()
    later.start_acquire("report", **ONCE).skipped()

    redis.restart()

    assert later.start_acquire("report", **ONCE).skipped().holder == runner


def test_a_snapshot_from_during_the_job_does_not_undo_its_success(world, redis):
    runner, bystander = pods(world, redis, **lasting(3))
    lease = runner.acquire("report", **ONCE)
    snapshot = redis.snapshot()
    runner.unlock(lease, succeeded=True)
    bystander.start_acquire("report", **ONCE).skipped()
    runner.pod.stop()

    redis.restart(snapshot)

    bystander.start_acquire("report", **ONCE).skipped()


def test_a_waiter_hears_of_a_success_from_during_an_outage(world, redis):
    runner, other = pods(world, redis, ttl="20s", settle="0")
    lease = runner.acquire("report", **ONCE)
    redis.kill()
    waiter = other.start_acquire("report", **ONCE)
    with refused(Code.UNAVAILABLE):
        runner.release(lease, succeeded=True)
    assert not waiter.done
    other.pod.pause()

    # Nothing is written back without --settle, but Redis has never heard of this success.
    redis.restart()
    wait_until(lambda: redis.client.hexists("sidelock:report", "done"))
    other.pod.resume()

    assert seconds(waiter.skipped().age) >= 1


def test_a_waiter_takes_over_from_a_runner_that_is_cut_off(world, proxy, sidecar):
    runner, other = world.sidecar(proxy, ttl="2s").session(), sidecar.session()
    lease = runner.acquire("report", **ONCE)
    waiter = other.start_acquire("report", **ONCE)
    proxy.black_hole()
    runner.wait_for_loss(lease)

    assert runner.release(lease, succeeded=True).result == pb.RELEASE_RESULT_LOST
    proxy.heal()

    assert waiter.result().token > lease.token


@pytest.mark.parametrize("moment", ["confirmed", "unconfirmed", "released before"])
def test_a_success_counts_when_its_release_is_repeated_after_a_restart(
    world, proxy, sidecar, moment
):
    before, other = world.sidecar(proxy).session(), sidecar.session()
    lease = before.acquire("report", **ONCE)
    granted = now()
    waiter = other.start_acquire("report", **ONCE)
    let_pass(2 if moment == "confirmed" else 0)
    if moment == "released before":
        before.unlock(lease, succeeded=True)
    after = before.pod.restart().session()

    proxy.hold_requests()
    resuming = after.start_resume(before, lease, "report", **ONCE)
    if moment == "confirmed":
        proxy.heal()
        resuming.result()
        still_waiting(waiter)
    release = after.start_release(resuming, succeeded=True)
    wait_until(lambda: resuming.done)
    proxy.heal()
    release.result()

    waiter.skipped()
    # Its time still counts from the first grant.
    asked = now()
    done = other.start_acquire("report", **ONCE).skipped()
    assert seconds(done.remaining) < 600 - (asked - granted) + 1.5


def test_under_redlock_a_success_needs_no_particular_server(world):
    topology = topology_of(world, "redlock")
    runner = run_in_a_pod_that_goes(world, topology, "report")
    first, second, _ = topology.primaries
    first.kill()
    second.client.delete("sidelock:report")

    other = world.sidecar(topology, **lasting(3)).session()

    assert other.start_acquire("report", **ONCE).skipped().holder == runner

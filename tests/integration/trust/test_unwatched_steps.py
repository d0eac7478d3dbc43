"""Redis's clock steps ahead while every sidecar that could see it is dead or cut off."""

import pytest

from integration.topologies.network import Network
from integration.trust.contests import TTL, lasting, start_pod, wait_until_ready
from integration.trust.servers import let_pass, topology_of
from support.client import BusyError
from support.providers import PROVIDERS
from support.transport import RpcError
from support.waiting import PATIENCE, now, stays_true, wait_until

RECORD = "sidelock:__sidelock__"


@pytest.fixture
def redis(world):
    return world.redis(steppable=True)


def ready_pods(world, *routes):
    pods = [start_pod(world, route, **lasting(TTL)) for route in routes]
    wait_until_ready(pods)
    return pods


def assert_waits_for(pod, session, lease, ttl=TTL):
    """It asks again and again, as a waiter would sleep through a short gap."""
    rival = pod.session()
    refusals = (BusyError, RpcError)
    wait_until(lambda: rival.acquire("stock", wait=0), "a grant", 2 * ttl + PATIENCE, refusals)
    assert now() >= session.stopped_by(lease)


def test_a_restarted_sidecar_that_missed_its_first_answer_notices_a_step(world, redis):
    wire = world.proxy(redis)
    [pod] = ready_pods(world, wire)
    session = pod.session()
    lease = session.acquire("stock")
    pod.kill()
    wire.when_request("is_new", lambda link: link.hold_replies())
    pod.start(wait="socket")
    wait_until(lambda: redis.client.hget(RECORD, "size") == "2", "the successor's entry")
    wire.refuse()

    redis.clock.step(60)

    wire.heal()
    assert_waits_for(pod, session, lease)


def test_no_step_hides_in_a_slow_first_answer(world, redis):
    """With a short TTL, the sidecar would give up on an answer that is slow enough for this."""
    ttl, delay = 30, 4
    wire = world.proxy(redis)
    holder = start_pod(world, redis, **lasting(ttl))
    wait_until_ready([holder])
    has_asked = wire.when_request("is_new", lambda link: link.hold_requests())
    rival = start_pod(world, wire, **lasting(ttl))
    link = has_asked()
    let_pass(delay)
    session = holder.session()
    lease = session.acquire("stock")
    holder.kill()
    # The sidecar's second check-in is the first that can show a step.
    wire.when_request("serial", lambda _: redis.clock.step(delay))

    link.heal()

    assert_waits_for(rival, session, lease, ttl)


def test_a_second_step_does_not_end_the_wait_after_the_first(world, redis):
    """The second is too short to put the roll call before the absent pod's last look."""
    wire, absent = world.proxy(redis), world.proxy(redis)
    holder, rival = ready_pods(world, wire, absent)
    session = holder.session()
    lease = session.acquire("stock")
    absent.refuse()
    stays_true(lambda: session.holds(lease), TTL)
    wire.black_hole()
    newcomer = start_pod(world, redis, **lasting(TTL))
    wait_until(lambda: redis.client.hexists(RECORD, "orphaned"), "the newcomer's wait")
    redis.clock.step(1)
    wait_until(lambda: redis.client.hget(RECORD, "cause") == "clock", "a roll call")
    wait_until(lambda: redis.client.hexists(RECORD, "counted"), "its first look")
    newcomer.kill()

    redis.clock.step(TTL * 0.9)

    absent.heal()
    assert_waits_for(rival, session, lease)


def test_a_pod_that_slept_through_one_step_needs_a_witness_from_after_the_next(world, redis):
    wire, absent = world.proxy(redis), world.proxy(redis)
    holder, rival = ready_pods(world, wire, absent)
    absent.refuse()
    wait_until(lambda: redis.client.hget(RECORD, "size") == "1", "the rival to lapse")
    redis.clock.step(1)
    wait_until(lambda: redis.client.hget(RECORD, "cause") == "clock", "a roll call")
    session = holder.session()
    lease = session.start_acquire("stock").result(TTL + PATIENCE)
    absent.when_request("latest", lambda link: link.hold_replies())
    absent.heal()
    wait_until(lambda: redis.client.hget(RECORD, "size") == "2", "the rival's entry")
    absent.refuse()
    wait_until(lambda: len({*redis.client.hmget(RECORD, "witnessed", "changes")}) == 1)
    wire.black_hole()

    redis.clock.step(TTL * 0.75)

    absent.heal()
    assert_waits_for(rival, session, lease)


def test_the_wait_for_admission_outlasts_a_lease_that_was_renewed_during_it(world, redis):
    wire = world.proxy(redis)
    holder, member = ready_pods(world, wire, redis)
    first_session = holder.session()
    first_lease = first_session.acquire("stock")
    member.session().acquire("other")
    member.kill()
    session = holder.restart(wait="socket").session()
    lease = session.start_resume(first_session, first_lease, "stock").result()
    stays_true(lambda: session.holds(lease), TTL * 0.7)
    wire.black_hole()

    redis.clock.step(60)

    assert_waits_for(start_pod(world, redis, **lasting(TTL)), session, lease)


@pytest.mark.parametrize("proof", ["late", "in time"])
def test_a_wait_that_outlives_a_broken_connection_does_not_outlive_a_step(world, redis, proof):
    """Without a run_id, a connection that has lasted is the proof that Redis lost nothing."""
    mimic = world.mimic(redis, PROVIDERS["dragonfly"])
    wires = holder_wire, flaky_wire, steady_wire = [world.proxy(mimic) for _ in range(3)]
    holder, flaky, steady, dead = ready_pods(world, *wires, mimic)
    session = holder.session()
    lease = session.acquire("stock")
    dead.kill()
    flaky_wire.cut()
    wait_until(lambda: redis.client.hexists(RECORD, "closed"), "a wait for the dead pod")
    let_pass(TTL * 0.6)
    holder_wire.black_hole()
    flaky_wire.refuse()

    def reconnect_and_die():
        epoch = redis.client.hget(RECORD, "epoch")
        flaky_wire.when_request("doubt", lambda link: link.drop_replies())
        flaky_wire.heal()
        wait_until(lambda: redis.client.hget(RECORD, "epoch") != epoch, "a new epoch")
        flaky.kill()

    if proof == "late":
        steady_wire.when_request("same_connection", lambda link: link.black_hole())()
        steady.kill()
        redis.clock.step(60)
        reconnect_and_die()
        start_pod(world, mimic, **lasting(TTL))
        wait_until(lambda: redis.client.hexists(RECORD, "counted"), "a newcomer's first look")
        steady_wire.heal()
    else:
        steady.pause()
        reconnect_and_die()
        steady_wire.hold_replies()
        steady.resume()
        let_pass(TTL / 18)
        steady.kill()
        redis.clock.step(60)
        start_pod(world, mimic, **lasting(TTL))

    wait_until(lambda: not redis.client.hexists(RECORD, "closed"), "the wait", 2 * TTL + PATIENCE)
    assert now() >= session.stopped_by(lease)


def test_a_slot_that_arrives_with_a_late_check_in_does_not_erase_the_step(world):
    cluster = topology_of(world, "cluster", network=Network(world), steppable=True)
    cluster.detect_failures_in(3600)
    primary = cluster.primary_of("sidelock:stock")
    [holder] = ready_pods(world, cluster)
    session = holder.session()
    lease = session.acquire("stock")
    holder.kill()
    (record,) = primary.client.keys("*__sidelock__*record")
    newcomer = start_pod(world, cluster, **lasting(TTL))
    wait_until(lambda: primary.client.hexists(record, "orphaned"), "the newcomer's wait")
    first, last = map(int, primary.client.hget(record, "scope").split("-"))

    def strike(link):
        primary.client.hset(record, "scope", f"{first}-{last - 1}")  # so the last slot arrives
        primary.clock.step(TTL * 0.4)
        link.drop_replies()

    primary.door.when_request("latest", strike)()
    wait_until(lambda: primary.client.hget(record, "closed") == "some", "the late check-in")
    newcomer.kill()

    assert_waits_for(start_pod(world, cluster, **lasting(TTL)), session, lease)


def test_a_step_puts_off_no_wait_to_after_the_present(world, redis):
    """A late check-in that began the wait leaves such a record, if its sidecar then dies."""
    doomed = start_pod(world, redis, **lasting(TTL))
    wait_until(lambda: redis.client.hexists(RECORD, "counted"), "a wait")
    doomed.kill()

    redis.client.hincrby(RECORD, "due", -3600 * 1000)

    ready_pods(world, redis)

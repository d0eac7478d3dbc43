"""Redis's clock steps ahead, which ends keys early, or back, which keeps them and lowers tokens."""

import time

import pytest

from integration.topologies.network import Network
from integration.topologies.scenes import name_on
from integration.trust.contests import TTL, Contests, lasting, start_pod, wait_until_ready
from integration.trust.servers import on_each_topology, restart_all, topology_of
from support.api import pb, seconds
from support.waiting import PATIENCE, now, stays_true, wait_until

HOUR = 3600
RECORD = "sidelock:__sidelock__"


def step(topology, size):
    for server in topology.servers:
        server.clock.step(size)


@on_each_topology
@pytest.mark.parametrize("size", [60, -HOUR], ids=["ahead", "back"])
def test_one_holder_through_a_step(world, kind, size):
    network = Network(world)
    topology = topology_of(world, kind, network=network, steppable=True)
    if kind == "cluster":
        # The nodes time each other by the wall clock, and their failure is another scenario.
        topology.detect_failures_in(2 * HOUR)
    contests = Contests(world, topology).wait_until_ready()
    contests.take()
    network.isolate(*contests.to_cut_off)

    step(topology, size)

    contests.play()


@on_each_topology
def test_a_step_back_keeps_no_lock_of_a_dead_pod(world, kind):
    topology = topology_of(world, kind, steppable=True)
    pods = [start_pod(world, topology, **lasting(TTL)) for _ in range(2)]
    wait_until_ready(pods)
    doomed, rival = (pod.session() for pod in pods)
    modes = {"plain": {}, "revoked": {}, "shared": {"mode": pb.MODE_SHARED}}
    if kind != "redlock":
        modes["pool"] = {"permits": 1}
    leases = {name: doomed.acquire(name, **mode) for name, mode in modes.items()}
    doomed.pod.kill()

    step(topology, -HOUR)

    waiters = {name: rival.start_acquire(name) for name in modes if name != "revoked"}
    assert rival.revoke("revoked") == 1
    waiters["revoked"] = rival.start_acquire("revoked")
    for name, waiter in waiters.items():
        assert waiter.result(TTL + PATIENCE).token > leases[name].token
        assert waiter.call.ended_at >= doomed.stopped_by(leases[name])


def test_two_steps_back_keep_no_lock_that_nobody_asked_for_in_between(world):
    single = topology_of(world, "single", steppable=True)
    pods = [start_pod(world, single, **lasting(TTL)) for _ in range(2)]
    wait_until_ready(pods)
    doomed, rival = (pod.session() for pod in pods)
    doomed.acquire("stock")
    doomed.pod.kill()

    for _ in range(2):
        step(single, -HOUR)
        rival.unlock(rival.start_acquire("other").result(TTL + PATIENCE))

    rival.start_acquire("stock").result(TTL + PATIENCE)


def closed_for(session, name):
    [holder] = session.inspect(name).holders
    return seconds(holder.remaining_ttl)


def test_a_step_back_that_is_told_again_does_not_shorten_a_lock_from_after_it(world):
    redis = world.redis(steppable=True)
    wire = world.proxy(redis)
    closer, absent = (start_pod(world, route, **lasting(TTL)) for route in (redis, wire))
    wait_until_ready([closer, absent])
    wire.refuse()
    redis.clock.step(-HOUR)
    session = closer.session()
    session.unlock(session.start_acquire("cron", min_hold=HOUR / 2).result(TTL + PATIENCE))
    closer.kill()
    redis.restart(redis.snapshot())

    wire.heal()

    absent.wait_for_state(pb.REDIS_STATE_SETTLING)
    wait_until(lambda: "answered" in "".join(redis.client.hvals(RECORD)), "its answer")
    assert closed_for(absent.session(), "cron") > HOUR / 4


def test_a_closed_lock_gets_back_the_time_that_a_clock_ahead_took(world):
    redis = world.redis(steppable=True)
    pod = start_pod(world, redis, **lasting(TTL))
    wait_until_ready([pod])
    session = pod.session()
    session.unlock(session.acquire("cron", min_hold=HOUR))

    redis.clock.step(HOUR / 2)

    wait_until(lambda: closed_for(session, "cron") > HOUR * 0.9, "the write-back")


@on_each_topology
def test_tokens_rise_through_a_step_back_and_a_restart(world, kind):
    topology = topology_of(world, kind, steppable=True)
    running = start_pod(world, topology, **lasting(TTL)).session()
    before = running.acquire("stock")
    running.unlock(before)

    step(topology, -HOUR)
    restart_all(topology.primaries)

    tokens = [before.token]
    for session in (start_pod(world, topology, **lasting(TTL)).session(), running):
        lease = session.acquire("stock")
        session.unlock(lease)
        tokens.append(lease.token)
    assert tokens[0] < tokens[1] < tokens[2], "tokens fell"


@pytest.mark.parametrize("sees", ["the step", "the roll call"])
def test_a_pod_remembers_the_tokens_of_an_epoch_that_it_never_saw_open(world, sees):
    redis = world.redis(steppable=True)
    wire = world.proxy(redis)
    pods = [start_pod(world, route, **lasting(TTL)) for route in (wire, redis, redis)]
    wait_until_ready(pods)
    witness, holder, doomed = pods
    doomed.kill()
    if sees == "the step":
        doubted = wire.when_request("doubt", lambda link: wire.black_hole())
        redis.clock.step(HOUR)
        doubted()
    else:
        redis.clock.step(HOUR)
        witness.wait_for_state(pb.REDIS_STATE_SETTLING)
    wire.refuse()
    before = holder.session().start_acquire("stock").result(TTL + PATIENCE)
    holder.kill()

    redis.clock.step(-HOUR)
    redis.client.flushall()

    wire.heal()
    assert witness.session().start_acquire("stock").result(TTL + PATIENCE).token > before.token


def test_tokens_rise_when_an_acquire_is_the_first_to_meet_a_step_back_on_a_cluster(world):
    cluster = topology_of(world, "cluster", steppable=True)
    session = start_pod(world, cluster, **lasting(TTL)).session()
    primary = cluster.primary_of("sidelock:stock")
    # This keeps the pod's view of the primary fresh, so that the acquire waits for no check-in.
    session.acquire(name_on(cluster, primary))
    known = set(primary.client.keys())
    before = session.acquire("stock")
    session.unlock(before)
    (counter,) = set(primary.client.keys()) - known
    wait_until(lambda: not primary.client.exists(counter), "the slot's counter to expire")

    primary.clock.step(-HOUR)

    assert session.acquire("stock").token > before.token


@pytest.mark.parametrize("has_visitor", [False, True], ids=["alone", "after-a-leaving"])
def test_a_new_pod_does_not_take_a_step_for_the_wait_of_a_roll_call(world, has_visitor):
    redis = world.redis(steppable=True)
    wire, others = world.proxy(redis), world.proxy(redis)
    holder, witness = (start_pod(world, route, **lasting(2 * TTL)) for route in (wire, others))
    wait_until_ready([holder, witness])
    session = holder.session()
    lease = session.acquire("stock")
    wire.black_hole()
    redis.client.flushall()
    wait_until(lambda: redis.client.hget(RECORD, "vouched"), "the roll call")
    visitor = has_visitor and start_pod(world, others, **lasting(2 * TTL))
    if visitor:
        visitor.wait_for_state(pb.REDIS_STATE_SETTLING)
    witness.kill()
    if visitor:
        visitor.stop()

    redis.clock.step(60)

    waiter = start_pod(world, others, **lasting(2 * TTL)).session().start_acquire("stock")
    waiter.result(4 * TTL + PATIENCE)
    assert waiter.call.ended_at >= session.stopped_by(lease)


def step_behind_a_lost_reply(redis, wire, size):
    """The pod on that wire checks in just after the step, and never hears of it."""
    serials = []

    def strike(link):
        serials.append(redis.client.hget(RECORD, "serial"))
        redis.clock.step(size)
        link.drop_replies()

    wire.when_request("latest", strike)()
    wait_until(lambda: redis.client.hget(RECORD, "serial") != serials[0], "the late check-in")


@pytest.mark.parametrize("checks_in", [False, True], ids=["dead before", "dead after"])
@pytest.mark.parametrize("wait", ["counted", "orphaned"], ids=["settling", "admission"])
def test_a_step_does_not_end_a_wait_that_a_dead_newcomer_began(world, wait, checks_in):
    redis = world.redis(steppable=True)
    wire, newcomers = world.proxy(redis), world.proxy(redis)
    holder = start_pod(world, wire, **lasting(TTL))
    wait_until_ready([holder])
    session = holder.session()
    lease = session.acquire("stock")
    wire.black_hole()
    if wait == "counted":
        redis.client.flushall()
    newcomer = start_pod(world, newcomers, **lasting(TTL))
    wait_until(lambda: redis.client.hexists(RECORD, wait), "the newcomer's wait")

    if checks_in:
        step_behind_a_lost_reply(redis, newcomers, 60)
    newcomer.kill()
    if not checks_in:
        redis.clock.step(60)

    waiter = start_pod(world, redis, **lasting(TTL)).session().start_acquire("stock")
    waiter.result(2 * TTL + PATIENCE)
    assert waiter.call.ended_at >= session.stopped_by(lease)


@pytest.mark.parametrize("checks_in", [False, True], ids=["dead before", "dead after"])
def test_a_restarted_sidecar_notices_a_step_that_is_beyond_the_margin(world, checks_in):
    redis = world.redis(steppable=True)
    wire = world.proxy(redis)
    pod = start_pod(world, wire, **lasting(TTL))
    wait_until_ready([pod])
    session = pod.session()
    lease = session.acquire("stock")

    if checks_in:
        step_behind_a_lost_reply(redis, wire, TTL / 7)
    pod.kill()
    if not checks_in:
        redis.clock.step(TTL / 7)

    waiter = pod.start(wait="socket").session().start_acquire("stock")
    waiter.result(2 * TTL + PATIENCE)
    assert waiter.call.ended_at >= session.stopped_by(lease)


def test_a_pod_that_missed_its_first_answer_needs_a_witness_from_after_a_step(world):
    redis = world.redis(steppable=True)
    wire, newcomers = world.proxy(redis), world.proxy(redis)
    holder = start_pod(world, wire, **lasting(TTL))
    wait_until_ready([holder])
    session = holder.session()
    lease = session.acquire("stock")
    joined = newcomers.when_request("is_new", lambda link: link.hold_replies())
    rival = start_pod(world, newcomers, **lasting(TTL))
    joined()
    wait_until(lambda: redis.client.hget(RECORD, "size") == "2", "the newcomer's entry")
    newcomers.refuse()
    wait_until(lambda: len({*redis.client.hmget(RECORD, "witnessed", "changes")}) == 1)
    wire.black_hole()

    redis.clock.step(60)

    newcomers.heal()
    waiter = rival.session().start_acquire("stock")
    waiter.result(2 * TTL + PATIENCE)
    assert waiter.call.ended_at >= session.stopped_by(lease)


@pytest.mark.parametrize("vouches", [True, False], ids=["vouched", "only answered"])
def test_a_second_step_voids_the_answers_to_the_roll_call_of_the_first(world, vouches):
    """The second is too short to put the roll call before the absent pod's last look."""
    redis = world.redis(steppable=True)
    wire, absent = world.proxy(redis), world.proxy(redis)
    holder, rival = (start_pod(world, route, **lasting(2 * TTL)) for route in (wire, absent))
    wait_until_ready([holder, rival])
    session = holder.session()
    lease = session.acquire("stock")
    rival.session().busy("stock")
    absent.refuse()
    stays_true(lambda: session.holds(lease), TTL * 0.75)
    redis.clock.step(1)
    wait_until(lambda: redis.client.hmget(RECORD, "cause", "vouched") == ["clock", "1"])
    wire.black_hole()
    if not vouches:  # as if the holder's listing had run out during an earlier roll call
        redis.client.hdel(RECORD, "vouched")

    redis.clock.step(TTL / 2)

    absent.heal()
    waiter = rival.session().start_acquire("stock")
    waiter.result(4 * TTL + PATIENCE)
    assert waiter.call.ended_at >= session.stopped_by(lease)


def test_a_short_ttl_lets_no_step_hide_in_the_gaps_of_a_longer_settle(world):
    redis = world.redis(steppable=True)
    wire = world.proxy(redis)
    times = {"ttl": "2s", "settle": "5m", "wait": "socket"}
    answering, doomed = (world.sidecar(route, **times) for route in (wire, redis))
    wait_until(lambda: redis.client.hexists(RECORD, "counted"))
    redis.client.hset(RECORD, "counted", 1)
    wait_until_ready([answering, doomed])
    doomed.kill()
    redis.client.flushall()
    wait_until(lambda: redis.client.hget(RECORD, "vouched"), "the roll call")
    wire.black_hole()

    redis.clock.step(0.3)

    world.sidecar(redis, **times)
    wait_until(lambda: redis.client.hget(RECORD, "cause") == "clock", "a new roll call")


def test_a_pod_with_a_long_ttl_notices_a_step_that_matters_to_other_pods(world):
    redis = world.redis(steppable=True)
    session = world.sidecar(redis, ttl="5m").session()
    session.acquire("stock")

    redis.clock.step(2)

    wait_until(lambda: redis.client.hget(RECORD, "cause") == "clock", "a roll call")


def test_a_late_check_in_does_not_start_the_wait_for_a_dead_pod_again(world):
    redis = world.redis()
    wire = world.proxy(redis)
    waiting, doomed = (start_pod(world, route, **lasting(TTL)) for route in (wire, redis))
    wait_until_ready([waiting, doomed])
    doomed.kill()
    redis.client.flushall()
    wait_until(lambda: redis.client.hget(RECORD, "vouched"), "the roll call")
    epoch = redis.client.hget(RECORD, "epoch")

    wire.hold_requests()
    time.sleep(TTL / 8)
    wire.heal()

    wait_until_ready([waiting])
    assert redis.client.hget(RECORD, "epoch") == epoch


def test_a_step_too_small_to_see_does_not_end_a_key_before_its_max_hold(world):
    redis = world.redis(steppable=True)
    limit = world.sidecar(redis, ttl="5m").session().acquire("stock", max_hold=60).limit

    redis.clock.step(1.2)

    key_ends_at = now() + redis.client.pttl("sidelock:stock") / 1000
    assert key_ends_at > limit.held_until_boottime_nanos / 1e9 + limit.grace.ToNanoseconds() / 1e9

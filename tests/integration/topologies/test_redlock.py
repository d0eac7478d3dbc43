import pytest

from integration.topologies.network import Network
from integration.topologies.scenes import (
    ends_before_grant,
    is_refused,
    keeps_lock,
    pods,
    works,
)
from support.api import Code, pb, seconds
from support.client import refused
from support.paths import program
from support.topologies import Redlock
from support.waiting import now, still_waiting, wait_until

RECORD = "sidelock:__sidelock__"


def holding(servers):
    return sum(bool(server.lock_keys()) for server in servers)


def test_a_lock_is_taken_and_released_everywhere(world):
    quorum = Redlock(world)
    holder, rival = pods(world, quorum)
    assert holder.pod.status().redis.topology == "redlock"
    lease = holder.acquire("stock")
    wait_until(lambda: holding(quorum.servers) == 5)
    assert seconds(lease.validity.held_for) + seconds(lease.validity.grace) < holder.ttl
    assert rival.busy("stock").holder == holder.pod.identity
    waiting = rival.start_acquire("stock")
    holder.unlock(lease)
    rival.unlock(waiting.result())
    wait_until(lambda: holding(quorum.servers) == 0)


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_two_lost_servers_cost_nothing_and_three_are_unavailable(world, fault):
    quorum = Redlock(world)
    holder, rival = pods(world, quorum)
    for server in quorum.servers[:2]:
        getattr(server, fault)()
    # A try waits a second at most, and a silent server is given up only after five.
    for _ in range(20):
        lease = holder.acquire("stock", wait=0)
        assert rival.busy("stock").holder == holder.pod.identity
        holder.unlock(lease)
    getattr(quorum.servers[2], fault)()
    with refused(Code.UNAVAILABLE):
        holder.acquire("stock", wait=0)


def test_a_majority_renews_and_a_minority_does_not(world):
    network = Network(world)
    quorum = Redlock(world, network=network)
    holder, rival = pods(world, quorum, ttl="2s")
    lease = holder.acquire("held")
    wait_until(lambda: holding(quorum.servers) == 5)
    network.isolate(holder.pod, *quorum.servers[:3])
    keeps_lock(holder, lease, rival, "held", 2.5)
    network.heal()
    network.isolate(holder.pod, *quorum.servers[:2])
    ends_before_grant(holder, lease, rival.start_acquire("held"))


def test_a_failed_attempt_leaves_nothing(world):
    quorum = Redlock(world)
    for server in quorum.servers[:3]:
        server.client.hset("stock", "redisson:1", 1)
        server.client.expire("stock", 60)
    world.sidecar(quorum, redisson=True).session().busy("stock")
    wait_until(lambda: holding(quorum.servers[3:]) == 0)


def test_tokens_rise_across_majorities_when_one_counter_is_far_ahead(world):
    network = Network(world)
    quorum = Redlock(world, network=network)
    session, *others = pods(world, quorum, 3)
    assert works(session)
    ahead = quorum.servers[0].client
    wait_until(lambda: ahead.hexists(RECORD, "counter"))
    ahead.hset(RECORD, "counter", 2**52)
    tokens = [2**52]
    # The second majority leaves out that server, and its pod has never heard of the counter.
    minorities = [quorum.servers[3:], quorum.servers[:2], quorum.servers[1:3]]
    for pod, silent in zip([session, *others], minorities, strict=True):
        network.isolate(*silent)
        lease = pod.acquire("stock")
        pod.unlock(lease)
        tokens.append(lease.token)
        network.heal()
    assert tokens == sorted(set(tokens))


def test_a_restarted_server_has_no_vote_until_it_has_settled(world):
    """Without that, it and the two that never saw the lock would be a second majority."""
    network = Network(world)
    quorum = Redlock(world, network=network)
    holder, rival = pods(world, quorum, ttl="3s", settle="3s")
    network.isolate(holder.pod, *quorum.servers[:3], bridging=[rival.pod])
    lease = holder.acquire("held")
    holder.pod.pause()
    restarted_at = now()
    quorum.servers[2].restart()
    granted = rival.acquire("held")
    assert now() >= holder.stopped_by(lease) > restarted_at
    assert granted.token > lease.token


def start_patient_pods(world, servers, *routes):
    """Their leases last for minutes, so the wait of the servers' first use is cut short by hand."""
    flags = [[word for server in route for word in server.flags] for route in routes]
    times = {"ttl": "5m", "settle": "5m"}
    sidecars = [world.sidecar(None, "--redlock", *each, wait="socket", **times) for each in flags]
    for server in servers:
        wait_until(lambda server=server: server.client.hexists(RECORD, "counted"))
        server.client.hset(RECORD, "counted", 1)
    for sidecar in sidecars:
        sidecar.wait_for_state(pb.REDIS_STATE_READY)
    return [sidecar.session() for sidecar in sidecars]


def is_member_of(session, servers):
    lease = session.acquire("probe")
    voters = sum(server.client.exists("sidelock:probe") for server in servers)
    session.unlock(lease)
    return voters == len(servers)


def test_the_second_round_of_an_attempt_that_is_over_displaces_no_holder(world):
    """Its token is higher than the holder's, which on a settling server marks a later lease."""
    servers = plain, forgetful, ahead = Redlock(world, count=3).servers
    wires = [world.proxy(server) for server in servers]
    nowhere = world.proxy(ahead)
    nowhere.refuse()
    late, rival, holder = start_patient_pods(
        world, servers, wires, servers, [plain, forgetful, nowhere]
    )
    wait_until(lambda: is_member_of(late, servers) and is_member_of(rival, servers))
    ahead.client.hset(RECORD, "counter", 2**52)
    rival.pod.pause()

    wires[0].hold_replies()
    wires[2].hold_replies()
    attempt = late.start_acquire("stock")
    wait_until(lambda: all(server.client.exists("sidelock:stock") for server in servers))
    late.release(attempt)
    lease = holder.acquire("stock")
    forgetful.client.flushall()
    wait_until(lambda: "".join(forgetful.client.hvals(RECORD)).count("answered") == 2)
    for wire in wires:
        wire.heal()
    wait_until(lambda: is_member_of(late, [plain, ahead]))

    rival.pod.resume()
    wait_until(lambda: not forgetful.client.hexists(RECORD, "closed"))
    assert is_refused(rival, "stock") and holder.holds(lease)


def test_a_success_is_not_confirmed_by_a_server_that_may_not_take_it(world):
    """The sidecar has never been admitted there, so it writes nothing back there."""
    servers = plain, away, stranger = Redlock(world, count=3).servers
    to_away, to_stranger = world.proxy(away), world.proxy(stranger)
    to_stranger.refuse()
    other, runner = start_patient_pods(world, servers, servers, [plain, to_away, to_stranger])
    lease = runner.acquire("report", once=600)
    other.pod.pause()
    stranger.client.flushall()
    to_stranger.heal()
    wait_until(lambda: "answered" in "".join(stranger.client.hvals(RECORD)))
    to_away.refuse()

    release = runner.start_release(lease, succeeded=True)

    wait_until(lambda: plain.client.hexists("sidelock:report", "state"))
    still_waiting(release, seconds=0.3)
    to_away.heal()
    assert release.result().result == pb.RELEASE_RESULT_RELEASED
    assert away.client.hexists("sidelock:report", "state")


def test_a_resumed_lease_that_cannot_be_written_back_is_not_called_gone(world):
    servers = Redlock(world, count=3).servers
    [session] = start_patient_pods(world, servers, servers)
    lease = session.acquire("stock")
    session.pod.kill()
    for server in servers:
        server.restart()

    resuming = session.pod.start(wait="socket").session().start_resume(session, lease, "stock")

    session.pod.wait_for_state(pb.REDIS_STATE_SETTLING)
    still_waiting(resuming)


def test_a_minority_that_settles_stops_nothing(world):
    quorum = Redlock(world)
    holder, rival = pods(world, quorum, ttl="3s", settle="3s")
    lease = holder.acquire("held")
    for server in quorum.servers[:2]:
        server.restart()
    rival.unlock(rival.acquire("free", wait=1.5))
    assert rival.pod.status().redis.state == pb.REDIS_STATE_READY
    assert holder.holds(lease) and is_refused(rival, "held")


def test_permits_are_refused(world):
    with refused(Code.INVALID_ARGUMENT, "redlock"):
        world.sidecar(Redlock(world, count=3)).session().acquire("pool", permits=2)


@pytest.mark.parametrize("spelling", ["127.0.0.1:{}", "127.0.0.1:{}/1", "localhost:{}"])
def test_one_server_named_twice_is_refused(world, spelling):
    first, second = world.redis(), world.redis()
    again = "redis://" + spelling.format(first.port)
    flags = ["--redlock", *first.flags, *second.flags, "--redis", again]
    sidecar = world.sidecar(None, *flags, wait=None)
    assert sidecar.wait() != 0
    sidecar.wait_for_log("the same")


def test_fewer_than_three_servers_are_refused(world, redis):
    flags = ["--socket", world.folder / "socket", "--redlock", *redis.flags, *world.redis().flags]
    result = world.run(program("sidelockd"), *flags)
    assert result.returncode != 0 and "--redlock" in result.stderr


def test_the_backlog_of_a_frozen_server_is_bounded_and_it_catches_up(world):
    quorum = Redlock(world, count=3)
    holder, rival = pods(world, quorum, ttl="10m")
    frozen = quorum.servers[0]
    frozen.pause()
    for thousand in range(6):
        calls = [holder.start_acquire(f"name-{thousand}-{number}") for number in range(1000)]
        for call in calls:
            call.result()
    frozen.resume()

    def votes_again():
        lease = holder.acquire("later")
        voted = frozen.client.exists("sidelock:later")
        holder.unlock(lease)
        return voted

    wait_until(votes_again)
    assert len(frozen.lock_keys()) < 5500
    assert rival.busy("name-5-999").holder == holder.pod.identity

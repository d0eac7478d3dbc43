import concurrent.futures
import itertools
import threading

import pytest
from redis.crc import key_slot

from integration.topologies.network import Network
from integration.topologies.scenes import (
    LEASE,
    SETTLE,
    ends_before_grant,
    hand_over,
    is_refused,
    is_unavailable,
    keeps_lock,
    major_version,
    name_on,
    pods,
    pods_and_a_frozen_one,
    works,
)
from support.api import Code, pb
from support.client import refused
from support.topologies import Cluster, ask, is_primary
from support.waiting import now, stays_true, wait_until

BRACES = ["{a}", "x{a}y", "{", "}", "{}", "a{b", "a}b", "a{}b", "{}{a}", "}{", "{{a}}", "é{ü"]


def other_than(cluster, primary):
    return next(each for each in cluster.primaries if each is not primary)


def test_any_name_works_from_any_seeds(world):
    cluster = Cluster(world, replicas=1)
    replica = cluster.servers[1]
    seeds = [f"redis://127.0.0.1:{world.port()}", cluster.servers[2].url, cluster.servers[4].url]
    holder = world.sidecar(replica).session()
    waiter = world.sidecar(None, env={"SIDELOCK_REDIS": " ".join(seeds)}).session()
    assert holder.pod.status().redis.topology == "cluster"
    for name in BRACES:
        hand_over(holder, waiter, name)
    holder.acquire(*BRACES)
    assert sorted(waiter.list()) == sorted(BRACES)
    assert all(primary.lock_keys() for primary in cluster.primaries)


def test_servers_that_are_not_one_cluster_are_refused(world):
    one, another = Cluster(world, shards=1), Cluster(world, shards=1)
    single = world.redis()
    for servers in ([single, world.redis()], [one, single], [one, another]):
        flags = [word for server in servers for word in server.flags]
        sidecar = world.sidecar(None, *flags, wait=None)
        assert sidecar.wait() != 0
        assert "not one Cluster" in sidecar.log and "--redlock" in sidecar.log


def test_a_cluster_without_slots_or_with_a_database_is_explained(world):
    node = world.redis("--cluster-enabled", "yes")
    sidecar = world.sidecar(node, wait="socket")
    assert is_unavailable(sidecar, "no slots assigned")
    assert is_unavailable(world.sidecar(f"{node.url}/1", wait="socket"), "use database 0")
    ask(node, "CLUSTER", "ADDSLOTS", *range(16384))
    assert works(sidecar.session())


def test_nodes_may_announce_host_names(world):
    if major_version(world.redis()) < 7:
        pytest.skip("host names came with 7.0")
    named = "cluster-announce-hostname localhost\ncluster-preferred-endpoint-type hostname"
    cluster = Cluster(world, config=named)
    holder, waiter = pods(world, cluster)
    for primary in cluster.primaries:
        hand_over(holder, waiter, name_on(cluster, primary))
        assert f"localhost:{primary.port}" in holder.pod.log


def test_an_uncontended_unlock_is_not_broadcast(world):
    cluster = Cluster(world)
    session = world.sidecar(cluster).session()
    listener = world.enter_context(cluster.servers[0].connect().pubsub())
    listener.psubscribe("*")
    assert next(listener.listen())["type"] == "psubscribe"
    for number in range(30):
        assert works(session, f"name-{number}")
    for server in cluster.servers:
        server.client.publish("end", "")
    # The records' own notices come at any time.
    channels = (each["channel"] for each in listener.listen() if "roster" not in each["channel"])
    assert [next(channels) for _ in cluster.servers] == ["end"] * len(cluster.servers)


def test_redisson_in_cluster_mode_is_woken(world):
    cluster = Cluster(world)
    session = world.sidecar(cluster, redisson=True).session()
    primary = cluster.primary_of("stock")
    verb = "ssubscribe" if major_version(primary) >= 7 else "subscribe"
    channel = "redisson_lock__channel:{stock}"
    lease = session.acquire("stock")
    listener = primary.connect().connection_pool.get_connection(verb)
    listener.send_command(verb, channel)
    listener.read_response()
    session.unlock(lease)
    assert listener.read_response()[1:] == [channel, "0"]


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_a_dead_shard_stalls_no_other(world, fault):
    cluster = Cluster(world)
    dead, alive, _ = cluster.primaries
    doomed, kept = name_on(cluster, dead), name_on(cluster, alive)
    holder, rival = pods(world, cluster, ttl="3s")
    lost, lease = holder.acquire(doomed), holder.acquire(kept)
    free = f"{{sidelock:{kept}}}free"
    getattr(dead, fault)()
    stuck = rival.start_acquire(doomed)
    stays_true(lambda: holder.holds(lease) and works(rival, free), 3.5)
    assert holder.wait_for_loss(lost)[0].reason == pb.LOSS_REASON_UNCONFIRMED
    with refused(Code.UNAVAILABLE):
        holder.acquire(doomed, wait=0)
    assert not stuck.done
    assert works(world.sidecar(alive, wait="socket").session(), free)


@pytest.mark.parametrize("target_kind", ["old", "new"])
def test_a_lock_is_held_and_handed_over_at_each_step_of_its_slots_move(world, target_kind):
    cluster = Cluster(world)
    source = cluster.primary_of("{s}")
    target = other_than(cluster, source) if target_kind == "old" else cluster.add_primary()
    holder, rival = pods(world, cluster, ttl="2s", settle="2s")
    lease = holder.acquire("{s}held")
    waiting = rival.start_acquire("{s}held")
    migration = cluster.migration("{s}", target)

    def stays_held():
        stays_true(lambda: holder.holds(lease) and not waiting.done, 2, "the hold")

    stays_held()
    migration.move("sidelock:{s}held")
    stays_held()
    migration.finish()
    stays_held()
    holder.unlock(lease)
    assert waiting.result().token > lease.token
    assert target.lock_keys() == ["sidelock:{s}held"]


def test_contended_locks_stay_exclusive_while_their_slots_move(world):
    cluster = Cluster(world)
    sessions = pods(world, cluster, 3)
    names = ["{a}", "{b}x", "c{"]
    tokens = {name: [] for name in names}
    inside = {name: threading.Lock() for name in names}
    over = threading.Event()

    def contend(session):
        while not over.is_set():
            for name in names:
                lease = session.acquire(name)
                assert inside[name].acquire(blocking=False), "two holders"
                tokens[name].append(lease.token)
                over.wait(0.001)
                inside[name].release()
                session.unlock(lease)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        workers = [pool.submit(contend, session) for session in sessions]
        try:
            for name in names * 4:
                key = f"sidelock:{name}"
                cluster.wait_until_agreed()
                cluster.migration(key, other_than(cluster, cluster.primary_of(key))).finish()
                goal = len(tokens[name]) + 5
                wait_until(lambda seen=tokens[name], goal=goal: len(seen) >= goal, "more grants")
        finally:
            over.set()
        for worker in workers:
            worker.result()
    for seen in tokens.values():
        assert seen == sorted(set(seen))
    wait_until(lambda: not any(primary.lock_keys() for primary in cluster.primaries))


def test_a_slot_that_moves_is_no_reason_to_settle(world):
    cluster = Cluster(world)
    (session,) = pods(world, cluster, 1, ttl="3s", settle="3s")
    first = session.acquire("{s}")
    session.unlock(first)
    cluster.migration("{s}", other_than(cluster, cluster.primary_of("{s}"))).finish()
    assert session.acquire("{s}", wait=1.5).token > first.token


@pytest.mark.parametrize("kind", ["planned", "unplanned"])
def test_a_failover_with_a_pod_missing_settles_one_shard_and_the_holder_keeps_its_lock(world, kind):
    cluster = Cluster(world, replicas=1)
    old, calm, _ = cluster.primaries
    name, elsewhere = name_on(cluster, old), name_on(cluster, calm)
    holder, rival = pods_and_a_frozen_one(world, cluster)
    lease = holder.acquire(name)
    failed_at = now()
    if kind == "planned":
        cluster.fail_over(old)
    else:
        replica = cluster.replicas_of(old)[0]
        old.kill()
        ask(replica, "CLUSTER", "FAILOVER", "FORCE")
        wait_until(lambda: is_primary(replica))
    neighbour = rival.start_acquire(f"{{sidelock:{name}}}neighbour")
    assert works(rival, elsewhere)
    assert not neighbour.done
    keeps_lock(holder, lease, rival, name, SETTLE)
    neighbour.result()
    assert neighbour.call.times[0] >= failed_at + SETTLE
    holder.unlock(lease)
    assert rival.acquire(name).token > lease.token


def test_a_cut_off_primary_stops_with_the_pods_on_its_side(world):
    """Its own node timeout is left long, so Redis would let it go on."""
    network = Network(world)
    cluster = Cluster(world, network=network, replicas=1)
    old = cluster.servers[0]
    name = name_on(cluster, old)
    free = f"{{sidelock:{name}}}free"
    holder, rival, late = pods(world, cluster, 3, ttl="3s", settle="3s")
    lease = holder.acquire(name)
    late.pod.stop()
    cluster.detect_failures_in(1, cluster.servers[1:])
    cluster.detect_failures_in(600, [old])
    network.isolate(old, holder.pod, late.pod)
    waiting = rival.start_acquire(name)
    newcomer = late.pod.start("socket").session()

    granted = ends_before_grant(holder, lease, waiting)
    assert old.client.set(f"{{sidelock:{name}}}proof", "it still takes writes")
    stays_true(lambda: is_refused(holder, free) and is_refused(newcomer, free), 1)

    cluster.detect_failures_in(20)
    network.heal()
    assert works(holder, free) and works(newcomer, free)
    assert rival.holds(granted)


def test_a_prefix_with_a_hash_tag_keeps_all_locks_on_one_shard(world):
    cluster = Cluster(world)
    holder, waiter = pods(world, cluster, prefix="{locks}:")
    hand_over(holder, waiter)
    holder.acquire("a", "b", "{c}")
    assert len(cluster.primary_of("{locks}").lock_keys()) == 3
    assert sorted(waiter.list()) == ["a", "b", "{c}"]


def test_a_shard_goes_on_while_the_slot_of_its_record_moves(world):
    """That slot may hold much other data, and take long to move."""
    cluster = Cluster(world, replicas=1)
    source, target, _ = cluster.primaries
    name = name_on(cluster, source)
    holder, rival = pods(world, cluster, ttl="3s")
    lease = holder.acquire(name)
    (record,) = source.client.keys("*__sidelock__*record")
    migration = cluster.migration(record, target)
    migration.move(record)
    keeps_lock(holder, lease, rival, name, 3.5)
    assert works(world.sidecar(cluster).session(), f"{{sidelock:{name}}}free")
    migration.finish()
    holder.unlock(lease)
    wait_until(
        lambda: len(target.client.keys("*__sidelock__*record")) == 1,
        "the record that came along to be deleted",
    )


def test_a_lock_that_was_written_back_moves_with_its_slot(world):
    cluster = Cluster(world)
    source = cluster.primary_of("{s}")
    (holder,) = pods(world, cluster, 1, **LEASE)
    lease = holder.acquire("{s}held")
    source.restart()
    wait_until(source.lock_keys, "the holder to write its lock back")
    cluster.migration("{s}", other_than(cluster, source)).finish()
    rival = world.sidecar(cluster, wait="socket", **LEASE).session()
    keeps_lock(holder, lease, rival, "{s}held", 2.5)
    assert works(rival, "{s}free")
    assert rival.busy("{s}held").holder == holder.pod.identity


def test_redis_cli_reshards_under_held_locks(world):
    cluster = Cluster(world, replicas=1)
    source, target, _ = cluster.primaries
    holder, rival = pods(world, cluster, ttl="3s", settle="3s")
    names = (f"name-{number}" for number in itertools.count())
    moving = (name for name in names if key_slot(f"sidelock:{name}".encode()) < 40)
    leases = {name: holder.acquire(name) for name in itertools.islice(moving, 20)}
    reshard = world.spawn(
        *("redis-cli", "--cluster", "reshard", source.address, "--cluster-yes"),
        *("--cluster-from", source.id, "--cluster-to", target.id, "--cluster-slots", 40),
    )
    while reshard.running:
        assert all(
            holder.holds(lease) and is_refused(rival, name) for name, lease in leases.items()
        )
    assert reshard.wait() == 0
    assert len(target.lock_keys()) == len(leases)
    for name, lease in leases.items():
        holder.unlock(lease)
        assert rival.acquire(name, wait=2).token > lease.token

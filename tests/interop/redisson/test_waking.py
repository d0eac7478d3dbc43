"""Each side's release wakes the other. Both default TTLs are longer than any test waits, so only a
message can do it."""

import time

from support.topologies import Cluster
from support.waiting import wait_until

NAMES = ["order", "{tenant}:order", "заказ 42"]
PLAIN, READ_WRITE = "redisson_lock__channel:", "redisson_rwlock:"
CHANNELS = {"plain": PLAIN, "fenced": PLAIN, "read": READ_WRITE, "write": READ_WRITE}


def tries(servers):
    """Each try at a busy lock asks for its TTL. A sidecar's check-ins, also scripts, do not."""
    return sum(server.calls("pttl") for server in servers)


def wait_until_asleep(servers, name, kind="plain"):
    """Until the waiter has subscribed and made the further try that follows."""
    tag = name if "{" in name else f"{{{name}}}"

    def subscribers(client):
        asks = ("NUMSUB", "SHARDNUMSUB")
        channel = CHANNELS[kind] + tag
        return sum(client.execute_command("PUBSUB", ask, channel)[1] for ask in asks)

    def quiet():
        before = tries(servers)
        time.sleep(0.1)
        return before == tries(servers)

    wait_until(lambda: any(subscribers(server.client) for server in servers), "a subscriber")
    wait_until(quiet, "the waiter to sleep")


def pass_back_and_forth(servers, session, redisson, name, kind="plain"):
    redisson.call("lock", name, kind)
    waiting = session.start_acquire(name)
    wait_until_asleep(servers, name, kind)
    assert not waiting.done
    redisson.call("unlock", name, kind)
    lease = waiting.result()

    before = tries(servers)
    redisson.start("lock", name, kind)
    wait_until(lambda: tries(servers) >= before + 2, "two tries")
    wait_until_asleep(servers, name, kind)
    assert not redisson.done
    session.unlock(lease)
    redisson.result()
    session.busy(name)


def test_each_is_woken_by_the_others_release(redis, sidecar, redisson):
    for name in NAMES:
        pass_back_and_forth([redis], sidecar.session(), redisson, name)


def test_so_are_its_fenced_and_read_write_locks(redis, sidecar, redisson):
    for kind in ("fenced", "read", "write"):
        pass_back_and_forth([redis], sidecar.session(), redisson, kind, kind)


def test_its_fair_lock_gets_in_once_the_ttl_has_run_out(world, redis, redisson):
    session = world.sidecar(redis, redisson=True, ttl="3s").session()
    lease = session.acquire("x")
    redisson.start("lock", "x", "fair")
    wait_until(lambda: redis.client.llen("redisson_lock_queue:{x}"), "its place in its queue")
    session.unlock(lease)
    redisson.result()


def test_it_is_woken_when_our_holder_dies(redis, sidecar, redisson):
    session = sidecar.session()
    session.acquire("x")
    redisson.start("lock", "x")
    wait_until_asleep([redis], "x")
    session.close()
    redisson.result()


def test_an_uncontended_lock_broadcasts_nothing_on_a_cluster(world):
    cluster = Cluster(world)
    # With a settling time, it is ready only once the notices of the first roll call are over.
    session = world.sidecar(cluster, redisson=True, ttl="3s", settle="3s").session()
    broadcasts = [server.calls("publish") for server in cluster.servers]
    session.unlock(session.acquire("uncontended"))
    assert [server.calls("publish") for server in cluster.servers] == broadcasts


def test_each_is_woken_on_a_cluster(world, connect):
    cluster = Cluster(world)
    session = world.sidecar(cluster, redisson=True).session()

    for sharded_pubsub in ("AUTO", "OFF"):
        redisson = connect(cluster.servers[0], topology=sharded_pubsub)
        for name in NAMES:
            pass_back_and_forth(cluster.servers, session, redisson, f"{name}:{sharded_pubsub}")

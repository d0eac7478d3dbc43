"""A look at a primary from outside: where it arrives, and what it leaves alone."""

from integration.topologies.driver import Driver
from integration.topologies.network import Network
from support.topologies import Cluster, SentinelGroup, ask
from support.waiting import wait_until


def test_each_look_is_a_new_connection_that_is_closed_and_not_logged(world, redis):
    driver = Driver(world, redis.url)
    driver.wait_for("route k", "ready")
    own, logged = driver.ask("send k CLIENT ID"), driver.process.log
    clients = len(redis.client.client_list())

    answers = {driver.ask("look k CLIENT ID") for _ in range(20)}

    assert len(answers - {f"arrived {own}"}) == 20
    assert all(answer.startswith("arrived") for answer in answers)
    wait_until(lambda: len(redis.client.client_list()) == clients, "the looks to hang up")
    assert driver.ask("send k CLIENT ID") == own
    assert driver.process.log == logged


def test_a_look_goes_where_the_name_leads_now(world, redis):
    other = world.redis(
        "--bind", "127.0.0.2", port=redis.port, client_options={"host": "127.0.0.2"}
    )
    hosts = world.folder / "hosts"
    hosts.write_text("127.0.0.1 locks.test\n")
    driver = Driver(world, f"locks.test:{redis.port}", env={"CARES_HOSTS": hosts})
    driver.wait_for("look k SET seen first", "arrived OK")

    hosts.write_text("127.0.0.2 locks.test\n")

    assert driver.ask("look k SET seen second") == "arrived OK"
    assert other.client.get("seen") == "second"
    assert driver.ask("send k GET seen") == "first"


def test_a_failed_look_leaves_the_connection_alone(world, proxy):
    replica = world.redis("--replicaof", "127.0.0.1", world.port())
    driver = Driver(world, proxy.url)
    driver.wait_for("route k", "ready")
    own = driver.ask("send k CLIENT ID")

    proxy.target = replica
    answer = driver.ask("look k SET k v")
    assert answer.startswith("failed") and "READONLY" in answer
    replica.kill()
    assert driver.ask("look k").startswith("failed a new connection to Redis at")

    assert driver.ask("send k CLIENT ID") == own


def test_a_look_that_is_not_answered_ends(world, proxy):
    driver = Driver(world, proxy.url, timeout=1)
    driver.wait_for("route k", "ready")
    proxy.when_request("marker", lambda link: link.black_hole())
    assert "no answer within 1s" in driver.ask("look k ECHO marker")


def test_a_primary_that_the_sentinels_have_replaced_is_kept_until_it_is_given_up(world):
    network = Network(world)
    group = SentinelGroup(world, network=network)
    old = group.primary
    driver = Driver(world, group.url).wait_for_primary(old)
    group.detect_failures_in(0.5)
    network.isolate(old, bridging=[driver.process])
    new = group.wait_for_successor(old)
    group.wait_until_named(new)

    assert driver.ask("look k").startswith(f"replaced the Sentinels name {new.host}:")
    assert driver.ask("send k SET k v") == "OK"
    assert driver.ask("reconnect k SET last word") == "lost"

    wait_until(lambda: old.client.get("last") == "word", "the last command to arrive")
    driver.wait_for_primary(new).wait_for("look k", "arrived")


def deposed_in_its_absence(world, shards):
    """A primary that only the driver can reach, and whose replica has taken over."""
    network = Network(world)
    cluster = Cluster(world, shards=shards, replicas=1, network=network)
    old = cluster.primary_of("k")
    new = cluster.replicas_of(old)[0]
    witnesses = [each for each in cluster.primaries if each is not old]
    driver = Driver(world, f"{old.host}:{old.public_port}", timeout=20).wait_for_primary(old)
    driver.wait_for("look k", "arrived")
    network.isolate(old, bridging=[driver.process])
    ask(new, "CLUSTER", "FAILOVER", "TAKEOVER")
    wait_until(lambda: all(cluster.primary_of("k", each) is new for each in witnesses))
    assert cluster.primary_of("k", old) is old
    return driver, new


def test_the_other_primaries_of_a_cluster_name_the_successor(world):
    driver, new = deposed_in_its_absence(world, shards=3)
    assert driver.ask("look k").startswith("replaced the Cluster has another primary")
    driver.wait_for_primary(new).wait_for("look k", "arrived")


def test_a_lone_cluster_primary_is_not_taken_at_its_word(world):
    driver, new = deposed_in_its_absence(world, shards=1)
    assert driver.ask("look k").startswith("replaced the Cluster has another primary")
    driver.wait_for_primary(new).wait_for("look k", "arrived")


def test_a_lone_cluster_primary_does_without_a_silent_replica(world):
    cluster = Cluster(world, shards=1, replicas=1)
    primary = cluster.primary_of("k")
    driver = Driver(world, cluster.url).wait_for_primary(primary)
    cluster.replicas_of(primary)[0].pause()
    assert driver.ask("look k") == "arrived PONG"


def test_a_url_that_comes_to_lead_to_another_cluster_is_followed(world):
    old, new = Cluster(world), Cluster(world)
    entrance = world.proxy(old.servers[0])
    driver = Driver(world, entrance.url, timeout=20).wait_for_primary(old.primary_of("k"))
    driver.wait_for("look k", "arrived")

    entrance.target = new.servers[0]

    assert driver.ask("look k").startswith("replaced the --redis URL now leads to another Cluster")
    driver.wait_for_primary(new.primary_of("k")).wait_for("look k", "arrived")


def test_one_stray_host_in_the_url_of_a_cluster_changes_nothing(world):
    cluster, other = Cluster(world), Cluster(world, shards=1)
    entrances = [world.proxy(server) for server in cluster.servers[:2]]
    driver = Driver(world, *(entrance.url for entrance in entrances), timeout=20)
    driver.wait_for_primary(cluster.primary_of("k")).wait_for("look k", "arrived")

    entrances[0].target = other.servers[0]

    assert {driver.ask("look k") for _ in range(4)} == {"arrived PONG"}

"""Who counts when the sidecar asks whether its server is still the primary."""

import re

from integration.topologies.driver import Driver
from integration.topologies.network import Network
from support.topologies import Cluster, SentinelGroup, ask
from support.waiting import stays_true, wait_until


def url_of(group, *sentinels):
    hosts = ",".join(sentinel.address for sentinel in sentinels)
    return f"redis+sentinel://{hosts}/{group.name}"


def test_sentinels_that_the_url_leaves_out_are_counted(world):
    group = SentinelGroup(world, sentinels=5, replicas=2)
    driver = Driver(world, url_of(group, group.sentinels[0])).wait_for_primary(group.primary)
    group.servers[2].kill()
    for sentinel in group.sentinels[3:]:
        sentinel.kill()
    assert driver.ask("look k") == "arrived PONG"
    group.sentinels[2].kill()
    assert driver.ask("look k").startswith("failed no majority of the 5 Sentinels")
    group.sentinels[2].start()
    driver.wait_for("look k", "arrived")


def test_one_sentinel_under_three_names_has_one_vote(world):
    group = SentinelGroup(world)
    survivor, *others = group.sentinels
    ports = [survivor.port, world.proxy(survivor).port, world.proxy(survivor).port]
    primary = group.primary
    for sentinel in others:
        sentinel.kill()
    hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
    driver = Driver(world, f"redis+sentinel://{hosts}/{group.name}").wait_for_primary(primary)
    assert driver.ask("look k").startswith("failed no majority of the 3 Sentinels")


def test_a_lone_sentinel_that_was_reset_does_not_become_the_group(world):
    group = SentinelGroup(world)
    survivor, *others = group.sentinels
    driver = Driver(world, url_of(group, survivor)).wait_for_primary(group.primary)
    assert driver.ask("look k") == "arrived PONG"
    for sentinel in others:
        sentinel.kill()
    ask(survivor, "SENTINEL", "RESET", group.name)
    stays_true(lambda: driver.ask("look k").startswith("failed no majority of the 3"), 0.3)


def test_sentinels_that_a_majority_has_dismissed_stop_counting(world):
    group = SentinelGroup(world, sentinels=5)
    staying, leaving = group.sentinels[:3], group.sentinels[3:]
    driver = Driver(world, url_of(group, staying[0])).wait_for_primary(group.primary)
    for sentinel in leaving:
        sentinel.kill()
    for sentinel in staying:
        ask(sentinel, "SENTINEL", "RESET", group.name)
    stays_true(lambda: driver.ask("look k").startswith("arrived"), 0.2)
    staying[2].kill()
    assert driver.ask("look k").startswith("arrived")


def test_a_silent_sentinel_delays_nothing(world):
    group = SentinelGroup(world)
    group.sentinels[0].pause()
    driver = Driver(world, group.url, timeout=60).wait_for_primary(group.primary)
    assert driver.ask("look k") == "arrived PONG"


def test_a_cluster_primary_needs_most_primaries(world):
    cluster = Cluster(world, shards=4, replicas=1)
    subject = cluster.primary_of("k")
    others = [each for each in cluster.primaries if each is not subject]
    driver = Driver(world, subject.url).wait_for_primary(subject)
    cluster.replicas_of(subject)[0].kill()
    others[0].kill()
    assert driver.ask("look k") == "arrived PONG"
    others[1].kill()
    assert re.match("failed no majority of the Cluster's 4 primaries", driver.ask("look k"))


def test_a_cluster_primary_that_its_peers_gave_up_loses_the_vote(world):
    network = Network(world)
    cluster = Cluster(world, network=network)
    subject = cluster.primary_of("k")
    others = [each for each in cluster.servers if each is not subject]
    driver = Driver(world, cluster.url).wait_for_primary(subject)
    assert driver.ask("look k") == "arrived PONG"
    cluster.detect_failures_in(0.5, others)
    network.isolate(subject, bridging=[driver.process])
    wait_until(lambda: all("fail" in ask(each, "CLUSTER", "NODES") for each in others))
    assert driver.ask("send k SET k v") == "OK"
    assert driver.ask("look k").startswith("failed no majority")

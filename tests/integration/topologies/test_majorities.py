"""Who counts when the sidecar asks whether its server is still the primary."""

import re

from integration.topologies.driver import Driver
from integration.topologies.network import Network
from support.topologies import Cluster, SentinelGroup, ask, is_primary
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
    assert driver.ask("confirm k") == "yes 2"
    group.sentinels[2].kill()
    assert driver.ask("confirm k").startswith("no no majority of the 5 Sentinels")
    group.sentinels[2].start()
    driver.wait_for("confirm k", "yes")


def test_one_sentinel_under_three_names_has_one_vote(world):
    group = SentinelGroup(world)
    survivor, *others = group.sentinels
    ports = [survivor.port, world.proxy(survivor).port, world.proxy(survivor).port]
    primary = group.primary
    for sentinel in others:
        sentinel.kill()
    hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
    driver = Driver(world, f"redis+sentinel://{hosts}/{group.name}").wait_for_primary(primary)
    assert driver.ask("confirm k").startswith("no no majority of the 3 Sentinels")


def test_a_lone_sentinel_that_was_reset_does_not_become_the_group(world):
    group = SentinelGroup(world)
    survivor, *others = group.sentinels
    driver = Driver(world, url_of(group, survivor)).wait_for_primary(group.primary)
    assert driver.ask("confirm k") == "yes 1"
    for sentinel in others:
        sentinel.kill()
    ask(survivor, "SENTINEL", "RESET", group.name)
    stays_true(lambda: driver.ask("confirm k").startswith("no no majority of the 3"), 0.3)


def test_sentinels_that_a_majority_has_dismissed_stop_counting(world):
    group = SentinelGroup(world, sentinels=5)
    staying, leaving = group.sentinels[:3], group.sentinels[3:]
    driver = Driver(world, url_of(group, staying[0])).wait_for_primary(group.primary)
    for sentinel in leaving:
        sentinel.kill()
    for sentinel in staying:
        ask(sentinel, "SENTINEL", "RESET", group.name)
    stays_true(lambda: driver.ask("confirm k").startswith("yes"), 0.2)
    staying[2].kill()
    assert driver.ask("confirm k").startswith("yes")


def test_a_silent_sentinel_delays_nothing(world):
    group = SentinelGroup(world)
    group.sentinels[0].pause()
    driver = Driver(world, group.url, timeout=60).wait_for_primary(group.primary)
    assert driver.ask("confirm k") == "yes 1"


def test_a_primary_that_the_sentinels_have_replaced_is_dropped(world):
    group = SentinelGroup(world)
    old = group.primary
    driver = Driver(world, group.url).wait_for_primary(old)
    new = group.fail_over(old)
    group.wait_until_named(new)
    assert not driver.ask("confirm k").startswith("yes") or not is_primary(old)
    driver.wait_for_primary(new)
    assert driver.ask("confirm k") == "yes 1"


def test_a_cluster_primary_needs_most_primaries(world):
    cluster = Cluster(world, shards=4, replicas=1)
    subject = cluster.primary_of("k")
    others = [each for each in cluster.primaries if each is not subject]
    driver = Driver(world, subject.url).wait_for_primary(subject)
    cluster.replicas_of(subject)[0].kill()
    others[0].kill()
    assert driver.ask("confirm k") == "yes 1"
    others[1].kill()
    assert re.match("no no majority of the Cluster's 4 primaries", driver.ask("confirm k"))


def test_a_cluster_primary_that_its_peers_gave_up_is_not_confirmed(world):
    network = Network(world)
    cluster = Cluster(world, network=network)
    subject = cluster.primary_of("k")
    others = [each for each in cluster.servers if each is not subject]
    driver = Driver(world, cluster.url).wait_for_primary(subject)
    assert driver.ask("confirm k") == "yes 0"
    cluster.detect_failures_in(0.5, others)
    network.isolate(subject, bridging=[driver.process])
    wait_until(lambda: all("fail" in ask(each, "CLUSTER", "NODES") for each in others))
    assert driver.ask("send k SET k v") == "OK"
    assert driver.ask("confirm k").startswith("no no majority")


def test_a_plain_name_must_still_lead_to_the_server(world, redis):
    hosts = world.folder / "hosts"
    hosts.write_text("127.0.0.1 locks.test\n")
    driver = Driver(world, f"locks.test:{redis.port}", env={"CARES_HOSTS": hosts})
    driver.wait_for("confirm k", "yes -1")
    hosts.write_text("127.0.0.2 locks.test\n")
    assert driver.ask("confirm k") == "no locks.test now leads to another server"
    driver.wait_for("route k", "down")

"""Connections and subscriptions: silence, stalls, back-off and size."""

import socket

import pytest

from integration.topologies.driver import Driver
from support.topologies import Cluster, SentinelGroup, ask
from support.waiting import stays_true, wait_until


def connected(world, target, **options):
    driver = Driver(world, target.url, **options)
    driver.wait_for("route k", "ready")
    return driver


def test_a_silent_link_is_replaced(world, proxy):
    driver = connected(world, proxy, timeout=0.5)
    proxy.links[-1].black_hole()
    assert driver.ask("send k PING") == "lost"
    driver.wait_for("send k PING", "PONG")
    assert "no answer within 500ms" in driver.process.log


def test_a_silent_idle_subscription_is_replaced(world, redis, proxy):
    driver = connected(world, proxy, timeout=0.5)
    driver.ask("subscribe c 1")
    driver.wait_to_hear(1, 0)
    proxy.subscriber().black_hole()
    driver.wait_to_hear(2, 0)
    redis.client.publish("c0", "x")
    driver.wait_to_hear(2, 1)


def test_a_stall_of_our_own_is_not_taken_for_silence(world, proxy):
    driver = connected(world, proxy, timeout=1)
    asked = proxy.when_request("marker", lambda link: link.hold_replies())
    driver.tell("send k ECHO marker")
    link = asked()
    driver.process.pause()
    link.heal()
    stays_true(lambda: link.open, 1.2)
    driver.process.resume()
    assert driver.answer() == "marker"


def test_a_server_that_hangs_up_at_once_meets_back_off_and_one_log_line(world, proxy):
    proxy.refuse()
    driver = Driver(world, proxy.url)
    driver.wait_for("route k", "down")
    stays_true(lambda: proxy.accepted < 16, 1.5)
    assert driver.process.log.count("\n") <= 2, "a reset and a close are two causes at most"
    proxy.heal()
    driver.wait_for("send k PING", "PONG")


def test_readonly_from_a_server_that_hides_its_role_is_no_storm(world):
    hidden = 'rename-command HELLO ""\nrename-command ROLE ""'
    server = world.redis(config=f"{hidden}\nreplicaof 127.0.0.1 {world.port()}")
    proxy = world.proxy(server)
    driver = connected(world, proxy)
    stays_true(lambda: driver.ask("send k SET k v") and proxy.accepted < 12, 1.5)
    assert driver.process.log.count("READONLY") <= 2


def test_nothing_runs_on_the_wrong_database(world, redis):
    driver = Driver(world, f"{redis.url}/99")
    assert "cannot select database 99" in driver.wait_for("send k SET k v", "down")
    assert redis.calls("hello", "set") == 0


def test_a_hundred_thousand_subscriptions_come_back_after_a_cut(world, redis):
    driver = connected(world, redis, timeout=10)
    driver.ask("subscribe c 100000")
    driver.wait_to_hear(100_000, 0)
    redis.client.client_kill_filter(_type="pubsub")
    driver.wait_to_hear(200_000, 0)
    redis.client.publish("c99999", "x")
    driver.wait_to_hear(200_000, 1)
    driver.ask("subscribe c 0")
    wait_until(lambda: redis.client.info("stats")["pubsub_channels"] == 0)


def test_a_refused_subscription_is_logged_once_and_tried_again(world, redis):
    ask(redis, "ACL", "SETUSER", "default", "resetchannels", "&c0")
    driver = connected(world, redis)
    driver.ask("subscribe c 3")
    driver.wait_to_hear(1, 0)
    driver.process.wait_for_log("refused a subscription")
    stays_true(lambda: redis.client.info("stats")["total_error_replies"] <= 4, 0.5)
    ask(redis, "ACL", "SETUSER", "default", "allchannels")
    driver.wait_to_hear(3, 0)
    assert driver.process.log.count("refused a subscription") == 1


@pytest.mark.parametrize("change", ["migration", "failover"])
def test_a_sharded_subscription_follows_its_slot(world, change):
    cluster = Cluster(world, shards=2, replicas=1)
    old = cluster.primary_of("c0")
    sharded = int(old.client.info("server")["redis_version"].split(".")[0]) >= 7
    driver = Driver(world, cluster.url)
    driver.ask("subscribe c 1")
    driver.wait_to_hear(1, 0)
    if change == "migration":
        new = next(each for each in cluster.primaries if each is not old)
        cluster.migration("c0", new).finish()
    else:
        new = cluster.fail_over(old)

    def heard():
        ask(new, "SPUBLISH" if sharded else "PUBLISH", "c0", "x")
        return not driver.ask("heard").endswith(" 0")

    wait_until(heard)


def test_an_attempt_at_a_hung_primary_gives_way_to_its_successor(world):
    """The attempt would outlast the test if nothing but its timeout ended it."""
    group = SentinelGroup(world)
    old = group.primary
    old.pause()
    driver = Driver(world, group.url, timeout=600)
    driver.wait_for("route k", f"connecting {old.address}")
    group.detect_failures_in(0.5)
    driver.wait_for_primary(group.wait_for_successor(old))


def test_a_server_that_turns_us_away_is_tried_less_often_than_one_that_is_away(world):
    away, refusing = world.proxy(world.redis()), world.proxy(world.redis(config="requirepass x"))
    away.refuse()
    Driver(world, refusing.url)
    Driver(world, away.url)
    wait_until(lambda: refusing.accepted >= 10)
    assert away.accepted >= 14


def test_an_attempt_that_nothing_answers_does_not_hide_the_server_s_return(world, redis):
    """A listener whose backlog is full drops connection requests, as a host that is down does."""
    hosts = world.folder / "hosts"
    hosts.write_text("127.0.0.2 locks.test\n")
    address = ("127.0.0.2", redis.port)
    with socket.create_server(address, backlog=0), socket.create_connection(address):
        driver = Driver(world, f"locks.test:{redis.port}", timeout=600, env={"CARES_HOSTS": hosts})
        stays_true(lambda: driver.ask("route k").startswith("connecting"), 0.5)
        hosts.write_text("127.0.0.1 locks.test\n")
        driver.wait_for("send k PING", "PONG")

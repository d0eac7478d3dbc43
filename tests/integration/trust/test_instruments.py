"""The stepped clock and the providers' mimic do what the other scenarios rely on."""

import time

import pytest
import redis as redis_py
from redis.crc import key_slot

from support.providers import PROVIDERS
from support.waiting import PATIENCE, wait_until


def connect(mimic):
    options = {"decode_responses": True, "socket_timeout": PATIENCE}
    return redis_py.Redis(mimic.host, mimic.port, single_connection_client=True, **options)


def test_a_stepped_clock_moves_time_and_expiry_and_outlasts_a_restart(world):
    server = world.redis(steppable=True)
    server.client.set("brief", 1, ex=50)

    server.clock.step(-3600)
    assert server.client.ttl("brief") > 3600
    server.clock.step(3660)
    assert not server.client.exists("brief")

    server.restart()
    assert 60 - PATIENCE < server.client.time()[0] - time.time() <= 60


def test_scripts_see_the_same_info_as_clients(world, redis):
    client = connect(world.mimic(redis, PROVIDERS["elasticache-serverless"]))
    source = "return redis.call('info')"
    for text in (client.eval(source, 0), client.evalsha(redis.client.script_load(source), 0)):
        assert "\nrun_id:0\r" in text and "evicted_keys:0" in text
        assert "master_replid" not in text and "maxmemory" not in text
    info = client.info()
    assert info["run_id"] == 0 and "uptime_in_seconds" not in info
    with pytest.raises(redis_py.ResponseError, match="unknown command 'wait'"):
        client.wait(0, 0)


def test_a_sharded_mimic_keeps_a_script_in_one_slot(world, redis):
    client = connect(world.mimic(redis, PROVIDERS["enterprise-sharded"]))
    twin = next(f"k{n}" for n in range(10**6) if key_slot(b"k%d" % n) == key_slot(b"a"))
    assert client.eval("return redis.call('incr', KEYS[2])", 3, "a", twin, "{a}b") == 1
    with pytest.raises(redis_py.ResponseError, match="same slot"):
        client.eval("return 1", 2, "a", "b")
    with pytest.raises(redis_py.ResponseError, match="non local key"):
        client.eval("return redis.call('get', 'b')", 1, "a")


def test_a_mimic_that_keeps_connections_hides_a_failover(world, redis):
    mimic = world.mimic(redis, PROVIDERS["enterprise"])
    client, successor = connect(mimic), world.redis()
    successor.client.set("who", "successor")
    listener = client.pubsub(ignore_subscribe_messages=True)
    listener.subscribe("news")
    wait_until(lambda: redis.client.publish("news", "before"))
    before = set(mimic.conversations), client.info()["run_id"]

    mimic.fail_over(successor)

    wait_until(lambda: client.get("who"), ignoring=redis_py.ResponseError)
    wait_until(lambda: successor.client.publish("news", "after"))
    wait_until(lambda: (listener.get_message() or {}).get("data") == "after")
    assert (mimic.conversations, client.info()["run_id"]) == before

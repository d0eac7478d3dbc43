"""Java and C sellers on one stock."""

import pytest

from support.paths import program
from support.waiting import wait_until

LOCK = "stock:lock"
ENDLESS = 10**9
TURNS = 5


def start_c_sellers(world, redis, sidecar):
    return world.spawn(program("stock"), "--redis", redis.address, env=sidecar.client_env)


def wait_for_sales(redis):
    """Returns how many were left before them."""
    left = int(redis.client.get("stock"))
    wait_until(lambda: int(redis.client.get("stock")) <= max(left - 20, 0), "the sale to go on")
    return left


def test_together_they_sell_exactly_the_stock(world, redis, sidecar, connect):
    redis.client.set("stock", 5000)
    gate, java = connect(redis), connect(redis)
    gate.call("lock", LOCK)
    java.start_selling("stock")
    c = start_c_sellers(world, redis, sidecar)
    sidecar.wait_for_waiters(8)
    gate.call("unlock", LOCK)

    while wait_for_sales(redis):
        pass
    by_java = java.result()
    assert c.wait() == 0, c.log
    by_c = int(c.wait_for_log(r"sold (\d+)")[1])
    assert by_java + by_c == 5000
    assert min(by_java, by_c) > 0
    assert redis.client.get("stock") == "0"


@pytest.mark.parametrize("pods", [1, 3])
def test_our_steady_load_does_not_starve_it(world, redis, redisson, pods):
    redis.client.set("stock", ENDLESS)
    for _ in range(pods):
        start_c_sellers(world, redis, world.sidecar(redis, redisson=True))
    for _ in range(TURNS):
        wait_for_sales(redis)
        redisson.call("lock", LOCK)
        redisson.call("unlock", LOCK)


def test_its_steady_load_does_not_starve_us(redis, sidecar, redisson):
    redis.client.set("stock", ENDLESS)
    redisson.start_selling("stock")
    session = sidecar.session()
    for _ in range(TURNS):
        wait_for_sales(redis)
        session.unlock(session.acquire(LOCK))

    lease = session.acquire(LOCK)
    redis.client.set("stock", 0)
    session.unlock(lease)
    redisson.result()

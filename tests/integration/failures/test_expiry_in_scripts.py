"""Time passes between two commands of a script, as when Redis is slow or its clock steps."""

from support.providers import Provider
from support.waiting import wait_until

KEY = "sidelock:stock"
# Once the trap is set, the lock's key vanishes right after its next PEXPIRE.
TRAP = b"""
local stock = redis
local redis = setmetatable({ call = function(command, key, ...)
    if not key then
        return stock.call(command)
    end
    local reply = stock.call(command, key, ...)
    if command == "pexpire" and key == "sidelock:stock" and stock.call("del", "trap") == 1 then
        stock.call("del", key)
    end
    return reply
end }, { __index = stock })
"""
# Some milliseconds pass before each PTTL of the lock's key.
STALL = b"""
local stock = redis
local redis = setmetatable({ call = function(...)
    local command, key = ...
    if command == "pttl" and key == "sidelock:stock" then
        for _ = 1, 3000000 do end
    end
    return stock.call(...)
end }, { __index = stock })
"""


def with_prelude(world, redis, prelude):
    mimic = world.mimic(redis, Provider())
    rewrite = mimic.rewrite
    mimic.rewrite = lambda words: rewrite(
        [words[0], prelude + words[1], *words[2:]] if words[0] == b"EVAL" else words
    )
    return mimic


def test_what_a_release_writes_to_an_expired_key_does_not_block_the_name(world, redis):
    mimic = with_prelude(world, redis, TRAP)
    holder, rival = world.sidecar(mimic).session(), world.sidecar(redis, ttl="2s").session()
    lease = holder.acquire("stock")
    wait_until(lambda: "1" in redis.client.hvals(KEY), "its first renewal")
    waiter = rival.start_acquire("stock")
    # Once the rival's invitation has ended, a release only reserves the lock for it.
    wait_until(lambda: "=" not in (redis.client.hget(KEY, "queue") or "="), "the rival's place")
    redis.client.set("trap", 1)

    holder.unlock(lease)

    assert not redis.client.exists("trap")
    rival.unlock(waiter.result())


def test_a_waiters_slow_script_does_not_shorten_a_min_hold(world, redis):
    holder = world.sidecar(redis).session()
    rival = world.sidecar(with_prelude(world, redis, STALL)).session()
    holder.unlock(holder.acquire("stock", min_hold=600))
    (seconds, micros), left = redis.client.pipeline().time().pttl(KEY).execute()

    rival.start_acquire("stock")

    opens = wait_until(lambda: redis.client.hget(KEY, "opens"), "the end to be noted")
    assert int(opens.split()[1]) >= seconds * 1000 + micros // 1000 + left

"""A key can expire between two commands of a script, as when Redis's clock steps just then."""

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


def test_what_a_release_writes_after_that_does_not_block_the_name(world, redis):
    mimic = world.mimic(redis, Provider())
    rewrite = mimic.rewrite
    mimic.rewrite = lambda words: rewrite(
        [words[0], TRAP + words[1], *words[2:]] if words[0] == b"EVAL" else words
    )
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

-- What the operations of one script call share: the sidecar's settings, the time and the token
-- counter.
local call, format = redis.call, string.format

local flags = ARGV[1]
local size = (#ARGV - 5) / 2
local state_key = KEYS[size + 1] -- absent while the slot is moving
local time = call("time")
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)
-- Lua would write a number of 16 digits with an exponent, so numbers go to Redis as text.
local now_text = format("%d", now)
local state = state_key and call("hmget", state_key, "counter", "since", "watched") or {}
local saved_counter = tonumber(state[1]) or 0
local counter = saved_counter

local batch = {
    size = size,
    channel_prefix = ARGV[2],
    identity = ARGV[3],
    ttl = ARGV[4],
    now = now,
    now_us = now_us,
    state_key = state_key,
    watched = not state_key or (tonumber(state[3]) or 0) > now,
    cluster = flags:byte(1) == 49,
    sharded = flags:byte(2) == 49,
    redisson = flags:byte(3) == 49,
    redlock = flags:byte(4) == 49,
    settling = flags:byte(5) == 49,
}

if not batch.cluster and state[2] ~= ARGV[5] then
    batch.refusal = "UNCHECKED this is not the primary that the sidecar checked"
end

-- Returns a token of at least `least`, and how many of the `range` after it were set aside as well.
-- The counter is kept close to the clock, which is all that is left when Redis loses its data.
function batch.next_token(least, range)
    local token = counter < now_us and now_us or counter + 1
    token = token < least and least or token
    if range > 0 and token + range - now_us > batch.ttl * 1000 / 8 then
        range = 0
    end
    counter = token + range
    return token, range
end

function batch.raise_counter(token)
    counter = math.max(counter, token)
end

-- A Cluster has a state key for each slot, which goes when the clocks of all its servers are past
-- it.
function batch.set_state(field, value)
    call("hset", state_key, field, format("%d", value))
    if batch.cluster then
        local lead = math.max(counter - now_us, 0) / 1000
        local life = math.max(lead + math.max(batch.ttl, ARGV[5]), call("pttl", state_key))
        call("pexpire", state_key, format("%d", life))
    end
end

function batch.save_counter()
    if state_key and counter > saved_counter then
        batch.set_state("counter", counter)
    end
end

-- A lock without an expiry would never be free again, so one that cannot get it is taken back.
function batch.expire_new(key, life)
    local reply = redis.pcall("pexpire", key, life)
    if reply ~= 1 then
        call("del", key)
        error(reply)
    end
end

function batch.write_exclusive(key, id, token, life)
    call("hset", key, "mode", "sidelock", id, "1", "token", format("%d", token),
        "holder", batch.identity, "since", now_text)
    batch.expire_new(key, life)
end

return batch

-- Runs a batch of lock operations. docs/redis-layout.md describes the keys and the calling
-- convention.
--
-- Taking a free lock, renewing it, and releasing it when nobody waits are done here, with no
-- functions and few tables: Redis makes those anew for each call, which costs more than the
-- commands. Whatever is not as usual, an error included, is left to the modules of this folder.
local call, try, format = redis.call, redis.pcall, string.format
local keys, args = KEYS, ARGV
local flags, identity, ttl = args[1], args[3], args[4]
local epoch, counter_seen, expected, record_key = args[5], args[6], args[7], args[8]
local size = (#args - 8) / 2
local cluster = flags:find(SCRIPT_FLAG_CLUSTER)

local state_key = keys[size + 1] -- absent while the slot is moving
local record, saved, watched
if cluster then
    -- The record is in another slot of this server, so it cannot be among the declared keys.
    record = epoch == "" and {} or try("hmget", record_key, "epoch", "clock", "evicted")
    if state_key then
        saved, watched = unpack(call("hmget", state_key, "counter", "watched"))
    end
else
    record = call("hmget", state_key, "epoch", "clock", "evicted", "counter", "watched")
    saved, watched = record[4], record[5]
end
local clock = record[2]
local saved_counter = tonumber(saved) or 0
local counter = saved_counter

-- Nothing is done after a break in continuity. The sidecar's check-in then begins an epoch.
if epoch ~= "" and record[1] ~= epoch then
    return redis.error_reply("UNCHECKED " .. (record.err or "the epoch has changed"))
end
-- A Cluster's state keys expire, so there a counter may be absent.
if counter < tonumber(counter_seen) and (saved or not cluster) then
    return redis.error_reply("UNCHECKED the counter has gone back")
end
local now_us, token_clock = 0, 0
if expected ~= "" then -- the batch may grant
    local time = call("time")
    now_us = time[1] * 1000000 + time[2]
    token_clock = clock and now_us + clock:match("%d+") or now_us
    -- A smaller step, or a longer delay, is judged by the sidecar from the reply.
    local gap, gap_max = now_us - expected, ttl * 1000 / 6
    if gap > gap_max or -gap > gap_max then
        return redis.error_reply("UNCHECKED the clock is not where it was expected")
    end
    -- Redis evicts only between commands, so this holds until the script ends.
    if flags:find(SCRIPT_FLAG_CHECK_EVICTIONS)
        and not call("info", "stats"):find("\nevicted_keys:" .. record[3] .. "\r", 1, true) then
        return redis.error_reply("UNCHECKED keys have been evicted")
    end
end

local unwatched = state_key and not watched
local redisson, redlock = flags:find(SCRIPT_FLAG_REDISSON), flags:find(SCRIPT_FLAG_REDLOCK)

local replies, batch = { 0, 0, 0 }, nil
for i = 1, size do
    local key, id, words, reply = keys[i], args[7 + 2 * i], args[8 + 2 * i], nil
    local letter = words:sub(1, 1)
    if letter == SCRIPT_PLAIN_RELEASE then
        local found = unwatched and try("hmget", key, id, "queue")
        reply = found and (found[1] == "0" or found[1] == "1") and not found[2]
            and try("del", key) == 1 and 0
        if reply and redisson then
            batch = batch or load_modules()("batch").begin(state_key, watched, clock)
            reply = batch.announce_free(key)
        elseif reply and redlock then -- for waiters that this server has not queued
            try("publish", args[2] .. key, "open")
        end
    elseif letter == SCRIPT_PLAIN_ACQUIRE or letter == SCRIPT_PLAIN_TRY then
        if unwatched and expected ~= "" and try("exists", key) == 0 then
            counter = counter < token_clock and token_clock or counter + 1
            if #words > 1 then
                counter = math.max(counter, words:sub(2))
            end
            if try("hset", key, "mode", "sidelock", id, "0", "token", format("%d", counter),
                    "holder", identity) == 4 then
                reply = try("pexpire", key, ttl) == 1 and counter
                if not reply then
                    try("del", key)
                end
            end
        end
    elseif tonumber(letter) then -- a plain renewal's words are its token, and perhaps its note
        local token, note, note_field = words, nil, "lease"
        if words:find(" ", 1, true) then
            token, note = words:match("^(%d+) (.*)$")
            note_field = id:gsub(":", ".")
        end
        local found = try("hmget", key, id, "token", "state", "lease", note_field)
        local is_first, is_noted = found[1] == "0", not note or note == (found[5] or "")
        -- A lock from before a step of the clock must be marked as renewed; see step.lua.
        local step_token = clock and clock:match(" %d+ %d+ (%d+)")
        if (is_first or found[1] == "1" and is_noted) and found[2] == token
            and not (found[3] or found[4])
            and not (step_token and tonumber(token) < tonumber(step_token)) then
            local left = try("pttl", key)
            reply = type(left) == "number" and left <= tonumber(ttl)
                and (not is_first or is_noted and try("hset", key, id, "1") == 0
                    or not is_noted and try("hset", key, id, "1", note_field, note) == 1)
                and try("pexpire", key, ttl) == 1 and 0
        end
    end
    if not reply then
        batch = batch or load_modules()("batch").begin(state_key, watched, clock)
        reply, counter = batch.run(key, id, words, counter)
        now_us = batch.now_us
    end
    replies[i] = reply
end

if state_key and counter > saved_counter then
    call("hset", state_key, "counter", format("%d", counter))
end
-- A Cluster has a state key for each slot. It gets a new life once a second, not with every token,
-- and goes when the clocks of all servers are past any value that its counter reaches until then.
if cluster and state_key
    and (counter - counter % 1000000 > saved_counter or batch and batch.has_written_state) then
    local lead = math.max(counter - (batch and batch.token_clock or token_clock), 0) / 1000 + 1000
    local left = (saved or watched or batch) and call("pttl", state_key) or 0
    -- Lua would write a long number with an exponent, so numbers go to Redis as text.
    call("pexpire", state_key, format("%d", math.max(lead + ttl, left)))
end
replies[size + 1], replies[size + 2] = now_us, state_key and counter or 0
return replies

-- Runs a batch of lock operations, up to 128 in a call.
--
--   KEYS   the lock's key for each operation, then the state key
--   ARGV   the flags (see lua/constants.h), the channels' prefix, the identity, the TTL,
--          the epoch, the lowest counter that is in order, the time expected,
--          the record's key on a Cluster, the number of operations, the runs,
--          and on a Cluster any further slots
--   reply  an element for each operation, then the counter; the same for each further slot;
--          and last Redis's time or 0
--
-- A run is one operation's words and its id. If the words are just the letter of a short form, the
-- run has as many operations as follow each other with that letter: the letter, how many they are,
-- and their ids. One operation's error fails it alone. While a slot is moving, operations are sent
-- singly, and those that need no token come without the state key.
--
-- On a Cluster, the slots of one primary share a call and so its checks. Declared keys must be in
-- one slot. Each further slot therefore follows in ARGV: the number of its operations, its lowest
-- counter, its keys as in KEYS, and its runs. A script without flags may use any slot of its
-- server, and Redis checks each command as it would a client's. An operation that Redis would not
-- let begin, or whose counter has gone back, is skipped. The sidecar then sends it with declared
-- keys, and learns the reason.
--
-- The short cuts here take a free lock, renew it, and release it when nobody waits. They make few
-- functions and tables, as Redis makes those anew for each call, which costs more than the
-- commands. Whatever is not as usual, an error included, is left to the modules of this folder.
-- The short cuts of shared locks and permits are in join.lua and leave.lua.
local call, try, format = redis.call, redis.pcall, string.format
local keys, args = KEYS, ARGV
local flags, identity, ttl = args[1], args[3], args[4]
local epoch, counter_seen, expected, record_key = args[5], args[6], args[7], args[8]
local size = args[9] + 0
local cluster = flags:find(SCRIPT_FLAG_CLUSTER)

local state_key = keys[size + 1] -- absent while the slot is moving
local record, saved, watched, time
if cluster then
    -- The primary's record is in another slot of this server, so it cannot be among the declared
    -- keys.
    record = epoch == "" and {} or try("hmget", record_key, "epoch", "clock", "evicted")
    -- Redis 8.0 looks for a key of a moving slot in the slot of the command before, and refuses it
    -- as missing. A command without keys in between prevents that, so the time is read here.
    time = call("time")
    if state_key then
        saved, watched = unpack(call("hmget", state_key, "counter", "watched"))
    end
else
    record = call("hmget", state_key, "epoch", "clock", "evicted", "counter", "watched")
    saved, watched = record[4], record[5]
end
local clock = record[2]
-- A lock with a lower token is from before a step of the clock, and is left to step.lua.
local step_token = clock and tonumber(clock:match(" %d+ %d+ (%d+)") or 0) or 0
local saved_counter = tonumber(saved) or 0
local counter = saved_counter

-- If the epoch is not the one that the sidecar knows, Redis may have forgotten locks. The batch
-- then does nothing, and the sidecar checks in.
if epoch ~= "" and record[1] ~= epoch then
    return redis.error_reply("UNCHECKED " .. (record.err or "the epoch has changed"))
end
-- A Cluster's state keys expire, so there a counter may be absent.
if counter < tonumber(counter_seen) and (saved or not cluster) then
    return redis.error_reply("UNCHECKED the counter has gone back")
end
-- Redis evicts only between commands, so the answer holds until the script ends.
local function has_evicted()
    return flags:find(SCRIPT_FLAG_CHECK_EVICTIONS)
        and not call("info", "stats"):find("\nevicted_keys:" .. record[3] .. "\r", 1, true)
end
local now_us, token_clock = 0, 0
if expected ~= "" then -- the batch may grant
    time = time or call("time")
    now_us = time[1] * 1000000 + time[2]
    token_clock = clock and now_us + clock:match("%d+") or now_us
    -- Only a large step of the clock is caught here. The sidecar judges smaller steps from the time
    -- in the reply.
    local gap, gap_max = now_us - expected, ttl * 1000 / 6
    if gap > gap_max or -gap > gap_max then
        return redis.error_reply("UNCHECKED the clock is not where it was expected")
    end
    if has_evicted() then
        return redis.error_reply("UNCHECKED keys have been evicted")
    end
end

local replies, require, batch = { false, false, false }, nil, nil
local first, at, skips = 1, 10, false
while first <= size do
    local words, last = args[at], first
    local letter = words
    if words == SCRIPT_PLAIN_RELEASE or words == SCRIPT_PLAIN_ACQUIRE
        or words == SCRIPT_PLAIN_TRY then
        at = at + 1
        last = first + args[at] - 1
    else
        letter = words:sub(1, 1)
    end
    local ids = at + 1 - first -- the id for keys[i] is args[ids + i]
    local may_be_heard = false -- a waiter or a watcher may need a message

    if skips then
        for i = first, last do
            replies[i] = SCRIPT_SKIPPED
        end
    elseif letter == SCRIPT_PLAIN_RELEASE then
        local ours, count = { false }, 0
        for i = first, last do
            -- Until its first renewal, a lock that nobody waits for has just the four fields that
            -- an acquire writes. Two numbers cost Redis less than the table of one HMGET.
            local key, id = keys[i], args[ids + i]
            local is_ours = try("hlen", key) == 4 and try("hexists", key, id) == 1
            if not is_ours then
                local found = try("hmget", key, id, "queue", "state")
                is_ours = (found[1] == "0" or found[1] == "1") and not (found[2] or found[3])
            end
            if is_ours then
                count = count + 1
                ours[count], replies[i] = key, 0
            end
        end
        may_be_heard = watched or batch and batch.watches or not state_key
            or flags:find(SCRIPT_FLAG_REDISSON)
        if count > 0 and type(try("del", unpack(ours))) ~= "number" then
            for i = first, last do
                replies[i] = false
            end
        elseif not may_be_heard and flags:find(SCRIPT_FLAG_REDLOCK) then
            for i = 1, count do -- under Redlock, a waiter may be in no queue on this server
                try("publish", args[2] .. ours[i], "open")
            end
        end
    elseif letter == SCRIPT_PLAIN_ACQUIRE or letter == SCRIPT_PLAIN_TRY then
        -- Different locks may have the same token, so a run needs only one. It is at least the
        -- number that may follow the letter.
        local token = counter < token_clock and token_clock or counter + 1
        token = letter == words and token or math.max(token, words:sub(2))
        local token_text = format("%d", token)
        for i = first, state_key and expected ~= "" and last or 0 do
            local key = keys[i]
            if try("exists", key) == 0 and try("hset", key, "mode", "sidelock", args[ids + i], "0",
                    "token", token_text, "holder", identity) == 4 then
                if try("pexpire", key, ttl) == 1 then
                    counter, replies[i] = token, token
                else
                    try("del", key)
                end
            end
        end
        may_be_heard = watched or batch and batch.watches
    elseif tonumber(letter) and epoch ~= "" then
        -- A plain renewal's words are its token, and perhaps its note.
        local key, id = keys[first], args[ids + first]
        local token, note, note_field = words, nil, "lease"
        if words:find(" ", 1, true) then
            token, note = words:match("^(%d+) (.*)$")
            note_field = id:gsub(":", ".")
        end
        local found = try("hmget", key, id, "token", "state", "lease", note_field)
        local is_first, is_noted = found[1] == "0", not note or note == (found[5] or "")
        if (is_first or found[1] == "1" and is_noted) and found[2] == token
            and not (found[3] or found[4]) and (step_token == 0 or token - step_token >= 0) then
            local left = try("pttl", key)
            replies[first] = type(left) == "number" and left <= tonumber(ttl)
                and (not is_first or is_noted and try("hset", key, id, "1") == 0
                    or not is_noted and try("hset", key, id, "1", note_field, note) == 1)
                and try("pexpire", key, ttl) == 1 and 0
        end
    elseif (letter == SCRIPT_RELEASE or letter == SCRIPT_ACQUIRE and expected ~= "")
        and words:sub(3, 3) ~= "x" and state_key and epoch ~= "" then
        local joins = letter == SCRIPT_ACQUIRE
        local token = counter < token_clock and token_clock or counter + 1
        require = require or load_modules()
        local ok, reply, last_given = pcall(require(joins and "join" or "leave"), keys[first],
            args[ids + first], words, step_token, now_us, token,
            token_clock + ttl * 1000 / SCRIPT_TTL_PER_TOKEN_LEAD)
        if ok and reply then
            replies[first], counter = reply, last_given or counter
        end
        may_be_heard = watched or batch and batch.watches
            or not joins and (flags:find(SCRIPT_FLAG_REDISSON) or flags:find(SCRIPT_FLAG_REDLOCK))
    end

    for i = first, last do
        if may_be_heard or not replies[i] then
            require = require or load_modules()
            batch = batch or require("batch").begin(state_key, watched, clock, has_evicted)
            now_us = batch.now_us
            if replies[i] then
                replies[i] = batch.announce(keys[i], letter) or replies[i]
            else
                replies[i], counter = batch.run(keys[i], args[ids + i], words, counter)
            end
        end
    end
    first, at = last + 1, ids + last + 1

    if first > size then -- the slot is done
        if state_key and counter > saved_counter then
            call("hset", state_key, "counter", format("%d", counter))
        end
        -- A Cluster has a state key for each slot, which expires. Its expiry is renewed once a
        -- second, and not with every token. It must last until every server's clock is past any
        -- value that its counter can reach within that second.
        if cluster and state_key and (counter - counter % 1000000 > saved_counter
            or batch and batch.has_written_state) then
            local lead = math.max(counter - (batch and batch.token_clock or token_clock), 0) / 1000
            local left = (saved or watched or batch) and call("pttl", state_key) or 0
            -- Lua would write a long number with an exponent, so numbers go to Redis as text.
            call("pexpire", state_key, format("%d", math.max(lead + 1000 + ttl, left)))
        end
        replies[first] = state_key and counter or 0
        if args[at] then
            first, size, counter_seen, at = first + 1, first + args[at], args[at + 1], at + 2
            for i = first, size + 1 do -- so that keys and replies keep the same numbers
                keys[i], at = args[at], at + 1 -- luacheck: ignore 122 (KEYS is this call's own)
            end
            state_key, batch = keys[size + 1], nil
            local state = try("hmget", state_key, "counter", "watched")
            saved, watched = state[1], state[2]
            saved_counter = tonumber(saved) or 0
            counter = saved_counter
            skips = state.err or saved and saved_counter < tonumber(counter_seen)
        end
    end
end
replies[size + 2] = now_us
return replies

-- Which locks are watched, so that every change of theirs must be announced. A mark on a lock
-- itself would be a key that outlives it, so the marks are two fields of the state key:
--
--   watched       "<until when any lock is watched>.<until when all locks count as watched>"
--   watched_keys  "\0<key>\0<until when>" for each lock
--
-- Version 0.1 knows only `watched`. It reads that as one number and announces every change until
-- then. It writes a number without a point, which therefore stands for both times.
local batch = require("batch")
local format, now = string.format, batch.now

-- Every operation searches the list. The locks that do not fit in it make all count as watched.
local LIST_SIZE_MAX = 8 * 1024

local M = {}

local function split(watched)
    local any_until, all_until = (watched or "0"):match("^(%d+)%.?(%d*)")
    return tonumber(any_until), tonumber(all_until) or tonumber(any_until)
end

local function read_list()
    return redis.call("hmget", batch.state_key, "watched_keys")[1] or ""
end

-- Returns true if all locks are watched, false if none is, and otherwise the list.
function M.read(watched)
    local any_until, all_until = split(watched)
    if any_until <= now then
        -- A Cluster's state key that has nothing else is left to expire. If its slot is moving, it
        -- could not be made again for the counter.
        if not batch.cluster or redis.call("hexists", batch.state_key, "counter") == 1 then
            redis.pcall("hdel", batch.state_key, "watched", "watched_keys")
        end
        return false
    end
    return all_until > now or read_list()
end

-- The same, after `key` has been marked for at least `duration`.
function M.mark(key, duration)
    -- It is rounded up, so that a lock which changes often has the list rewritten once a second.
    local ends = math.ceil((now + duration) / 1000) * 1000
    local any_until, all_until = split(redis.call("hmget", batch.state_key, "watched")[1])
    local list = read_list()
    local _, key_end = list:find("\0" .. key .. "\0", 1, true)
    local listed_until = key_end and tonumber(list:match("^%d*", key_end + 1)) or all_until
    if ends <= math.min(any_until, listed_until) then
        return all_until > now or list
    end
    list = list:gsub("%z(%Z*)%z(%d+)", function(other, other_ends)
        ends = other == key and math.max(ends, other_ends) or ends
        return (other == key or tonumber(other_ends) <= now) and ""
    end)
    if #list + #key < LIST_SIZE_MAX then
        list = list .. "\0" .. key .. "\0" .. format("%d", ends)
    else
        all_until = math.max(all_until, ends)
    end
    local written = redis.pcall("hset", batch.state_key, "watched_keys", list,
        "watched", format("%d.%d", math.max(any_until, ends), all_until))
    batch.has_written_state = batch.has_written_state or type(written) == "number"
    return all_until > now or list
end

return M

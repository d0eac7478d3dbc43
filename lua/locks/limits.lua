-- Keeps track of the limits that the holders of permits have asked for. The lock's capacity is the
-- smallest of them.
--
-- While all holders agree, the capacity is all that is stored. Once a holder asks for another
-- limit, the field `limits` counts the holders of each limit:
--
--   <since> <usual limit> <limit>=<holders> ...
--
-- A holder that is counted there has the tag "<since> <limit>". All others have the usual limit.
--
-- Version 0.1 adds and removes holders without updating these counts, so that must be detected.
-- This module writes the field `count` with a plus sign, which 0.1 can read but never writes. If
-- the sign is missing, every holder is taken to have the lock's capacity, which is safe. Each
-- holder's next renewal then tags it anew.
local batch = require("batch")
local format = string.format

-- This many different limits are counted. The holders of any further limits are all taken to have
-- the smallest of those.
local KINDS_MAX = 16

local M = {}

function M.parse(text)
    local since, usual, rest = text:match("^(%d+) (%d+)(.*)$")
    local limits = { since = since, usual = tonumber(usual), holders = {}, kinds = 0, tagged = 0 }
    for limit, count in rest:gmatch("(%d+)=(%d+)") do
        limits.holders[tonumber(limit)] = tonumber(count)
        limits.kinds, limits.tagged = limits.kinds + 1, limits.tagged + count
    end
    return limits
end

local function tagged_limit(limits, holder)
    return holder.tag and tonumber(holder.tag:match("^" .. limits.since .. " (%d+)$"))
end

local function tally(limits, limit, change)
    local before = limits.holders[limit] or 0
    limits.holders[limit] = before + change > 0 and before + change or nil
    limits.kinds = limits.kinds + (limits.holders[limit] and 1 or 0) - (before > 0 and 1 or 0)
    limits.tagged = limits.tagged + change
end

-- Notes the limit of a holder that is included in lock.count already. The holder must then be
-- saved.
function M.enter(lock, holder, limit)
    local limits = lock.limits or M.parse(format("%d %s", batch.now_us, lock.capacity))
    lock.limits = limits
    if limit == limits.usual or tagged_limit(limits, holder) then
        return
    elseif limits.holders[limit] or limits.kinds < KINDS_MAX then
        holder.tag = format("%s %d", limits.since, limit)
        tally(limits, limit, 1)
    else
        limits.usual = lock.count - limits.tagged > 1 and math.min(limits.usual, limit) or limit
    end
end

function M.leave(lock, holder)
    local limit = tagged_limit(lock.limits, holder)
    if limit then
        tally(lock.limits, limit, -1)
    end
end

-- Sets the capacity of a lock that has holders, and writes it with their count and their limits.
function M.write(lock)
    local limits = lock.limits
    local smallest = lock.count > limits.tagged and limits.usual or math.huge
    local words = {}
    for limit, count in pairs(limits.holders) do
        smallest = math.min(smallest, limit)
        words[#words + 1] = format(" %d=%d", limit, count)
    end
    lock.capacity = format("%d", smallest)
    redis.call("hset", lock.key, "capacity", lock.capacity, "count", format("+%d", lock.count),
        "limits", format("%s %d%s", limits.since, limits.usual, table.concat(words)))
end

return M

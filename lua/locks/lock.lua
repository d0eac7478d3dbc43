-- Reads a lock's hash into a table that the other modules keep in step with their writes:
--   kind      "ours" (also when the key is absent), "foreign" (Redisson's) or "alien" (not a lock)
--   capacity  "x" exclusive, "s" shared or the smallest limit of permits, as text; nil if vacant
--   limits    those of the holders, if they have differed; see limits.lua
--   count     how many holders there are
--   own       the value of the caller's field, or false
--   queue     the waiting pods, as text
--   given     who last released it after a client was given it; see holders.note_given
--   told      when all of them were last told of a change
--   succeeded_at  when the job that keeps it closed succeeded, or nil
local batch = require("batch")
local holders = require("holders")

local M = {}

-- Redisson's read/write lock has the field `mode`. Its other locks have a single field, whose name
-- is "<client>:<thread>" and whose value is a count.
local function is_redissons(key, mode)
    if mode == "read" or mode == "write" then
        return redis.call("pttl", key) >= 0
    end
    if redis.call("hlen", key) ~= 1 then
        return false
    end
    local pair = redis.call("hgetall", key)
    return pair[1]:find(".:%-?%d+$") and pair[2]:find("^%d+$")
end

-- Returns the lock, or nil and the error if Redis refuses to read its key.
function M.read(key, id)
    local found = redis.pcall("hmget", key, "mode", id, "token", "queue", "capacity", "count",
        "sweep", "told", "given", "limits")
    if found[1] == "sidelock" then
        if batch.step and require("step").undo(key, tonumber(found[3]) or 0, found[5]) then
            return M.read(key, id)
        end
        local lock = {
            key = key, kind = "ours", exists = true, own = found[2], queue = found[4] or "",
            token = tonumber(found[3]) or 0, capacity = found[5] or nil,
            count = tonumber(found[6]) or 0, sweep = tonumber(found[7]),
            told = tonumber(found[8]) or 0, given = found[9],
        }
        if lock.capacity then
            lock.limits = found[10] and found[6]:find("^%+") and require("limits").parse(found[10])
            holders.sweep_if_due(lock, id)
        elseif found[3] then
            lock.capacity, lock.count = "x", 1
            local opens, done
            lock.holder, lock.state, lock.lease, opens, done =
                unpack(redis.call("hmget", key, "holder", "state", "lease", "opens", "done"))
            -- Version 0.1 does not delete `done`, so the field counts only if it names the present
            -- holder's token.
            lock.succeeded_at = done and tonumber(done:match("^" .. found[3] .. " (%d+)$")) or nil
            if opens then
                holders.open_if_due(lock, id, opens)
            end
        end
        return lock
    end
    local lock = {
        key = key, kind = "ours", own = false, token = 0, queue = "", count = 0, told = 0,
    }
    if found.err then
        if not found.err:find("WRONGTYPE", 1, true) then
            return nil, found
        end
        lock.kind = "alien"
    elseif redis.call("exists", key) == 1 then
        lock.kind = is_redissons(key, found[1]) and "foreign" or "alien"
        lock.mode = found[1]
    end
    return lock
end

return M

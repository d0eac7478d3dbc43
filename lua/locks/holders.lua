-- The holders of a lock. They are stored in one of two forms.
--
-- An exclusive holder is stored as Redisson stores it: a field with the hold count, which lasts as
-- long as the key. A shared holder or a permit has a field that includes its own end. The lock's
-- field `sweep` says when to search for holders whose time has ended, so that most calls need not.
--
-- In Lua, a holder is a table of:
--   ends      when it expires
--   token
--   lease     the longest time for which its client counts on one write
--   count     its hold count, which is 0 until a client was given the grant
--   state     "held", "revoked", or "gone" while an option keeps the lock closed after a release
--   identity  its sidecar's
--   tag       only for some permits; see limits.lua
--
-- A holder's note names its client and carries its value. The note has a field of its own.
local batch = require("batch")
local call, format, now = redis.call, string.format, batch.now

local M = {}

local function text(number)
    return format("%d", number)
end

local function parse(value)
    local ends, token, lease, count, state, identity, tag =
        value:match("^(%d+) (%d+) (%d+) (%d+) (%a+) ([^\t]*)\t?(.*)$")
    return {
        ends = tonumber(ends), token = tonumber(token), lease = tonumber(lease),
        count = tonumber(count), state = state, identity = identity, tag = tag ~= "" and tag,
    }
end

function M.shared_value(holder)
    return format("%d %d %d %d %s %s", holder.ends, holder.token, holder.lease, holder.count,
        holder.state, holder.tag and holder.identity .. "\t" .. holder.tag or holder.identity)
end

local function exclusive(lock, count)
    local remaining = lock.opens and lock.opens - now or math.max(call("pttl", lock.key), 0)
    return {
        ends = now + remaining, token = lock.token, lease = tonumber(lock.lease) or remaining,
        count = tonumber(count) or 0, state = lock.state or "held", identity = lock.holder or "",
    }
end

local function note_field(id)
    return (id:gsub(":", "."))
end

function M.note(lock, id)
    return call("hmget", lock.key, note_field(id))[1] or ""
end

-- Returns whether that may have changed the value. A client's label is no news to a watcher.
function M.set_note(lock, id, note)
    local old = M.note(lock, id)
    if note == old then
        return false
    end
    call("hset", lock.key, note_field(id), note)
    return old:find("\0", 1, true) or note:find("\0", 1, true)
end

-- Returns the holder with the caller's id, or nil.
function M.own(lock)
    if lock.own then
        return lock.capacity == "x" and exclusive(lock, lock.own) or parse(lock.own)
    end
end

-- Returns the holders by id: all of them, or a sample of at least `most`. A holder's field is the
-- only kind with a colon in its name.
function M.list(lock, most)
    local found, count, cursor = {}, 0, "0"
    repeat
        local fields
        if most then
            cursor, fields = unpack(
                call("hscan", lock.key, cursor, "count", text(2 * most + 8), "match", "*:*"))
        else
            fields = call("hgetall", lock.key)
        end
        for i = 1, #fields, 2 do
            if fields[i]:find(":", 1, true) then
                count = count + (found[fields[i]] and 0 or 1)
                found[fields[i]] = lock.capacity == "x" and exclusive(lock, fields[i + 1])
                    or parse(fields[i + 1])
            end
        end
    until cursor == "0" or count >= most
    return found
end

-- Writes a holder that is included in lock.count already. The expiry is set first, because a Redis
-- at its memory limit allows that, and then allows the script's other writes too.
function M.save(lock, id, holder)
    local key, life = lock.key, math.max(holder.ends - now, 1)
    lock.token = math.max(lock.token, holder.token)
    call("pexpire", key, text(lock.capacity == "x" and life or math.max(life, call("pttl", key))))
    if not batch.has_record then
        call("hset", key, "shortened", "unsure") -- see step.lua
    end
    if lock.capacity == "x" then
        call("hset", key, id, text(holder.count), "token", text(lock.token))
        if holder.state ~= "held" then
            call("hset", key, "state", holder.state)
        end
        if life > holder.lease or lock.lease then
            call("hset", key, "lease", text(holder.lease))
        end
        return
    end
    lock.sweep = math.min(lock.sweep, holder.ends)
    call("hset", key, id, M.shared_value(holder), "token", text(lock.token),
        "count", text(lock.count), "sweep", text(lock.sweep))
    if lock.limits then
        require("limits").write(lock)
    end
end

-- Notes the limit on permits that a holder asked for, if it asked for permits. The holder must then
-- be saved.
function M.note_limit(lock, holder, capacity)
    if (lock.limits or capacity ~= lock.capacity) and tonumber(capacity)
        and tonumber(lock.capacity) then
        require("limits").enter(lock, holder, tonumber(capacity))
    end
end

-- A lock without an expiry would never be free again. So a new key is deleted if its expiry cannot
-- be set.
local function expire_new(key, life)
    local reply = redis.pcall("pexpire", key, life)
    if reply ~= 1 then
        call("del", key)
        error(reply)
    end
end

-- Adds a holder to a lock that has room for it.
function M.add(lock, id, capacity, holder)
    local key, first = lock.key, lock.count == 0
    local life = text(math.max(holder.ends - now, 1))
    lock.exists, lock.count = true, lock.count + 1
    lock.capacity = first and capacity or lock.capacity
    if capacity == "x" then
        call("hset", key, "mode", "sidelock", id, text(holder.count), "token", text(holder.token),
            "holder", holder.identity)
        expire_new(key, life)
        lock.token = holder.token
        if holder.state == "held" and holder.ends - now <= holder.lease then
            return
        end
    elseif first then
        lock.sweep = holder.ends
        call("hset", key, "mode", "sidelock", "capacity", capacity, "count", "0", "sweep", "0")
        expire_new(key, life)
    end
    M.note_limit(lock, holder, capacity)
    M.save(lock, id, holder)
end

-- Removes a holder. If that was the last holder, the lock is vacant, and queue.update must be
-- called.
function M.remove(lock, id, holder)
    lock.count = lock.count - 1
    if lock.count > 0 then
        call("hdel", lock.key, id, note_field(id))
        if lock.limits then
            require("limits").leave(lock, holder)
            require("limits").write(lock)
        else
            call("hset", lock.key, "count", text(lock.count))
        end
        return
    end
    call("hdel", lock.key, id, "token", "holder", "state", "lease", "capacity", "count", "sweep",
        "opens", "limits", "blocked", "done", note_field(id))
    lock.opens, lock.limits, lock.succeeded_at = nil, nil, nil
    lock.capacity, lock.token, lock.state, lock.lease, lock.vacated = nil, 0, false, false, true
end

-- Notes that a client held the lock until now. A waiter that finds the lock only reserved for
-- another can then still be told BUSY.
function M.note_given(lock, capacity)
    call("hset", lock.key, "given", format("%d %s %s", now, capacity, batch.identity))
end

-- When the key of a closed exclusive lock expires, its queue would be lost with it. So the end of
-- the closed time is noted in the field `opens`, and the key can then be made to last longer.
function M.note_opening(lock)
    if not lock.opens then
        -- Before Redis 7.2, PTTL counts from this instant, which may be well after `now`.
        local remaining = math.max(call("pttl", lock.key), 0)
        local time = call("time")
        lock.opens = time[1] * 1000 + math.floor(time[2] / 1000) + remaining
        call("hset", lock.key, "opens", format("%d %d", lock.token, lock.opens))
    end
end

-- Removes a closed holder whose time in `opens` has come. Version 0.1 does not delete that field,
-- so the field counts only if it names the present holder's token.
function M.open_if_due(lock, own_id, opens)
    local token, moment = opens:match("^(%d+) (%d+)$")
    lock.opens = lock.state == "gone" and tonumber(token) == lock.token and tonumber(moment) or nil
    if lock.opens and now > lock.opens then
        local id, holder = next(M.list(lock))
        M.remove(lock, id, holder)
        lock.own, lock.swept = id ~= own_id and lock.own, true
    end
end

function M.sweep_if_due(lock, own_id)
    -- While the lock's slot is moving, the holders' ends may be on another server's clock.
    if now <= lock.sweep or not batch.has_record then
        return
    end
    local earliest, latest = math.huge, 0
    for id, holder in pairs(M.list(lock)) do
        if holder.ends < now then
            M.remove(lock, id, holder)
            lock.own = id ~= own_id and lock.own
            lock.swept = true
        else
            earliest, latest = math.min(earliest, holder.ends), math.max(latest, holder.ends)
        end
    end
    if lock.count > 0 then
        -- The next search is put off a little, so that many holders that end one after another do
        -- not cost a search each.
        lock.sweep = math.max(earliest, now + math.floor(lock.count / 20))
        call("pexpire", lock.key, text(latest - now + 1))
        call("hset", lock.key, "sweep", text(lock.sweep))
    end
end

-- Makes a holder from what a sidecar asked for. `ttl` and `keep` are text, and a `ttl` of 0 stands
-- for the sidecar's usual TTL.
function M.new(token, ttl, keep, count)
    local lease = tonumber(ttl == "0" and batch.ttl or ttl)
    return {
        ends = now + math.max(lease, tonumber(keep)), token = token, lease = lease,
        count = count, state = "held", identity = batch.identity,
    }
end

-- Lengthens `holder` to cover `wanted`. A write that comes late must never shorten a lease.
function M.extend(holder, wanted)
    holder.ends = math.max(holder.ends, wanted.ends)
    holder.lease = math.max(holder.lease, wanted.lease)
    holder.token = math.max(holder.token, wanted.token)
end

-- Whether two capacities are of the same mode. Any two limits on permits are, even if they differ.
function M.is_one_mode(capacity, other)
    return capacity == other or (tonumber(capacity) and tonumber(other)) ~= nil
end

-- The capacity that a lock has once a holder with the capacity `wanted` has entered. `capacity` is
-- nil if the lock had no holders.
function M.capacity_with(capacity, wanted)
    return tonumber(capacity) and tonumber(capacity) < tonumber(wanted) and capacity or wanted
end

-- Whether a lock with `count` holders and this `capacity` has room for a request with the capacity
-- `wanted`.
function M.fits(capacity, count, wanted)
    return count == 0 or (wanted ~= "x" and M.is_one_mode(capacity, wanted)
        and (wanted == "s" or count < tonumber(M.capacity_with(capacity, wanted))))
end

return M

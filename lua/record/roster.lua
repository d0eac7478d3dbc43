-- The sidecars that use this primary. Each has a field "@<instance>" in the record, with:
--   roll      its part in the epoch's roll call: "none", "expected", "answered" or "left"
--   role      "newcomer", "member", or "dead" once another sidecar has taken over its socket
--   busy      1 if it may have leases
--   ends      when it lapses, or 0 if it has not been heard in this epoch
--   life      how long each check-in lasts
--   joined    the number of the change that listed it
--   seat      what it has in common with its successor, and with nobody else
--   offset    Redis's clock less its own
--   about     its version and settings
--   identity
--
-- Each entry that comes or goes is a numbered change, which is announced, so that sidecars keep
-- their copies without reading the roster. The digest shows whether a copy is the same as it.
local caller = require("caller")
local record = require("record")
local call, text, key = redis.call, caller.text, caller.key

local DIGEST_RANGE = 2 ^ 48

-- It stands for all sidecars of version 0.1, and never lapses.
local M = { OLD_VERSION = "0000000000000001" }

local entries, has_all = {}, false -- as far as they have been read; false for none
local fields

local function parse(value)
    local roll, role, busy, ends, life, joined, seat, offset, about, identity =
        value:match("^(%a+) (%a+) (%d) (%d+) (%d+) (%d+) (%S+) (%S+) (%S+) (.*)$")
    return {
        roll = roll, role = role, busy = busy == "1", ends = tonumber(ends), life = tonumber(life),
        joined = tonumber(joined), seat = seat, offset = tonumber(offset), about = about,
        identity = identity,
    }
end

local function format(entry)
    return string.format("%s %s %d %d %d %d %s %d %s %s", entry.roll, entry.role,
        entry.busy and 1 or 0, entry.ends, entry.life, entry.joined, entry.seat, entry.offset,
        entry.about, entry.identity)
end

function M.get(id)
    if entries[id] == nil and not has_all then
        local value = call("hmget", key, "@" .. id)[1]
        entries[id] = value and parse(value)
    end
    return entries[id] or nil
end

-- The record as it was when this was first called: names and values in turn.
local function read_fields()
    fields = fields or call("hgetall", key)
    return fields
end

-- Every entry by id, in a table that stays as it is when entries come or go.
function M.all()
    for i = 1, has_all and 0 or #read_fields(), 2 do
        local id = fields[i]:match("^@(.*)")
        if id and entries[id] == nil then
            entries[id] = parse(fields[i + 1])
        end
    end
    has_all = true
    local found = {}
    for id, entry in pairs(entries) do
        found[id] = entry or nil
    end
    return found
end

-- Entries by id. Every new sidecar asks for this and for a copy, so neither parses all entries.
function M.on_seat(seat)
    local found = {}
    for i = 1, #read_fields(), 2 do
        local id = fields[i + 1]:find(seat, 1, true) and fields[i]:match("^@(.*)")
        local entry = id and M.get(id)
        if entry and entry.seat == seat then
            found[id] = entry
        end
    end
    return found
end

function M.save(id, entry)
    call("hset", key, "@" .. id, format(entry))
end

function M.set_roll(entry, roll)
    record.awaited = record.awaited + (roll == "expected" and 1 or 0)
        - (entry.roll == "expected" and 1 or 0)
    entry.roll = roll
end

local function count_change(kind, id, sign, ...)
    record.changes, record.size = record.changes + 1, record.size + sign
    record.digest = (record.digest + sign * tonumber(id:sub(-12), 16)) % DIGEST_RANGE
    -- When all slots are closed the whole fleet comes at once, and compares digests afterwards.
    if record.closed ~= "all" then
        caller.announce(kind, record.base, text(record.changes), text(record.floor), id, ...)
    end
end

-- Lists a newcomer, which the caller must then save.
function M.add(id, life, identity)
    count_change("join", id, 1, text(life), identity)
    record.longest = math.max(record.longest, life)
    entries[id] = {
        roll = "none", role = "newcomer", busy = false, ends = 0, life = life,
        joined = record.changes, seat = "-", offset = 0, about = "-", identity = identity,
    }
    return entries[id]
end

function M.remove(id)
    M.set_roll(entries[id], "none")
    entries[id] = false
    call("hdel", key, "@" .. id)
    count_change("gone", id, -1)
end

function M.clear()
    for id in pairs(M.all()) do
        call("hdel", key, "@" .. id)
    end
    entries = {}
    record.changes, record.digest, record.size, record.awaited = 0, 0, 0, 0
end

local function can_lapse(id, entry)
    return entry.roll ~= "expected" and id ~= M.OLD_VERSION
        and (entry.roll ~= "left" or not record.closed)
end

-- Works out anew what the record says of the whole roster. With `sweep`, lapsed entries go first.
function M.summarize(sweep)
    local earliest, members_until, longest = caller.now + caller.life, 0, caller.life
    for id, entry in pairs(M.all()) do
        -- Time counts only as far as somebody has looked. An old primary that has been replaced
        -- therefore drops nobody who could still vouch at its successor.
        if sweep and can_lapse(id, entry) and entry.ends < (record.looked or 0) then
            M.remove(id)
        else
            earliest = can_lapse(id, entry) and math.min(earliest, entry.ends) or earliest
            members_until = math.max(members_until, entry.role == "member" and entry.ends or 0)
            longest = math.max(longest, entry.life)
        end
    end
    record.sweep, record.members_until = earliest, members_until
    record.longest = math.max(longest, record.closed and record.longest or 0)
end

-- A sidecar's copy has a line "<instance> <life> <identity>" for each entry.
function M.copy()
    local lines = {}
    for i = 1, has_all and 0 or #read_fields(), 2 do
        local id = fields[i]:match("^@(.*)")
        if id and entries[id] == nil then
            local life, identity = fields[i + 1]:match("^%a+ %a+ %d %d+ (%d+) %d+ %S+ %S+ %S+(.*)$")
            lines[#lines + 1] = id .. " " .. life .. identity .. "\n"
        end
    end
    for id, entry in pairs(entries) do
        lines[#lines + 1] = entry and id .. " " .. text(entry.life) .. " " .. entry.identity .. "\n"
            or nil
    end
    return table.concat(lines)
end

-- For `sidelock pods`: Redis's time, then "<instance> <entry>" for each.
function M.describe()
    local reply = { caller.now }
    for id, entry in pairs(M.all()) do
        reply[#reply + 1] = id .. " " .. format(entry)
    end
    return reply
end

return M

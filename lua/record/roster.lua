-- The roster lists the sidecars that use this primary. Each has an entry in the record's field
-- "@<instance>", which consists of these words:
--   roll      its part in the epoch's roll call: "none", "expected", "answered" or "left"
--   role      "newcomer", "member", or "dead" once another sidecar has taken over its socket
--   busy      1 if it may have leases
--   ends      when it lapses, or 0 if it has not been heard in this epoch
--   life      how long each check-in lists it
--   joined    the number of the change that listed it
--   seat      a hash of its host, socket and identity, which only its successor shares
--   offset    Redis's clock minus the sidecar's clock
--   sent      when its last check-in was sent, by the sidecar's clock in microseconds
--   about     its version and settings
--   identity  its --identity
--
-- Each entry that is added or removed is a numbered change. Changes are published, so sidecars can
-- update their copies without reading the roster. The digest is the sum of the instances, and shows
-- whether a copy is the same as the roster.
local caller = require("caller")
local record = require("record")
local call, text, key = redis.call, caller.text, caller.key

local DIGEST_RANGE = 2 ^ 48

-- The entry OLD_VERSION stands for all sidecars of version 0.1, and never lapses.
local M = { OLD_VERSION = "0000000000000001" }

-- The entries that have been read so far. `false` marks an id that is known to have none.
local entries, has_all = {}, false
local fields

local function parse(value)
    local roll, role, busy, ends, life, joined, seat, offset, sent, about, identity =
        value:match("^(%a+) (%a+) (%d) (%d+) (%d+) (%d+) (%S+) (%S+) (%d+) (%S+) (.*)$")
    return {
        roll = roll, role = role, busy = busy == "1", ends = tonumber(ends), life = tonumber(life),
        joined = tonumber(joined), seat = seat, offset = tonumber(offset), sent = tonumber(sent),
        about = about, identity = identity,
    }
end

local function format(entry)
    return string.format("%s %s %d %d %d %d %s %d %d %s %s", entry.roll, entry.role,
        entry.busy and 1 or 0, entry.ends, entry.life, entry.joined, entry.seat, entry.offset,
        entry.sent, entry.about, entry.identity)
end

function M.get(id)
    if entries[id] == nil and not has_all then
        local value = call("hmget", key, "@" .. id)[1]
        entries[id] = value and parse(value)
    end
    return entries[id] or nil
end

-- The whole record as it was when this function was first called, with names and values in turn.
local function read_fields()
    fields = fields or call("hgetall", key)
    return fields
end

-- Returns every entry by id. The table is a snapshot, so the caller may add or remove entries while
-- it walks it.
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

-- Returns the entries that have this seat, by id. Every new sidecar calls this and copy(), so both
-- avoid parsing all entries.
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
    -- While all slots are closed, the whole fleet joins at once. Those changes are not published,
    -- as the sidecars compare digests afterwards.
    if record.closed ~= "all" then
        caller.announce(kind, record.base, text(record.changes), text(record.floor), id, ...)
    end
end

-- Lists a newcomer, and returns its entry, which must then be saved.
function M.add(id, life, identity)
    count_change("join", id, 1, text(life), identity)
    record.longest = math.max(record.longest, life)
    entries[id] = {
        roll = "none", role = "newcomer", busy = false, ends = 0, life = life,
        joined = record.changes, seat = "-", offset = 0, sent = 0, about = "-", identity = identity,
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

-- When a sidecar that may have leases last checked in, or nil if none is listed.
function M.last_busy_check_in()
    local last
    for _, entry in pairs(M.all()) do
        last = entry.busy and math.max(last or 0, entry.ends - entry.life) or last
    end
    return last
end

local function can_lapse(id, entry)
    return entry.roll ~= "expected" and id ~= M.OLD_VERSION
        and (entry.roll ~= "left" or not record.closed)
end

-- Recomputes the record's fields that sum up the roster. With `sweep`, it first removes the entries
-- that have lapsed.
function M.summarize(sweep)
    local earliest, members_until, longest = caller.now + caller.life, 0, caller.life
    for id, entry in pairs(M.all()) do
        -- An entry lapses only if its time ended before the last look. A primary that has been
        -- replaced gets no more looks, so it drops no member that could still vouch at its
        -- successor.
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
            local life, identity =
                fields[i + 1]:match("^%a+ %a+ %d %d+ (%d+) %d+ %S+ %S+ %d+ %S+(.*)$")
            lines[#lines + 1] = id .. " " .. life .. identity .. "\n"
        end
    end
    for id, entry in pairs(entries) do
        lines[#lines + 1] = entry and id .. " " .. text(entry.life) .. " " .. entry.identity .. "\n"
            or nil
    end
    return table.concat(lines)
end

-- The reply for `sidelock pods`: Redis's time, and then "<instance> <entry>" for each entry.
function M.describe()
    local reply = { caller.now }
    for id, entry in pairs(M.all()) do
        reply[#reply + 1] = id .. " " .. format(entry)
    end
    return reply
end

return M

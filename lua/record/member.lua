-- The caller's own entry on the roster: how it joins, answers a roll call, is admitted and leaves.
local caller = require("caller")
local record = require("record")
local roster = require("roster")
local now = caller.now

local MERGED_SIZE_MAX = 1024
local CALL_GAP = 10

local M = {}

local function offset()
    return now - math.floor(caller.sent / 1000)
end

-- Sidecars on the same socket read the same host's clock. So their offsets show whether Redis's
-- clock has stepped since the entry's last check-in. Once that host's clock says that the entry's
-- leases are over, no step matters.
local function may_have_lost_keys(entry)
    local step = offset() - entry.offset
    return math.abs(step) > caller.interval and now - step < entry.ends
end

-- The caller has taken over the socket of the sidecar `id`, so that predecessor is dead. If the
-- predecessor was busy, its clients may still hold leases, and it stays listed.
local function succeed(id, entry)
    if may_have_lost_keys(entry) then
        -- The step may have cut short the epoch's wait, or the wait of an earlier newcomer. So both
        -- waits begin again.
        record.counted = record.counted and record.closed and now or record.counted
        entry.seat, record.orphaned = "-", nil
    elseif not entry.busy and not record.closed and not caller.anonymous then
        roster.remove(id)
        return
    end
    entry.role = "dead"
    roster.save(id, entry)
end

local function join()
    local entry = roster.add(caller.id, caller.life, caller.identity)
    local predecessors = caller.is_new and roster.on_seat(caller.seat) or {}
    for id, other in pairs(predecessors) do
        succeed(id, other)
    end
    if next(predecessors) then
        roster.summarize(false)
    end
    return entry
end

-- Lists the caller for its `life` from now. Returns its entry, or nil if the roster is full.
function M.renew()
    local entry = roster.get(caller.id)
    if not entry and record.size >= SCRIPT_ROSTER_MAX then
        roster.summarize(not caller.is_late)
        return nil
    end
    entry = entry or join()
    -- A caller that was listed but is unsure may have missed a step. It is a newcomer again, under
    -- a new change, so that only a witness from after its reading counts.
    local is_blind = entry.ends > 0 and caller.is_unsure
    record.changes = record.changes + (is_blind and 1 or 0)
    if entry.ends < now or is_blind then
        entry.role, entry.joined, record.newest = "newcomer", record.changes, record.changes
    end
    entry.ends, entry.life = now + caller.life, caller.life
    entry.seat, entry.sent, entry.about = caller.seat, caller.sent, caller.about
    -- A late caller may never learn of a step, so its successor is left the offset from before.
    entry.offset = caller.is_late and entry.offset or offset()
    record.sweep = math.min(record.sweep, entry.ends)
    record.floor = math.max(record.floor, caller.leave and caller.highest or 0)
    if entry.role == "member" and not caller.is_late then
        record.orphaned = nil
        if (record.looked or 0) > record.sweep then
            roster.summarize(true)
        end
    end
    return entry
end

-- Makes the roll call expect every sidecar in the caller's copy of the roster. Most copies are
-- alike, so the caller first sends only a digest. Returns false if the digest is new and the copy
-- itself was not sent.
local function merge_copy()
    local mark = " " .. caller.answer .. " "
    if (record.merged or ""):find(mark, 1, true) then
        return true
    elseif not caller.copy then
        return false
    end
    for id, life, identity in caller.copy:gmatch("(%x+) (%d+) ([^\n]*)\n") do
        local entry = roster.get(id) or roster.add(id, tonumber(life), identity)
        if entry.roll == "none" then
            roster.set_roll(entry, "expected")
            roster.save(id, entry)
        end
    end
    record.merged = (record.merged or ""):sub(-MERGED_SIZE_MAX) .. mark
    return true
end

-- Takes the caller's answer to the roll call, which says that it has written back all its leases.
function M.answer(entry)
    if record.closed and caller.answer and caller.epoch == record.epoch and record.counted
        and merge_copy() then
        roster.set_roll(entry, "answered")
        if caller.vouches then
            record.vouched = "1"
            entry.role = record.closed == "all" and "member" or entry.role
        end
    end
end

-- Whether no member is left to admit the caller, so that it may admit itself. Busy sidecars may
-- only seem to have lapsed, because the clock has stepped ahead. So they are waited for once more,
-- counting from when a newcomer first missed them.
local function is_alone()
    record.orphaned = record.orphaned or now
    if record.members_until >= (record.looked or 0) or not caller.may_be_alone then
        return false
    end
    for _, other in pairs(roster.all()) do
        if other.busy and now < record.orphaned + record.longest
            and (other.seat ~= caller.seat or may_have_lost_keys(other)) then
            return false
        end
    end
    roster.summarize(true)
    return true
end

-- A member says how many of the roster's changes its copy has. That admits every newcomer that was
-- listed by one of those changes. A newcomer that is still waiting calls for more witnesses.
local function admit(entry)
    if entry.role == "member" then
        if caller.is_member and caller.copy_base == record.base then
            record.witnessed = math.max(record.witnessed, caller.changes)
        end
    elseif entry.joined <= record.witnessed or is_alone() then
        entry.role, record.orphaned = "member", nil
    elseif caller.call and now >= (record.told or 0) + CALL_GAP then
        record.told = now
        caller.announce("call", record.base, caller.text(caller.call), "0", caller.id)
    end
end

-- During a roll call the entry stays, marked as left. Otherwise another sidecar's older copy would
-- make the roll call expect it again.
local function leave(entry)
    if record.closed then
        entry.roll, entry.role, entry.busy, entry.ends = "left", "dead", false, 0
        roster.save(caller.id, entry)
    else
        roster.remove(caller.id)
    end
    record.lookout = record.lookout ~= caller.id and record.lookout or nil
    roster.summarize(false)
end

-- Returns the caller's entry, or nil if it has left.
function M.admit_or_leave()
    local entry = roster.get(caller.id)
    if caller.leave and caller.epoch == record.epoch
        and (not record.closed or entry.roll == "answered") then
        leave(entry)
        return nil
    end
    if record.closed ~= "all" and not caller.is_late then
        admit(entry)
    end
    if entry.role == "member" then
        record.members_until = math.max(record.members_until, entry.ends)
    end
    entry.busy = caller.busy
    roster.save(caller.id, entry)
    return entry
end

return M

-- An epoch begins closed, which means that nothing is granted. It opens when its roll call is
-- complete, or when its wait is over. An epoch closes "all" slots, or on a Cluster only "some" that
-- have just arrived. The record's `base` is the last epoch that closed all slots.
local caller = require("caller")
local record = require("record")
local roster = require("roster")
local now = caller.now

-- A closed epoch is announced again after this time, plus a millisecond for each sidecar that the
-- announcement wakes.
local REMINDER_GAP = 250
local NAMES_SHOWN, SMALL_ROSTER = 5, 64

local M = {}

local function expect_everybody(keeps_roles)
    for id, entry in pairs(roster.all()) do
        if entry.roll == "left" then
            roster.remove(id)
        else
            roster.set_roll(entry, "expected")
            if not keeps_roles then
                entry.role = entry.role == "dead" and "dead" or "newcomer"
                entry.ends, entry.busy = 0, false
            end
            roster.save(id, entry)
        end
    end
end

-- When the present epoch opens if its roll call is not complete, or nil before the first look.
function M.deadline()
    return record.counted and record.counted + record.longest - (record.waited or 0)
end

-- Whether leases of this `life` may be valid without the record knowing of them. An epoch that
-- opened without its roll call waited only for the longest life that it knew of. A sidecar that it
-- never heard from may hold longer leases.
function M.may_hide_leases(life)
    return record.blind and now >= record.blind and now < record.blind + life
end

local function begin(closed, cause, doubted)
    record.before = cause == "connection" and record.closed == "all" and record.counted
        and string.format("%s %d %d", record.epoch, record.serial,
            now + record.longest - M.deadline()) or nil
    record.waited = nil
    -- If the clock has stepped back, `blind` moves back with it, so that it stays in the past.
    record.blind = record.blind and record.blind - math.max(record.beat - now, 0)
    record.epoch, record.closed, record.cause, record.doubted = caller.fresh, closed, cause, doubted
    record.counted, record.vouched, record.merged, record.names = nil, nil, nil, nil
    record.longest, record.told = math.max(record.longest or 0, caller.life), nil
end

-- Begins an epoch that closes all slots. A roster that may be out of date is dropped, because a pod
-- that has left since would hold up the roll call. The sidecars' copies then take its place.
function M.close_all(cause, slots, roster_is_current)
    begin("all", cause, slots)
    require("token_clock").restart()
    record.base, record.scope, record.floor = record.epoch, slots, record.floor or 0
    record.looked, record.looking, record.orphaned, record.due = nil, nil, nil, nil
    record.witnessed, record.members_until, record.sweep = 0, 0, 0
    if roster_is_current then
        expect_everybody(false)
        return
    end
    local old_version = roster.get(roster.OLD_VERSION)
    roster.clear()
    if old_version then
        roster.add(roster.OLD_VERSION, old_version.life, old_version.identity).role = "dead"
        expect_everybody(false)
    end
end

function M.close_some(arrived, slots)
    begin("some", "slots", arrived)
    require("token_clock").distrust_step()
    record.scope, record.counted = slots, now
    expect_everybody(true)
end

-- On a server without an id, a broken connection begins an epoch although nothing may have been
-- lost. A sidecar whose connection has lasted proves that nothing was. The time that the previous
-- epoch had waited then still counts. Otherwise, one pod that keeps reconnecting could make the
-- fleet wait for a dead pod for ever. A late call proves nothing, as the clock may have stepped.
local function clear_doubt()
    local epoch, serial, waited = record.before:match("^(%d+) (%d+) (%d+)$")
    if caller.same_connection and caller.epoch == epoch and caller.serial <= tonumber(serial)
        and not caller.is_late then
        record.waited, record.before = tonumber(waited), nil
    end
end

-- Sidecars check in often while they wait, whether for an epoch to open or to admit themselves. A
-- longer silence means that they are all dead or cut off, or that the clock has stepped ahead.
-- Returns by how much it was too long.
function M.silence()
    return record.due and math.max(now - record.due, 0) or 0
end

-- An unsure caller must take a silence for a step, so it does not count toward either wait. Such a
-- step would also have ended the keys that were renewed during the wait. The wait for admission
-- must then outlast their leases too, and breaks.lua begins a closed epoch again.
function M.discount_silence()
    local silence = caller.is_unsure and M.silence() or 0
    if silence > 0 and record.closed and record.counted then
        record.counted = math.min(record.counted + silence, now)
    end
    if silence > 0 and record.orphaned then
        local renewed_at = silence > caller.tolerance and roster.last_busy_check_in() or 0
        record.orphaned = math.min(math.max(record.orphaned, renewed_at) + silence, now)
    end
end

local function has_others()
    for id, entry in pairs(roster.all()) do
        if id ~= caller.id and entry.ends >= now and entry.role ~= "dead" then
            return true
        end
    end
end

-- Notes by when the next check-in is due. None is if the last sidecar has left in good order, which
-- explains the silence after it. A late caller explains nothing, as it may never learn of a step.
-- If it is unsure too, the silence has just been discounted.
function M.expect_check_in()
    if not (record.closed or record.orphaned) then
        record.due = nil
    elseif caller.is_unsure or not (caller.is_late and record.due) then
        record.due = (not caller.leave or has_others())
            and math.max(record.due or 0, now + caller.interval) or nil
    end
end

-- Keeps a closed epoch's wait and its tokens up to date with what the caller knows. The wait counts
-- from the first look, because an old primary may have gone on granting until then.
function M.keep_time()
    if not record.closed then
        return
    end
    record.counted = record.counted or record.looked and now
    if record.before then
        clear_doubt()
    end
    record.longest = math.max(record.longest, caller.longest or 0)
    local token_clock = require("token_clock")
    token_clock.pass(math.max(caller.highest, (caller.tokens or 0) - caller.life * 1000 / 2))
    if caller.expected and record.closed == "all" then
        token_clock.hear_of_step(caller.expected, caller.tokens)
    end
end

local function open()
    for id, entry in pairs(roster.all()) do
        if entry.roll == "expected" then
            roster.set_roll(entry, "none")
            roster.save(id, entry)
        end
        if entry.ends == 0 and id ~= roster.OLD_VERSION then
            roster.remove(id)
        end
    end
    record.closed, record.merged, record.names, record.before = nil, nil, nil, nil
    record.newest = record.changes
    roster.summarize(false)
    caller.announce("open", record.base, record.epoch)
end

local function name_the_awaited()
    local names = {}
    for _, entry in pairs(roster.all()) do
        names[#names + 1] = entry.roll == "expected" and entry.identity or nil
    end
    table.sort(names)
    record.names = table.concat(names, ", ", 1, math.min(#names, NAMES_SHOWN))
end

function M.open_if_due()
    if not record.closed then
        return
    end
    local is_complete = record.vouched and record.awaited == 0 and record.cause ~= "evicting"
        and not M.may_hide_leases(record.longest)
    local is_over = record.counted and now >= M.deadline() and not caller.is_late
    if is_over and not is_complete then
        record.blind = M.deadline() - record.longest
    end
    if is_complete or is_over then
        open()
        return
    end
    -- The epoch is announced repeatedly. A sidecar may miss the first notice, or hear it before it
    -- can find this server.
    local remind = now >= (record.told or 0) + REMINDER_GAP + record.size
    if remind then
        record.told = now
        caller.announce("epoch", record.base, record.epoch)
    end
    if remind or record.size <= SMALL_ROSTER then
        name_the_awaited()
    end
end

return M

-- Finds breaks. A break is any sign that the primary may have forgotten locks, and it begins an
-- epoch.
local caller = require("caller")
local epoch = require("epoch")
local record = require("record")
local server = require("server")
local now = caller.now

-- This many evictions in a row, each within the longest --settle of the last, stop all grants.
local EVICTIONS_MAX = 3
-- The least time between two roll calls for arriving slots, so that resharding does not keep the
-- fleet answering.
local ARRIVALS_GAP = 250

-- After these causes the record itself is intact, so its roster can be kept.
local SPARES_ROSTER = { clock = true, eviction = true, evicting = true, longer = true }
-- Sidecars of version 0.1 cannot see these causes.
local IS_NEW = { clock = true, eviction = true, evicting = true, older = true, connection = true }

local M = {}

-- Whether the server has restarted or been promoted. Both change its replication id. Getting its
-- first replica changes that id too, but is harmless. A caller whose connection has lasted can tell
-- that case from the others.
local function is_replaced()
    if server.replid and server.replid == record.replid then
        return false
    end
    local run_id = server.run_id()
    if not run_id and not server.replid then
        return false
    end
    local replaced = run_id ~= record.run_id or (server.replid ~= record.replid
        and (server.promotion or not caller.same_connection or caller.epoch ~= record.epoch))
    record.run_id, record.replid = run_id, server.replid
    return replaced
end

local function count_eviction()
    local in_a_row = now < (record.evicted_at or 0) + record.longest
    record.evictions, record.evicted_at = in_a_row and record.evictions + 1 or 1, now
    if record.evictions < EVICTIONS_MAX then
        return "eviction"
    elseif record.cause ~= "evicting" or not record.closed then
        return "evicting"
    end
    record.evicted, record.counted = server.evicted, record.counted and now
end

-- Slots can leave this primary and come back between two check-ins. The only trace is a rise of the
-- Cluster's configuration epoch, which the arrival of other slots also causes. So a rise counts as
-- a break if no slot has arrived, or if no sidecar has checked in for a long time. If all locks are
-- in one slot, no arrival is noted, and every rise counts.
local function may_have_lent_slots(layout, config)
    return config and config ~= record.config and (not layout
        or now > record.beat + record.longest / 2
        or require("slots").without(layout.slots, record.scope) == "")
end

-- Whether the clock may have stepped ahead since sidecars answered this roll call, or wrote their
-- leases back during the wait, part of which may lie before this epoch. That would have ended those
-- leases, and the sidecars that could see the step are silent. The caller cannot rule it out if it
-- is unsure, or if it would place the step before this epoch. A caller that has met this epoch
-- learns from its reply whether there was a step.
local function may_have_voided_answers()
    return record.closed and caller.epoch ~= record.epoch and (caller.is_late or caller.is_unsure)
        and epoch.silence() > caller.tolerance
        and (record.vouched or record.waited or require("roster").last_busy_check_in())
end

local function find_break(layout, config)
    local replaced = is_replaced()
    local is_same_epoch = caller.epoch == record.epoch
    if not record.epoch then
        return "empty"
    elseif replaced then
        return "replaced"
    elseif is_same_epoch and caller.serial > record.serial then
        return "older"
    elseif caller.doubt and (is_same_epoch or caller.doubt ~= record.cause) then
        return caller.doubt
    elseif now < record.beat - caller.tolerance or may_have_voided_answers() then
        return "clock"
    elseif may_have_lent_slots(layout, config) then
        return "slots"
    elseif caller.heeds_eviction and server.evicted and server.evicted ~= record.evicted then
        return count_eviction()
    end
end

local function close_all(cause, layout)
    local old_version = require("old_version")
    epoch.close_all(cause, layout and layout.slots or "0", SPARES_ROSTER[cause])
    record.evicted = server.evicted or record.evicted
    -- In an upgrade from 0.1, the time for which 0.1 has known this primary counts toward the wait.
    if cause == "empty" and caller.old_key == caller.key and not caller.anonymous then
        record.counted = old_version.primary_since()
    end
    old_version.tell(IS_NEW[cause])
end

local function check_life(layout)
    if epoch.may_hide_leases(caller.life) then
        close_all("longer", layout)
        record.waited = now - record.blind
    elseif caller.life > record.longest and now < record.members_until then
        -- An epoch's wait must outlast every lease. So all members must learn of a longer life
        -- before a lease can have it.
        close_all("longer", layout)
    end
end

function M.check(layout)
    epoch.discount_silence()
    local config = layout and layout.config or caller.has_one_slot and server.config_epoch()
    local cause = find_break(layout, config)
    if cause then
        -- The last check-in lies in the future if the clock has stepped back, or if the record was
        -- written by a server whose clock was ahead.
        local stepped_from = record.beat
        local tokens = stepped_from and stepped_from * 1000 + require("token_clock").lead()
        close_all(cause, layout)
        if stepped_from and stepped_from > now then
            require("token_clock").note_step(math.max(stepped_from, caller.expected or 0),
                math.max(tokens, caller.tokens or 0))
        end
    elseif not record.closed and not caller.never_waits then
        check_life(layout)
    end
    if layout and layout.slots ~= record.scope then
        local slots = require("slots")
        record.scope = slots.common(record.scope, layout.slots)
        record.doubted = slots.common(record.doubted, layout.slots)
    end
    record.config = config or record.config
    record.serial, record.beat = (record.serial or 0) + 1, now
end

-- Begins a roll call for slots that have arrived, as they may come from a primary that had
-- forgotten their locks. Only one roll call runs at a time. Slots that arrive meanwhile stay
-- outside `scope`, and nothing is granted in them.
function M.check_arrivals(layout)
    if layout and layout.slots ~= record.scope and not record.closed
        and (record.cause ~= "slots" or now >= record.counted + ARRIVALS_GAP) then
        epoch.close_some(require("slots").without(layout.slots, record.scope), layout.slots)
    end
end

return M

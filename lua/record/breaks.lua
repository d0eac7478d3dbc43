-- Any break in continuity begins an epoch, as the primary may have forgotten locks.
local caller = require("caller")
local epoch = require("epoch")
local record = require("record")
local server = require("server")
local now = caller.now

local EVICTIONS_MAX = 3 -- in a row, each within the settling time of the last
local ARRIVALS_GAP = 250 -- so that resharding does not keep the fleet answering

-- The causes that leave the record itself as it should be.
local SPARES_ROSTER = { clock = true, eviction = true, evicting = true, longer = true }
-- Those that sidecars of version 0.1 cannot see.
local IS_NEW = { clock = true, eviction = true, evicting = true, older = true, connection = true }

local M = {}

-- A restart and a promotion each change the replication id. So does a first replica, which a
-- caller can tell from those if its connection has lasted.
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

-- Slots can leave and come back between two check-ins. That shows only in the configuration epoch,
-- and an arrival can hide it, so it is assumed if the primary was not watched.
local function may_have_lent_slots(layout)
    return layout and layout.config ~= record.config and (now > record.beat + record.longest / 2
        or require("slots").without(layout.slots, record.scope) == "")
end

local function find_break(layout)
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
    elseif now < record.beat - caller.tolerance then
        return "clock"
    elseif may_have_lent_slots(layout) then
        return "slots"
    elseif caller.heeds_eviction and server.evicted and server.evicted ~= record.evicted then
        return count_eviction()
    end
end

local function close_all(cause, layout)
    local old_version = require("old_version")
    epoch.close_all(cause, layout and layout.slots or "0", SPARES_ROSTER[cause])
    record.evicted = server.evicted or record.evicted
    -- An upgrade need not wait for a primary that 0.1 has been watching.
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
        -- Every member must know of longer leases before there are any.
        close_all("longer", layout)
    end
end

function M.check(layout)
    local cause = find_break(layout)
    if cause then
        -- A record that another server wrote can be ahead of this one's clock too.
        local stepped_from = record.beat
        local tokens = stepped_from and stepped_from * 1000 + require("token_clock").lead()
        close_all(cause, layout)
        if stepped_from and stepped_from > now then
            require("token_clock").note_step(math.max(stepped_from, caller.expected or 0),
                math.max(tokens, caller.tokens or 0))
        end
    elseif record.closed then
        epoch.discount_silence()
    elseif not caller.never_waits then
        check_life(layout)
    end
    if layout and layout.slots ~= record.scope then
        local slots = require("slots")
        record.scope = slots.common(record.scope, layout.slots)
        record.doubted = slots.common(record.doubted, layout.slots)
    end
    record.config = layout and layout.config
    record.serial, record.beat, record.parted = (record.serial or 0) + 1, now, caller.leave
end

-- A slot may come from a primary that had forgotten its locks. Only one roll call runs at a time,
-- so slots that arrive meanwhile stay out of `scope`, where nothing is granted.
function M.check_arrivals(layout)
    if layout and layout.slots ~= record.scope and not record.closed
        and (record.cause ~= "slots" or now >= record.counted + ARRIVALS_GAP) then
        epoch.close_some(require("slots").without(layout.slots, record.scope), layout.slots)
    end
end

return M

-- The reply to a check-in, as pairs of a name and a value; see struct report in
-- sidecar/trust/check_in.h.
local caller = require("caller")
local record = require("record")
local roster = require("roster")
local server = require("server")
local now = caller.now

local SMALL_FLEET, OVERDUE_LOOK_GAP = 16, 20

-- Whether the caller should make a look. One look serves the whole fleet, so only one sidecar is
-- asked at a time, and it is called the lookout. If looks are overdue, the lookout may be unable to
-- connect, and other sidecars are asked too.
local function wants_look(entry)
    local age = now - (record.looked or 0)
    local awaits_lapse = entry.role ~= "member" and record.members_until < now
        and record.members_until >= (record.looked or 0)
    local is_taken = now < (record.looking or 0) + caller.interval / 2
    local is_crowded = record.size > SMALL_FLEET
        and math.abs(now - (record.looking or 0)) < OVERDUE_LOOK_GAP
    if (age >= 2 * caller.interval and not is_crowded) or awaits_lapse
        or (age >= caller.interval * 0.9 and not is_taken) then
        record.looking, record.lookout = now, caller.id
        return true
    end
    return false
end

-- When the caller can expect to grant, if no other sidecar is heard from.
local function waits_until(entry)
    if record.closed then
        return require("epoch").deadline() or now + record.longest
    elseif entry.role == "member" then
        return now
    end
    return record.members_until >= now and record.members_until
        or (record.orphaned or now) + record.longest
end

-- Whether the reply should carry the roster. The caller must keep its old copy until it has
-- answered the roll call. It needs a current copy from when it is admitted.
local function needs_copy(entry)
    return record.digest ~= caller.digest and (not record.closed or entry.roll == "answered"
        or caller.copy_base == record.base) and (caller.read or caller.copy_base ~= record.base
        or (entry.role == "member" and not caller.is_member))
end

return function(entry, layout)
    if not entry then
        return { caller.leave and "left" or "full", 1 }
    end
    local reply = {}
    local function say(name, value)
        if value then
            reply[#reply + 1] = name
            reply[#reply + 1] = value == true and 1 or value
        end
    end
    say("now", caller.now_us)
    for _, name in ipairs({
        "epoch", "base", "cause", "closed", "counted", "looked", "serial", "longest", "scope",
        "doubted", "changes", "digest", "awaited", "names",
    }) do
        say(name, record[name])
    end
    say("waiting", layout and layout.slots ~= record.scope
        and require("slots").without(layout.slots, record.scope))
    say("highest", math.max(record.floor, record.counter or 0))
    say("lead", record.clock and require("token_clock").lead())
    say("until", waits_until(entry))
    say("admitted", entry.role == "member")
    say("answered", entry.roll == "answered")
    say("witness", record.newest > record.witnessed)
    say("look", wants_look(entry))
    say("lookout", record.lookout == caller.id)
    say("identified", server.replid ~= nil)
    say("evicted", record.evicted and server.evicted)
    say("copy", needs_copy(entry) and roster.copy())
    return reply
end

-- This script keeps a primary's record, which holds its epoch and the roster of the sidecars that
-- use it. Each call is one sidecar's check-in. sidecar/trust/trust.h defines the words,
-- docs/architecture.md has the rules, and record.lua has the fields.
local require = load_modules()
local caller = require("caller")

-- On a Cluster the record lives in one of the primary's slots, which is its place. A caller that
-- has named another slot is told the right one.
local layout = caller.place and require("slots").read_layout()
if layout and (layout.place ~= caller.place or layout.place < 0) then
    return { "place", layout.place }
end

local record = require("record")
local roster = require("roster")
if caller.list then
    if caller.forget and record.epoch then
        require("old_version").forget()
        record.save()
    end
    return roster.describe()
end

-- A replica can be configured to accept writes, so the script checks the role itself.
if require("server").is_replica then
    return redis.error_reply("READONLY it is a replica")
end
-- A check-in can still arrive over a connection that its sidecar has given up. If a later one has
-- overtaken it, what it says is no longer true.
local listed = roster.get(caller.id)
if listed and caller.sent < listed.sent then
    return redis.error_reply("TRYAGAIN a later check-in has overtaken this one")
end
-- A Redis at its memory limit refuses a script's writes, unless the script has written already.
-- This deletion of nothing counts as that first write.
redis.call("hdel", caller.key, "")
if caller.former_key then
    redis.pcall("del", caller.former_key)
end

local breaks = require("breaks")
local epoch = require("epoch")
local member = require("member")

breaks.check(layout)
require("old_version").notice()
epoch.keep_time()
local entry = member.renew()
if entry then
    breaks.check_arrivals(layout)
    entry = roster.get(caller.id)
    member.answer(entry)
    epoch.open_if_due()
    entry = member.admit_or_leave()
end
epoch.expect_check_in()
local reply = require("report")(entry, layout)
record.save()
return reply

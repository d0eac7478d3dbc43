-- The record's own fields, as a table. Other modules change the table, and save() writes what
-- differs. An absent field is nil.
--
-- The epoch:
--   epoch, cause   a random number, and why the epoch began
--   closed         "all" slots, or "some" that have arrived; absent once the epoch is open
--   base           the last epoch that closed all slots
--   scope          the slots that the record covers; "0" outside a Cluster
--   doubted        the slots that this epoch closed
--   counted        when the wait for silent sidecars began
--   longest        how long that wait is: the longest --settle or --ttl on the roster
--   blind          when the wait began of the last epoch that opened without its roll call
--   before         the closed epoch that a broken connection ended
--   waited         how long that one had waited, once the broken connection has proved harmless
-- Its roll call:
--   vouched        whether a member whose listing had not run out has answered
--   awaited, names how many sidecars have yet to answer, and the identities of the first few
--   merged         the digests of the sidecars' copies of the roster that were taken in
--   told           when the sidecars were last called
-- The roster:
--   changes, size  how often it has changed, and how many it lists
--   digest         the sum of its instances, modulo 2^48
--   newest         the number of the change that listed the last newcomer
--   witnessed      the number of the last change that a member is known to have
--   members_until  when the last member lapses
--   sweep          when the first entry may lapse
--   orphaned       since when newcomers have heard no member
-- Check-ins and looks:
--   serial, beat   how many check-ins there have been, and when the last one was
--   due            when the next one is due, while sidecars are waiting
--   looked         when the last look began
--   looking, lookout       when a look was last asked for, and of whom
-- The server:
--   run_id, replid its ids, as it last gave them
--   config         its configuration epoch in a Cluster
--   evicted        its last count of evicted keys
--   evictions, evicted_at  how many evictions came in a row, and when the last one did
-- Tokens:
--   counter        the last one that was given or set aside
--   floor          the highest that any sidecar had seen when it left
--   clock          see token_clock.lua
--
-- Changes are announced on the roster's channel, in these messages:
--   epoch <base> <epoch>                         an epoch has begun
--   open <base> <epoch>                          it has opened
--   join <base> <change> <floor> <instance> <life> <identity>
--   gone <base> <change> <floor> <instance>
--   call <base> <witnesses> 0 <instance>         so many members are to check in for this newcomer
--
-- The witnesses are the members that follow the newcomer in the roster's order. Two are called at
-- first, and more only if those stay silent.
--
-- On a Cluster, a record that has moved along with its slot is not read at the new primary. The
-- sidecars that saw it move delete it, and the old primary has a roll call for all its slots.
local caller = require("caller")

local TEXTS = {
    "epoch", "base", "cause", "closed", "vouched", "merged", "names", "lookout", "run_id", "replid",
    "evicted", "clock", "scope", "doubted", "config", "before",
}
local NUMBERS = {
    "counted", "looked", "looking", "serial", "beat", "evictions", "evicted_at", "longest",
    "counter", "floor", "changes", "digest", "size", "awaited", "witnessed", "newest", "sweep",
    "members_until", "orphaned", "told", "waited", "blind", "due",
}

local fields = { unpack(TEXTS) }
for i = 1, #NUMBERS do
    fields[#TEXTS + i] = NUMBERS[i]
end

local M = {}
local saved = redis.call("hmget", caller.key, unpack(fields))
for i = 1, #fields do
    saved[i] = i > #TEXTS and tonumber(saved[i]) or saved[i]
    M[fields[i]] = saved[i] or nil
end

function M.save()
    local written, removed = {}, {}
    for i = 1, #fields do
        local value = M[fields[i]] or false
        if value ~= saved[i] and value then
            written[#written + 1] = fields[i]
            written[#written + 1] = i > #TEXTS and caller.text(value) or value
        elseif value ~= saved[i] then
            removed[#removed + 1] = fields[i]
        end
    end
    if #written > 0 then
        redis.call("hset", caller.key, unpack(written))
    end
    if #removed > 0 then
        redis.call("hdel", caller.key, unpack(removed))
    end
end

return M

-- The record's own fields, as a table. Other modules change the table, and save() writes what
-- differs. An absent field is nil.
local caller = require("caller")

local TEXTS = {
    "epoch", "base", "cause", "closed", "vouched", "merged", "names", "lookout", "run_id", "replid",
    "evicted", "clock", "scope", "doubted", "config", "before", "parted",
}
local NUMBERS = {
    "counted", "looked", "looking", "serial", "beat", "evictions", "evicted_at", "longest",
    "counter", "floor", "changes", "digest", "size", "awaited", "witnessed", "newest", "sweep",
    "members_until", "orphaned", "told", "waited", "blind",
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

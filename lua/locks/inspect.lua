-- "I <how long to announce changes> <how many holders and waiters to show> <bytes for them>"
local batch = require("batch")
local queue = require("queue")
local call = redis.call

local function view_foreign(lock, most)
    local remaining = math.max(call("pttl", lock.key), 0)
    local fields = call("hscan", lock.key, "0", "count", string.format("%d", most + 1))[2]
    local shown = {}
    for i = 1, #fields, 2 do
        if fields[i] ~= "mode" and #shown < most then
            local count = tonumber(fields[i + 1]) or 0
            shown[#shown + 1] = { fields[i], 0, count, -1, remaining, "held" }
        end
    end
    local count = call("hlen", lock.key) - (lock.mode and 1 or 0)
    return { "view", lock.mode == "read" and "s" or "x", 1, count, shown, {} }
end

return function(lock, _, words)
    local watch, most, room = words:match("^I (%d+) (%d+) (%d+)$")
    if lock.kind == "alien" then
        return { "alien" }
    end
    if watch ~= "0" and batch.state_key then
        batch.watches = require("watches").mark(lock.key, watch)
    end
    if lock.swept then
        queue.update(lock, lock.queue, true)
    end
    local view = lock.kind == "foreign" and view_foreign or require("view")
    local reply = view(lock, tonumber(most), tonumber(room))
    reply[7] = lock.count > 0 and call("hexists", lock.key, "blocked") or 0
    return reply
end

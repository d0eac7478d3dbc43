-- "I <how long to announce changes> <how many holders and waiters to show>"
local batch = require("batch")
local holders = require("holders")
local queue = require("queue")
local call, now = redis.call, batch.now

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

local function view(lock, most)
    local shown = {}
    for _, holder in pairs(lock.count > 0 and holders.list(lock, most) or {}) do
        -- A token is the time of its grant.
        local age = math.max(batch.token_clock - holder.token, 0) / 1000
        shown[#shown + 1] = {
            holder.identity, holder.token,
            holder.state == "gone" and 0 or math.max(holder.count, 1), age,
            math.max(holder.ends - now, 0), holder.state,
        }
    end
    table.sort(shown, function(a, b)
        return a[2] < b[2]
    end)
    for i = #shown, most + 1, -1 do
        shown[i] = nil
    end
    return { "view", lock.capacity or "x", 0, lock.count, shown, queue.identities(lock, most) }
end

return function(lock, _, words)
    local watch, most = words:match("^I (%d+) (%d+)$")
    if lock.kind == "alien" then
        return { "alien" }
    end
    if watch ~= "0" and batch.state_key then
        -- A mark on the name itself would be a key that outlives its lock.
        local ends = string.format("%d", math.max(now + watch, batch.watched_until))
        batch.watched_until = tonumber(ends)
        local marked = redis.pcall("hset", batch.state_key, "watched", ends)
        batch.has_written_state = batch.has_written_state or type(marked) == "number"
    end
    if lock.swept then
        queue.update(lock, lock.queue, true)
    end
    return (lock.kind == "foreign" and view_foreign or view)(lock, tonumber(most))
end

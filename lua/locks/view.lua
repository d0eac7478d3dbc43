-- Describes one of Sidelock's own locks, with at most `most` holders and `most` waiters. The
-- holders' texts take at most `room` bytes, but the first holder is always shown.
local batch = require("batch")
local holders = require("holders")
local queue = require("queue")
local now = batch.now

local function oldest_first(lock, most)
    local sorted = {}
    for id, holder in pairs(lock.count > 0 and holders.list(lock, most) or {}) do
        holder.id, sorted[#sorted + 1] = id, holder
    end
    table.sort(sorted, function(a, b)
        return a.token < b.token
    end)
    return sorted
end

return function(lock, most, room)
    local shown = {}
    for i, holder in ipairs(oldest_first(lock, most)) do
        local note = holders.note(lock, holder.id)
        room = room - #holder.identity - #note
        if i > most or (i > 1 and room < 0) then
            break
        end
        -- A token is the time of its grant.
        local age = math.max(batch.token_clock - holder.token, 0) / 1000
        shown[i] = {
            holder.identity, holder.token,
            holder.state == "gone" and 0 or math.max(holder.count, 1), age,
            math.max(holder.ends - now, 0), holder.state, note, holder.id,
            lock.succeeded_at and math.max(now - lock.succeeded_at, 0) or -1,
        }
    end
    return { "view", lock.capacity or "x", 0, lock.count, shown, queue.identities(lock, most) }
end

-- "V <token, or 0 for every holder>"
--
-- A revoked holder may still be at work. So it keeps the lock until it releases it, or until the
-- lease from its last renewal is over. Only the extra time of min_hold and crash_delay is cut
-- short.
local batch = require("batch")
local holders = require("holders")
local news = require("news")
local queue = require("queue")

return function(lock, _, words)
    local token = tonumber(words:match("^V (%d+)$"))
    if lock.kind ~= "ours" then
        return { lock.kind }
    end
    local chosen, revoked = {}, 0
    for id, holder in pairs(lock.count > 0 and holders.list(lock) or {}) do
        if token == 0 or token == holder.token then
            -- While Redis settles, a closed lock cannot be removed. The sidecars that remember it
            -- would think that Redis had forgotten it, and write it back.
            if holder.state == "gone" and batch.settling then
                return { "settling" }
            end
            chosen[id], revoked = holder, revoked + 1
        end
    end
    for id, holder in pairs(chosen) do
        if holder.state == "gone" then
            holders.remove(lock, id, holder)
        else
            holder.state = "revoked"
            holder.ends = math.min(holder.ends, batch.now + holder.lease)
            holders.save(lock, id, holder)
        end
    end
    if revoked > 0 then
        news.tell_fleet(lock.key)
    end
    queue.update(lock, lock.queue, revoked > 0 or lock.swept, revoked > 0)
    return { "counted", revoked }
end

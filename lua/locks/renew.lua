-- "N <capacity> <ttl> <keep> <token> <hold count> <raise> <restore>[ <note>]"
local batch = require("batch")
local holders = require("holders")
local queue = require("queue")

-- A resumed lease's token comes from its client. A wrong token must not be able to use up the
-- counter, so it raises the counter only if it is less than this far ahead of the clock.
local PLAUSIBLE_LEAD_US = 3600 * 1000000

local function downgrade(lock, id, own)
    holders.remove(lock, id, own)
    holders.add(lock, id, "s", own)
    queue.update(lock, lock.queue, true, true)
end

return function(lock, id, words)
    local capacity, ttl, keep, token, count, raise, restore, space, note =
        words:match("^N (%S+) (%d+) (%d+) (%d+) (%d+) (%d) (%d)( ?)(.*)$")
    local wanted = holders.new(tonumber(token), ttl, keep, tonumber(count))
    -- A grant whose token is still being raised is no lease yet, and the lock may have passed on.
    -- That token would displace the holder, so such a grant is never written back.
    local is_tentative = raise == "1" and wanted.count == 0
    local own = holders.own(lock)
    if own and own.state ~= "held" then
        if own.count == 0 and wanted.count > 0 then -- a revoked client is at work until it stops
            own.count = wanted.count
            holders.save(lock, id, own)
        end
        return { own.state == "revoked" and "revoked" or "gone" }
    end
    if own then
        local is_news = batch.watched and wanted.token > own.token
        holders.extend(own, wanted)
        own.count = wanted.count > 0 and wanted.count or own.count
        if lock.capacity == "x" and capacity == "s" then
            downgrade(lock, id, own)
        else
            local before = lock.capacity
            holders.note_limit(lock, own, capacity)
            holders.save(lock, id, own)
            is_news = is_news or lock.capacity ~= before
        end
        if lock.swept or is_news then
            queue.update(lock, lock.queue, true)
        end
    elseif lock.kind ~= "ours" then
        return { "gone" }
    elseif is_tentative or not ((batch.settling or restore == "1")
        and require("write_back")(lock, id, capacity, wanted, raise == "1")) then
        queue.update(lock, lock.queue, lock.swept)
        return { "gone" }
    end
    if space ~= "" and holders.set_note(lock, id, note) and batch.watched then
        queue.update(lock, lock.queue, true)
    end
    if raise == "1" or wanted.token < batch.token_clock + PLAUSIBLE_LEAD_US then
        batch.counter = math.max(batch.counter, wanted.token)
    end
    return 0
end

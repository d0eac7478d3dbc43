-- "N <capacity> <ttl> <keep> <token> <hold count> <raise> <restore>"
local batch = require("batch")
local holders = require("holders")
local queue = require("queue")

-- A resumed lease's token is a client's word, and must not be able to use up the counter.
local PLAUSIBLE_LEAD_US = 3600 * 1000000

local function downgrade(lock, id, own)
    holders.remove(lock, id)
    holders.add(lock, id, "s", own)
    queue.update(lock, lock.queue, true, true)
end

-- The sidecar vouches that the lease is valid, so a conflicting holder can only be an earlier one,
-- from an old copy of the data. Its token says whether it is.
local function write_back(lock, id, capacity, wanted)
    if lock.count > 0 and (capacity == "x" or capacity ~= lock.capacity) then
        if not batch.settling or lock.token >= wanted.token then
            return false
        end
        redis.call("del", lock.key)
        lock.count, lock.token, lock.queue, lock.state, lock.lease = 0, 0, "", false, false
    end
    -- A write that takes no memory, so that a full Redis allows those that follow.
    redis.call("hdel", lock.key, id)
    holders.add(lock, id, capacity, wanted)
    queue.update(lock, lock.queue, true)
    return true
end

return function(lock, id, words)
    local capacity, ttl, keep, token, count, raise, restore =
        words:match("^N (%S+) (%d+) (%d+) (%d+) (%d+) (%d) (%d)$")
    local wanted = holders.new(tonumber(token), ttl, keep, tonumber(count))
    local own = holders.own(lock)
    if own and own.state ~= "held" then
        return { own.state == "revoked" and "revoked" or "gone" }
    end
    if own then
        local is_news = batch.watched and wanted.token > own.token
        holders.extend(own, wanted)
        own.count = wanted.count
        if lock.capacity == "x" and capacity == "s" then
            downgrade(lock, id, own)
        else
            holders.save(lock, id, own)
        end
        if lock.swept or is_news then
            queue.update(lock, lock.queue, true)
        end
    elseif lock.kind ~= "ours" then
        return { "gone" }
    elseif not ((batch.settling or restore == "1") and write_back(lock, id, capacity, wanted)) then
        queue.update(lock, lock.queue, lock.swept)
        return { "gone" }
    end
    if batch.step then
        require("step").spare(lock.key, lock.token)
    end
    if raise == "1" or wanted.token < batch.token_clock + PLAUSIBLE_LEAD_US then
        batch.counter = math.max(batch.counter, wanted.token)
    end
    return 0
end

-- A release can grant the lock to the first waiting pod, which saves that pod a round trip. A
-- message takes the token there, as a late answer to the request with which the pod joined the
-- queue. The pod counts its lease from the sending of that request.
--
-- A pod invites this in its place in the queue, which then ends with
--
--   =<until>,<ttl>,<range>,<epoch>
--
-- The invitation lasts only a moment, because a lock that is granted to a dead pod is closed for a
-- whole TTL. The pod asks again when it ends, and so finds the grant if the message was lost.
local batch = require("batch")
local holders = require("holders")
local news = require("news")
local format, now = string.format, batch.now

local M = {}

function M.invitation(ttl, range)
    return format("=%d,%d,%s,%s", now + SCRIPT_RESERVATION_MS, ttl, range, batch.epoch)
end

-- The waiter was allowed a grant when it asked, and Redis's clock was checked then. Both still hold
-- if the epoch is the same and the clock has hardly moved.
local function is_current(ends, epoch)
    return epoch == batch.epoch and now <= ends and ends <= now + SCRIPT_RESERVATION_MS
end

-- `held` is the capacity of a grant that a client had, and that has just been removed. Its place
-- goes to the first line of `queue` if all is in order. Returns the rest of the queue, or nil.
function M.try(lock, queue, held)
    local id, ends, ttl, range, epoch, wanted, rest_at =
        queue:match("^(%x+:%d+)[^ =]*=(%d+),(%d+),(%d+),(%d+) (%S+) 0 [^\n]*\n()")
    if not (id and batch.state_key and is_current(tonumber(ends), epoch)
        and (held == "x" or held == wanted)
        and holders.fits(lock.capacity, lock.count, wanted)) then
        return nil
    end
    if not news.is_listening(lock.key, id) or batch.has_evicted()
        or (lock.count == 0 and news.redisson_waits(lock.key)) then
        return nil
    end
    local holder = holders.new(0, ttl, "0", 0)
    holder.identity = queue:match("^%S+ %S+ 0 %d+ ([^\n]*)")
    holder.token, range = batch.next_token(0, tonumber(range))
    holders.add(lock, id, wanted, holder)
    -- A message cannot be taken back, so it follows all the writes that make it true.
    redis.call("hset", batch.state_key, "counter", format("%d", batch.counter))
    news.granted(lock.key, id, holder.token, range)
    lock.is_handed_over = true
    return queue:sub(rest_at)
end

return M

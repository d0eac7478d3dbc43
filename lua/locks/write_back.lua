-- Puts back a holder that Redis has forgotten. Returns whether there was room.
local batch = require("batch")
local holders = require("holders")
local queue = require("queue")

-- The sidecar knows that its lease is valid. So a conflicting holder should be an earlier holder,
-- which came back with an old copy of the data. It is replaced only if its lower token confirms
-- that. A token that `is_borrowed` from another name confirms nothing, as this name's later holders
-- need not be above it.
return function(lock, id, capacity, wanted, is_borrowed)
    if lock.count > 0 and (capacity == "x" or not holders.is_one_mode(lock.capacity, capacity)) then
        if not batch.settling or is_borrowed or lock.token >= wanted.token then
            return false
        end
        redis.call("del", lock.key)
        lock.count, lock.token, lock.queue, lock.state, lock.lease = 0, 0, "", false, false
        lock.opens, lock.limits, lock.succeeded_at = nil, nil, nil
    end
    -- A write that takes no memory, so that a full Redis allows those that follow.
    redis.call("hdel", lock.key, id)
    holders.add(lock, id, capacity, wanted)
    if batch.step then
        require("step").spare(lock.key, lock.token)
    end
    queue.update(lock, lock.queue, true)
    return true
end

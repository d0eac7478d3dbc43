-- "R <capacity> <keep> <token> <given> <place>[ <success>]"
--
-- Ends the caller's grant, and takes `place` out of the queue. No other holder's grant is touched.
-- The lock stays closed for `keep`. `given` is 1 if a client was given the grant. A place of "-"
-- undoes a failed attempt, whose caller goes on waiting. success.lua describes <success>.
local batch = require("batch")
local holders = require("holders")

local function close(holder, keep)
    holder.state, holder.count, holder.ends = "gone", 0, batch.now + keep
    return holder
end

local function write_back(lock, id, capacity, holder, success)
    holder.identity = success and success.identity or holder.identity
    if not require("write_back")(lock, id, capacity, holder) then
        return { "gone" }
    elseif success then
        require("success").record(lock, id, success)
    end
    return 0
end

return function(lock, id, words)
    local capacity, keep, token, given, place, rest =
        words:match("^R (%S+) (%d+) (%d+) (%d) (%S+) ?(.*)$")
    if lock.kind ~= "ours" then
        return { "gone" }
    end
    local own = holders.own(lock)
    local success = rest ~= "" and require("success").read(rest)
    -- A lock that is to stay closed is written back if Redis may have forgotten it. So is a new
    -- success, as the job's key may have expired while Redis was out of reach.
    if not own and keep ~= "0" and (batch.settling or success and success.is_new) then
        local holder = close(holders.new(tonumber(token), "0", "0", 0), keep)
        return write_back(lock, id, capacity, holder, success)
    end
    local is_void = success and own and own.state == "revoked"
    local releases = own and own.state ~= "gone"
    local stays_closed = releases and own.state == "held" and keep ~= "0"
    if stays_closed then
        holders.save(lock, id, close(own, keep))
    elseif own and own.state == "gone" and batch.settling and own.ends < batch.now + keep then
        -- The lock is closed already, but its end may have been set by an earlier primary's clock.
        redis.call("hdel", lock.key, "opens")
        lock.opens = nil
        holders.save(lock, id, close(own, keep))
    elseif releases then
        capacity = lock.capacity
        holders.remove(lock, id, own)
        if given == "1" and (lock.queue ~= "" or (lock.count > 0 and capacity ~= "s")) then
            holders.note_given(lock, capacity)
        end
    end
    if success and own and not is_void then
        require("success").record(lock, id, success)
    end
    if own and lock.count > 0 and lock.queue == "" and not (batch.watched or batch.redlock) then
        return 0 -- the key stays, and there is nobody to tell
    end
    local queue = require("queue")
    local waiting = (lock.queue == "" or place == "-") and lock.queue
        or queue.without(lock.queue, place)
    if releases and not stays_closed and given == "1" and waiting ~= "" then
        waiting = require("hand_over").try(lock, waiting, capacity) or waiting
    end
    if queue.update(lock, waiting, releases or lock.swept, stays_closed, place == "-")
        and not is_void then
        return { "yielded" }
    end
    return own and not is_void and 0 or { "gone" }
end

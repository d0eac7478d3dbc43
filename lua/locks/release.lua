-- "R <capacity> <keep> <token> <given> <place>[ <success>]": ends the caller's grant, and its
-- waiting. Nobody else's is touched. A place of "-" undoes an attempt that failed, whose caller
-- goes on waiting. success.lua has the words of a success.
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
    -- A job's key may have expired while Redis was out of reach, and it has succeeded all the same.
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
        -- Its end was set by the clock of an earlier primary.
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

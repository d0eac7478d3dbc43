-- When Redis's clock steps back, every expiry moves further away by the size of the step. A dead
-- pod's lock would last that much longer. So each lock from before the step is shortened when a
-- script next reads it. lua/record/token_clock.lua describes what is known of the step.
local batch = require("batch")
local holders = require("holders")
local call, format, now = redis.call, string.format, batch.now

local QUEUE_LIFE_MAX = 5000 -- the longest life of a key that has only waiters

local M = {}

local size, made_at, first_token, earlier_size, earlier_at, earlier_token, safe_until, longest =
    batch.step:match("^" .. (" (%d+)"):rep(8) .. "$")
-- No lock is shortened to end before `safe_until`. By then, a living holder has renewed, and so
-- corrected its own lock. If the record cannot give that time, holders get a whole TTL from now.
safe_until = safe_until == "0" and now + longest or tonumber(safe_until)

-- While a slot moves, a holder may renew where it cannot read the record. Its lock is then marked
-- "unsure", as the expiry may be by the new clock already. Such a holder also gets a whole TTL.
local function shortened(ends, by, mark)
    return math.min(ends, math.max(ends - by, mark == "unsure" and now + longest or safe_until))
end

-- A lock that is written back after the step keeps its old token. But its expiry is by the new
-- clock, so it is marked as shortened already.
function M.spare(key, token)
    if token < tonumber(first_token) then
        call("hset", key, "shortened", made_at)
    end
end

-- Shortens a lock from before the step. `token` is the highest of its holders' tokens. Returns
-- whether the lock was changed.
function M.undo(key, token, capacity)
    if token >= tonumber(first_token) then
        return false
    end
    local life, mark = call("pttl", key), call("hmget", key, "shortened")[1]
    if (token == 0 and life <= longest + QUEUE_LIFE_MAX) or mark == made_at then
        return false
    end
    local has_missed_one = token < tonumber(earlier_token) and mark ~= earlier_at
    local by = size + (has_missed_one and earlier_size or 0)
    call("hdel", key, "queue", "told", "given", "opens", "blocked")
    call("hset", key, "shortened", made_at)
    if capacity then
        for id, holder in pairs(holders.list({ key = key, capacity = capacity })) do
            holder.ends = shortened(holder.ends, by, mark)
            call("hset", key, id, holders.shared_value(holder))
        end
        call("hset", key, "sweep", "0")
    end
    life = token == 0 and 0 or shortened(now + life, by, mark) - now
    call("pexpire", key, format("%d", life))
    return true
end

return M

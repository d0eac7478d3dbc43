-- "A <capacity> <ttl> <keep> <range> <least token> <enqueue> <leader>"
local batch = require("batch")
local holders = require("holders")
local call, now = redis.call, batch.now

local function granted(lock, token, range, reserved)
    local permits = tonumber(lock.capacity)
    local free = permits and math.max(permits - lock.count - reserved, 0) or 0
    return range + free == 0 and token or { "granted", token, range, free }
end

local function admit(lock, id, capacity, holder, least, range, reserved)
    holder.token, range = batch.next_token(tonumber(least), tonumber(range))
    holders.add(lock, id, capacity, holder)
    return granted(lock, holder.token, range, reserved)
end

local function busy_foreign(lock)
    local remaining = call("pttl", lock.key)
    remaining = remaining < 0 and tonumber(batch.ttl) or remaining
    local identity = lock.mode and "a Redisson read/write lock" or call("hgetall", lock.key)[1]
    return { "busy", remaining + 1, remaining, identity }
end

local function busy(lock, plan)
    local identity, ends, retry_at = plan.identity or "", plan.until_ms or now, math.huge
    if lock.capacity == "x" then
        identity, ends = lock.holder, now + call("pttl", lock.key)
        retry_at = ends
    elseif lock.count > 0 then
        local _, holder = next(holders.list(lock, 1))
        identity = holder and holder.identity or identity
        ends = holder and holder.ends or lock.sweep
        retry_at = lock.sweep
    end
    retry_at = math.min(retry_at, plan.until_ms or math.huge, now + batch.ttl,
        require("queue").look_at(lock))
    return { "busy", math.max(retry_at - now, 0) + 1, math.max(ends - now, 0), identity }
end

-- The first answer was lost, or this is a copy that comes late.
local function repeated(lock, id, capacity, wanted)
    local own = holders.own(lock)
    if own.state ~= "held" or lock.capacity ~= capacity then
        return busy(lock, {})
    end
    holders.extend(own, wanted)
    holders.save(lock, id, own)
    return granted(lock, own.token, 0, 0)
end

return function(lock, id, words)
    local capacity, ttl, keep, range, least, enqueue, leader =
        words:match("^A (%S+) (%d+) (%d+) (%d+) (%d+) (%d) (%S+)$")
    if lock.kind ~= "ours" then
        return lock.kind == "foreign" and busy_foreign(lock) or { "alien" }
    end
    if tonumber(capacity) and tonumber(lock.capacity) and capacity ~= lock.capacity then
        return { "permits", tonumber(lock.capacity) }
    end
    -- While its slot is moving, no record says whether the lock's new primary can be trusted.
    if not batch.may_grant and (lock.own or holders.fits(lock.capacity, lock.count, capacity)) then
        return { "failed", "TRYAGAIN the lock's slot is moving" }
    end
    local holder = holders.new(0, ttl, keep, 1)
    if lock.own then
        return repeated(lock, id, capacity, holder)
    end

    -- With nobody waiting or watching, the queue need not even be loaded.
    if lock.queue == "" and not batch.watched
        and holders.fits(lock.capacity, lock.count, capacity) then
        return admit(lock, id, capacity, holder, least, range, 0)
    end

    local queue = require("queue")
    local plan
    if lock.capacity == "s" and leader ~= "-" and call("hexists", lock.key, leader) == 1 then
        plan = queue.plan(lock, lock.queue)
        plan.admitted = true
    else
        local text, has_room = queue.with(lock.queue, id, capacity)
        plan = queue.plan(lock, text, id)
        if not plan.admitted and not (enqueue == "1" and has_room) then
            plan.text = queue.without(plan.text, id)
        end
    end
    if not plan.admitted then
        queue.apply(lock, plan, lock.swept)
        return busy(lock, plan)
    end
    local reply = admit(lock, id, capacity, holder, least, range, plan.reserved)
    queue.apply(lock, plan, true)
    return reply
end

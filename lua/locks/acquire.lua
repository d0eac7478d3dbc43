-- "A <capacity> <ttl> <range> <least token> <enqueue> <leader> <place>[ old]"
--
-- If the lock is busy, an `enqueue` of 1 joins its queue. A 2 also invites a hand-over. "old" says
-- that the caller may have asked under this id in an earlier epoch.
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
    return { "busy", remaining + 1, remaining, identity, 0, "x" }
end

local function is_given(holder)
    return holder.count > 0 or holder.state == "gone"
end

-- Returns a holder whose grant a client is known to have, or nil. The second result says whether
-- such holders keep out a request for `capacity`. One permit keeps nobody out by itself, so among
-- permits, all the holders that were examined must have been given to clients.
local function find_given(lock, capacity)
    local found, are_all_given = nil, true
    for _, holder in pairs(lock.count > 0 and holders.list(lock, 1) or {}) do
        found = is_given(holder) and holder or found
        are_all_given = are_all_given and is_given(holder)
    end
    return found, found and not holders.fits(lock.capacity, lock.count, capacity)
        and (are_all_given or not holders.is_one_mode(lock.capacity, capacity))
end

-- The reply to a request that must wait. After the word "busy" it has:
--   how soon to ask again
--   for how much longer the lock is held, and by whom
--   how long ago a client last held it, or -1; and with which capacity
--   1 if it was a waiter, and not that client, that kept the caller out
--   the lock's view, if a job that has succeeded keeps it closed
local function busy(lock, plan, capacity, invites)
    local holder, is_in_the_way = find_given(lock, capacity)
    local retry_at = math.min(plan.until_ms or math.huge, require("queue").look_at(lock),
        now + (invites and SCRIPT_RESERVATION_MS or batch.ttl))
    if lock.capacity == "x" then
        retry_at = math.min(retry_at, holder and holder.ends or now + call("pttl", lock.key))
    elseif lock.count > 0 then
        retry_at = math.min(retry_at, lock.sweep)
    end
    local retry_in = math.max(retry_at - now, 0) + 1
    if lock.queue ~= "" and lock.count > 0 then
        require("queue").outlast(lock, retry_in)
    end
    local last = not is_in_the_way and lock.given or ""
    local at, held_as, identity = last:match("^(%d+) (%S+) (.*)$")
    if at and (held_as ~= "s" or capacity ~= "s")
        and now - at >= 0 and now - at < SCRIPT_LATELY_MS then
        return { "busy", retry_in, 0, identity, now - at + 1, held_as, 0 }
    elseif holder then
        return { "busy", retry_in, math.max(holder.ends - now, 0), holder.identity, 0,
            lock.capacity, is_in_the_way and 0 or 1,
            lock.succeeded_at and require("view")(lock, 1, 0) }
    end
    return { "busy", retry_in, 0, lock.holder or plan.identity or "", -1 }
end

-- The caller holds the lock already. Either the first reply was lost, or this is a late copy of the
-- request.
local function repeated(lock, id, capacity, wanted, is_old)
    local own = holders.own(lock)
    if own.state ~= "held" or not holders.is_one_mode(lock.capacity, capacity) then
        return busy(lock, {}, capacity)
    end
    -- The grant may have come back with old data, after others were given higher tokens.
    local needs_token = is_old and own.count == 0
    wanted.token = needs_token and batch.next_token(0, 0) or 0
    holders.extend(own, wanted)
    holders.save(lock, id, own)
    if needs_token and batch.watched then
        require("queue").update(lock, lock.queue, true)
    end
    return granted(lock, own.token, 0, 0)
end

return function(lock, id, words)
    local capacity, ttl, range, least, enqueue, leader, place, age =
        words:match("^A (%S+) (%d+) (%d+) (%d+) (%d) (%S+) (%S+) ?(%l*)$")
    if lock.kind ~= "ours" then
        return lock.kind == "foreign" and busy_foreign(lock) or { "alien" }
    end
    -- While the lock's slot is moving, no record says whether its new primary can be trusted. So
    -- nothing is granted.
    if not batch.may_grant and (lock.own or holders.fits(lock.capacity, lock.count, capacity)) then
        return { "failed", "TRYAGAIN the lock's slot is moving" }
    end
    local holder = holders.new(0, ttl, "0", 0)
    if lock.own then
        return repeated(lock, id, capacity, holder, age == "old")
    end

    -- If nobody waits or watches, the queue's module need not even be loaded.
    if lock.queue == "" and not batch.watched
        and holders.fits(lock.capacity, lock.count, capacity) then
        return admit(lock, id, capacity, holder, least, range, 0)
    end

    local queue = require("queue")
    local invites = enqueue == "2" and batch.may_grant and not batch.redlock
    place = invites and place .. require("hand_over").invitation(holder.lease, range) or place
    local plan
    if lock.capacity == "s" and leader ~= "-" and call("hexists", lock.key, leader) == 1 then
        plan = queue.plan(lock, lock.queue)
        plan.admitted = true
    else
        local text, has_room = queue.with(lock.queue, place, capacity)
        plan = queue.plan(lock, text, place)
        if not plan.admitted and not (enqueue ~= "0" and has_room) then
            plan.text = queue.without(plan.text, place)
        end
    end
    if not plan.admitted then
        queue.apply(lock, plan, lock.swept)
        return busy(lock, plan, capacity, invites)
    end
    local reply = admit(lock, id, capacity, holder, least, range, plan.reserved)
    queue.apply(lock, plan, true)
    return reply
end

-- The pods that wait for a lock, kept in its own hash so that a lock is one key. Each has a line:
--
--   <id>[@<ticket>][+<allowance>][=<invitation>] <capacity> <called> <ends> <identity>
--
-- A ticket fixes its order, which must be the same on all of Redlock's servers. An allowance is the
-- further time that a distant pod needs to answer. hand_over.lua explains the invitation.
--
-- When there is room, the first waiters are called: their places are reserved for a moment, and a
-- message tells them to claim those. A waiter whose time ends, called or not, is passed over.
local batch = require("batch")
local holders = require("holders")
local news = require("news")
local call, format, now = redis.call, string.format, batch.now

local SLACK = 2000 -- how long an entry or a key outlasts the time at which a waiter asks again
-- Pods further back in the queue are not woken at each change. A pod that gets a message asks Redis
-- after the bystander's delay, in case the pods ahead of it are dead. That request also covers the
-- changes of the next QUIET milliseconds, so those need no message.
local QUIET = SCRIPT_BYSTANDER_DELAY_MS / 2
local SIZE_MAX = 256 * 1024
local LINE = "(%S+) (%S+) (%d) (%d+) ([^\n]*)\n"
local FIRST_LINE = "^" .. LINE

local M = {}

local function line(id, capacity, called, ends, identity)
    return format("%s %s %d %d %s\n", id, capacity, called, ends, identity)
end

local function answer_by(id)
    return now + SCRIPT_RESERVATION_MS + (id:match("%+(%d+)") or 0)
end

-- Returns the queue with this waiter's line replaced, or nil if the waiter has no line.
local function replace(text, waiter, replacement)
    local id, first = waiter:match("^[^@+=]+"), 0
    repeat
        first = text:find(id, first + 1, true)
    until not first
        or (first == 1 or text:find("^\n", first - 1)) and not text:find("^%d", first + #id)
    if first then
        return text:sub(1, first - 1) .. replacement .. text:sub(text:find("\n", first, true) + 1)
    end
end

local function insert_by_ticket(text, own, ticket)
    for at, id, digits in text:gmatch("()(%x+:%d+)@?(%d*)[^\n]*\n") do
        local theirs = tonumber(digits) or 0
        if theirs > ticket or (theirs == ticket and id > own) then
            return text:sub(1, at - 1) .. own .. text:sub(at)
        end
    end
    return text .. own
end

local function without_the_dead(text)
    return (text:gsub(LINE, function(_, _, _, ends)
        return tonumber(ends) < now and ""
    end))
end

-- Returns the queue with `id` in it, at its old place if it was there. The second result is false
-- if the queue is too long.
function M.with(text, id, capacity)
    local own = line(id, capacity, 0, now + batch.ttl + SLACK, batch.identity)
    local ticket = tonumber(id:match("@(%d+)"))
    local refreshed = replace(text, id, ticket and "" or own)
    if refreshed and not ticket then
        return refreshed, true
    end
    text = refreshed or #text > SIZE_MAX and without_the_dead(text) or text
    return ticket and insert_by_ticket(text, own, ticket) or text .. own, #text <= SIZE_MAX
end

function M.without(text, id)
    return replace(text, id, "") or text
end

-- If a waiter was called and did not come, other waiters are probably dead too. So all the others
-- must now ask again soon. Those that do not are passed over together, and not one at a time.
local function doubt_all(text, claimant)
    return (text:gsub(LINE, function(id, capacity, called, ends, identity)
        return id ~= claimant and called == "0"
            and line(id, capacity, 0, math.min(ends, answer_by(id)), identity)
    end))
end

-- Calls as many of the first waiters as there is room for, and changes nothing in Redis. Returns:
--   text      the new queue
--   admitted  `claimant` is among those, and has been taken out of the queue
--   called    the ids of those newly called
--   doubts    a waiter that was called has not come
--   next      the id of the first waiter left
--   reserved  how many places are reserved; `until_ms` and `identity` are the earliest one's
function M.plan(lock, text, claimant)
    local plan = { called = {}, reserved = 0 }
    local capacity, count = lock.capacity, lock.count
    local rewritten, at = {}, 1
    while true do
        local _, last, id, wanted, called, ends, identity = text:find(FIRST_LINE, at)
        ends = tonumber(ends)
        if not id or (ends >= now and not holders.fits(capacity, count, wanted)) then
            plan.next = id
            plan.identity = plan.identity or identity
            break
        end
        if id ~= claimant and ends < now and called ~= "0" and not plan.doubts then
            plan.doubts, text = true, text:sub(1, last) .. doubt_all(text:sub(last + 1), claimant)
        elseif id == claimant then
            capacity, count = holders.capacity_with(capacity, wanted), count + 1
            plan.admitted = true
        elseif ends >= now then
            capacity, count = holders.capacity_with(capacity, wanted), count + 1
            plan.reserved = plan.reserved + 1
            if called == "0" then
                ends = math.min(ends, answer_by(id))
                plan.called[#plan.called + 1] = id
            end
            rewritten[#rewritten + 1] = line(id, wanted, 1, ends, identity)
            plan.until_ms = math.min(plan.until_ms or ends, ends)
            plan.last_ms = math.max(plan.last_ms or ends, ends)
            plan.identity = plan.identity or identity
        end
        at = last + 1
    end
    -- Lua hashes every string that it makes, so a long queue is copied only if it has changed.
    plan.text = at == 1 and text or table.concat(rewritten) .. text:sub(at)
    return plan
end

local function write(lock, text)
    if text == "" and lock.queue ~= "" then
        call("hdel", lock.key, "queue")
    elseif text ~= lock.queue then
        call("hset", lock.key, "queue", text)
    end
    lock.queue = text
end

-- Writes a plan to Redis, and sends the messages that it needs. `changed` says that the lock's
-- holders have changed. `sooner` says that waiters may get in earlier than they were told.
function M.apply(lock, plan, changed, sooner)
    if lock.count == 0 and plan.text == "" then
        if lock.exists then
            call("del", lock.key)
            lock.exists, lock.queue = false, ""
        end
        return
    end
    write(lock, plan.text)
    if lock.count == 0 and (#plan.called > 0 or lock.vacated) then
        call("pexpire", lock.key, format("%d", (plan.last_ms or now) - now + SLACK))
    end
    local waited_for = plan.text ~= "" or batch.redlock
    if (sooner or plan.doubts) and waited_for then
        news.open(lock.key)
    elseif #plan.called > 0 or lock.is_handed_over or (changed and batch.watched) then
        local due = plan.text ~= "" and now >= lock.told + QUIET
        if due then
            call("hset", lock.key, "told", format("%d", now))
            lock.told = now
        end
        news.changed(lock.key, plan.called, #plan.called > 0 and plan.next, due or batch.watched)
    end
end

-- Keeps the key, and with it the order of the waiters, until they have asked again in `retry_in`.
-- This cannot be done while an exclusive holder is at work, because the key's expiry is that
-- holder's expiry.
function M.outlast(lock, retry_in)
    if lock.capacity == "x" and lock.state ~= "gone" then
        return
    elseif lock.capacity == "x" then
        holders.note_opening(lock)
    end
    if call("pttl", lock.key) < retry_in + SLACK then
        call("pexpire", lock.key, format("%d", retry_in + SLACK))
    end
end

-- When a waiter that asks now must ask again, because changes are not announced to everybody during
-- QUIET.
function M.look_at(lock)
    return now < lock.told + QUIET and now + SCRIPT_BYSTANDER_DELAY_MS or math.huge
end

-- Call this after any change other than an acquire. Returns true if it is now the turn of
-- Redisson's waiters.
function M.update(lock, text, changed, sooner, quiet)
    local plan = M.plan(lock, text)
    local yielding = lock.vacated and lock.count == 0 and plan.text ~= ""
        and news.redisson_waits(lock.key)
    if yielding then
        -- Redisson can take a lock only if it has no key. So the key is deleted, and the order of
        -- our own waiters is lost.
        plan = { text = "" }
        news.yielded(lock.key)
    end
    local existed = lock.exists
    M.apply(lock, plan, changed, sooner)
    if existed and not lock.exists and not quiet then
        return news.free(lock.key) or yielding
    end
    return false
end

-- The identities of the first `most` waiters.
function M.identities(lock, most)
    local found = {}
    for _, _, _, ends, identity in lock.queue:gmatch(LINE) do
        if #found >= most then
            break
        end
        found[#found + 1] = tonumber(ends) >= now and identity or nil
    end
    return found
end

return M

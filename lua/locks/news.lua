-- Messages about a lock. Each of them may be lost, so a refusal to publish is no reason to fail an
-- operation.
local batch = require("batch")

local M = {}

local function send(command, channel, message)
    return tonumber(redis.pcall(command, channel, message)) or 0
end

local function publish(channel, message)
    return send(batch.sharded and "spublish" or "publish", channel, message)
end

-- On a Cluster, Redisson listens for either sharded or plain messages, depending on its version and
-- settings. It subscribes at the key's primary in both cases. So the plain message, which goes to
-- every node, is sent only if somebody subscribes here.
local function publish_both_ways(channel, message)
    local wanted = batch.sharded and redis.pcall("pubsub", "numsub", channel)[2] ~= 0
    local plain = wanted and send("publish", channel, message) or 0
    return math.max(plain, publish(channel, message))
end

local function tell_sidecars(key, message)
    return publish(batch.channel_prefix .. key, message)
end

-- Publishes on the channel of the sidecar that `id` belongs to. The id's serial may be left out.
local function tell_sidecar(key, id, message)
    return publish(batch.channel_prefix:sub(1, -2) .. "@" .. id:match("^%x+:") .. key, message)
end

-- Wakes Redisson's waiters, and returns whether there seem to be any. Waiting sidecars listen on
-- Redisson's channels too, so Redisson is waiting only if those have more listeners than the lock's
-- own channel. A wrong guess costs a short pause or a turn, but never safety.
local function tell_redisson(key, lock_message, read_write_message)
    if not batch.redisson then
        return false
    end
    local tagged = key:find("{", 1, true) and key or "{" .. key .. "}"
    local listeners = math.max(publish_both_ways("redisson_lock__channel:" .. tagged, lock_message),
        publish_both_ways("redisson_rwlock:" .. tagged, read_write_message))
    return listeners > 0 and listeners > tell_sidecars(key, "")
end

-- Whether Redisson seems to be waiting. It ignores the message 2, so this only counts the
-- listeners.
function M.redisson_waits(key)
    return tell_redisson(key, "2", "2")
end

-- Announces that the key is gone. Returns whether Redisson seems to be waiting.
function M.free(key)
    if batch.watched or batch.redlock then
        tell_sidecars(key, "open")
    end
    return tell_redisson(key, "0", "1")
end

function M.open(key)
    tell_sidecars(key, "open")
end

function M.yielded(key)
    tell_sidecars(key, "yielded")
end

-- Announces which waiters are called, and which is next. Unless `everybody` is set, the message
-- goes only to the sidecars of those waiters.
function M.changed(key, called, next_id, everybody)
    local message = table.concat(called, " ") .. "|" .. (next_id or "")
    if everybody then
        tell_sidecars(key, message)
        return
    end
    for instance in message:gmatch("%x+:") do
        tell_sidecar(key, instance, message)
    end
end

-- Returns false once the waiter's sidecar has exited or crashed. Sidecars ignore an empty message,
-- so this only counts the listeners.
function M.is_listening(key, id)
    return tell_sidecar(key, id, "") > 0
end

function M.granted(key, id, token, range)
    tell_sidecar(key, id, SCRIPT_NEWS_GRANTED
        .. string.format("%s %d %d %s", id:match("%d+$"), token, range, batch.epoch))
end

-- Announces that the lock was revoked, or that its job has succeeded. This goes to every sidecar,
-- for two reasons. Holders do not listen on their locks' channels. And every sidecar must remember
-- a success, as the sidecar that ran the job may die.
function M.tell_fleet(key)
    redis.pcall("publish", batch.channel_prefix:match("^(.-__sidelock__)") .. "revoked", key)
end

return M

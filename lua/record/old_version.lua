-- Sidecars of version 0.1 answer no roll call. They keep their own fields in `old_key`, and only
-- they write the field `checked` there. Once that field has been seen, the roster gets an entry
-- that stands for all of them. It never answers, so each epoch waits its full time.
--
-- Their fields are `run`, `promotion`, `replicas`, `checked`, and `since`, which is when their
-- settling began. On a Cluster they also have `slots`, `open`, `shards` and `shrunk`, and `old_key`
-- is in the primary's lowest slot. Elsewhere it is the state key.
local caller = require("caller")
local record = require("record")
local roster = require("roster")
local text, now = caller.text, caller.now

local IDENTITY = "sidecars of version 0.1"
-- This entry stands for the sidecars of 0.1 after --forget-0.1, until their last leases are over.
local LAST_LEASES = "0000000000000002"
local FAR_AHEAD = 10 * 365 * 24 * 3600 * 1000

local TRIPWIRE_LIVES = 20

local M = {}

-- On a Cluster the key may be another primary's by now, which is no reason to fail.
local old = redis.pcall("hmget", caller.old_key, "checked", "since", "run", "promotion")
local is_used, since = old[1], tonumber(old[2])

local function list(id)
    local entry = roster.get(id) or roster.add(id, caller.life, IDENTITY)
    entry.role, entry.ends = "dead", now + record.longest
    roster.set_roll(entry, record.closed and "expected" or "none")
    roster.save(id, entry)
end

-- Sets the fields of 0.1 so that a sidecar of 0.1 gives itself away. It finds a wrong count of
-- replicas, and so writes `checked`. It also finds a server that seems to have just started, and so
-- settles. That gives the other sidecars time to notice it.
local function lay_tripwire()
    redis.pcall("hdel", caller.old_key, "checked")
    redis.pcall("hset", caller.old_key, "run", record.run_id or "", "promotion",
        require("server").promotion or "", "since", text(now + FAR_AHEAD), "replicas", "-1")
    if caller.old_key ~= caller.key then
        -- Resharding can carry this key off with the primary's lowest slot. A new tripwire is then
        -- laid, and the old key expires.
        redis.pcall("pexpire", caller.old_key, text(TRIPWIRE_LIVES * caller.life))
    end
    is_used, since = false, now + FAR_AHEAD
end

function M.notice()
    if not since and not old.err then
        lay_tripwire()
    end
    if is_used and not roster.get(roster.OLD_VERSION) then
        list(roster.OLD_VERSION)
    end
    if is_used and since and since > now + FAR_AHEAD / 2 then
        redis.pcall("hset", caller.old_key, "since", text(now))
    end
    if is_used and record.clock then
        require("token_clock").distrust_step()
    end
end

-- Call this when an epoch has begun. If 0.1 cannot see the cause, its sidecars are made to settle
-- too.
function M.tell(is_unseen)
    if not is_used then
        lay_tripwire()
    elseif is_unseen then
        redis.pcall("hset", caller.old_key, "since", text(now))
    end
end

-- Since when 0.1 has known this very server as the primary, or nil.
function M.primary_since()
    local promotion = require("server").promotion
    local knows = is_used and old[3] == record.run_id and (not promotion or promotion == old[4])
    return knows and since <= now and since or nil
end

-- The operator says that the last sidecar of 0.1 has gone. If one is still running, the tripwire
-- finds it again.
function M.forget()
    if roster.get(roster.OLD_VERSION) then
        list(LAST_LEASES)
        roster.remove(roster.OLD_VERSION)
        record.sweep = 0
    end
    lay_tripwire()
end

return M

-- What the operations of one script call share: the sidecar's settings, the time and the token
-- counter.
local call = redis.call

local function has_flag(letter)
    return ARGV[1]:find(letter) ~= nil
end

local time = call("time")
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)

local batch = {
    channel_prefix = ARGV[2],
    identity = ARGV[3],
    ttl = ARGV[4],
    now = now,
    now_us = now_us,
    token_clock = now_us,
    step = false, -- the last backward step of the clock; see lua/record/token_clock.lua
    cluster = has_flag(SCRIPT_FLAG_CLUSTER),
    sharded = has_flag(SCRIPT_FLAG_SHARDED_CHANNELS),
    redisson = has_flag(SCRIPT_FLAG_REDISSON),
    redlock = has_flag(SCRIPT_FLAG_REDLOCK),
    settling = has_flag(SCRIPT_FLAG_WRITE_BACKS),
    epoch = ARGV[5],
    has_record = ARGV[5] ~= "",
    may_grant = ARGV[7] ~= "",
    counter = 0,
    state_key = false,
    watches = false, -- which locks are watched; see watches.lua
    watched = false, -- whether somebody watches the lock of the present operation
    has_written_state = false,
}

-- main.lua calls this for each slot that needs more than its short cuts.
function batch.begin(state_key, watched, clock, has_evicted)
    if clock then
        local lead, step = clock:match("^(%d+)(.*)$")
        batch.token_clock, batch.step = now_us + lead, step ~= "" and step
    end
    batch.state_key, batch.has_evicted = state_key, has_evicted
    batch.has_written_state = false
    if state_key ~= KEYS[ARGV[9] + 1] then -- a further slot; see main.lua
        batch.channel_prefix = state_key .. ARGV[2]:match("%d+:$")
    end
    batch.watches = not state_key or watched and require("watches").read(watched)
    return batch
end

local function is_watched(key)
    local watches = batch.watches
    return watches == true or watches and watches:find("\0" .. key .. "\0", 1, true) ~= nil
end

local MODULES = {
    [SCRIPT_ACQUIRE] = "acquire", [SCRIPT_RENEW] = "renew", [SCRIPT_RELEASE] = "release",
    [SCRIPT_INSPECT] = "inspect", [SCRIPT_REVOKE] = "revoke", [SCRIPT_BLOCKED] = "blocked",
}

local function in_full(id, words)
    local letter, number, rest = words:match("^(%l?)(%d*)(.*)$")
    if #rest == #words then
        return words
    elseif letter == "" then
        return SCRIPT_RENEW .. " x 0 0 " .. number .. " 1 0 0" .. rest
    elseif letter == SCRIPT_PLAIN_RELEASE then
        return SCRIPT_RELEASE .. " x 0 0 1 " .. id
    end
    return SCRIPT_ACQUIRE .. " x 0 0 0" .. number
        .. (letter == SCRIPT_PLAIN_ACQUIRE and " 2 - " or " 0 - ") .. id
        .. (number ~= "" and "@" .. number or "")
end

local function run(key, id, words)
    words, batch.watched = in_full(id, words), is_watched(key)
    local lock, refusal = require("lock").read(key, id)
    if not lock then
        -- A moving slot refuses a key that it lacks, even one that this very call has deleted.
        return batch.cluster and SCRIPT_SKIPPED or error(refusal)
    end
    local reply = require(MODULES[words:sub(1, 1)])(lock, id, words)
    -- A key can expire during a script, if its life is very short or the clock steps. Fields that
    -- were written after that form no lock, and would never expire.
    if lock.exists and call("hexists", key, "mode") == 0 then
        call("del", key)
    end
    return reply
end

-- Sends the messages for a lock that a short cut in main.lua has taken or released. Returns another
-- reply for the operation, if it needs a different one.
function batch.announce(key, letter)
    batch.watched = is_watched(key)
    -- In a moving slot, Redis refuses every command on a key that is gone. That must not end the
    -- call, whose other operations have run.
    if letter == SCRIPT_PLAIN_RELEASE
        or letter == SCRIPT_RELEASE and redis.pcall("exists", key) ~= 1 then
        return require("news").free(key) and { "yielded" }
    elseif batch.watched then
        require("news").changed(key, {}, nil, true)
    end
end

-- Returns an operation's reply and the new counter. Scripts have no rollback, so an error must end
-- only its own operation.
function batch.run(key, id, words, counter)
    batch.counter = counter
    local ok, reply = pcall(run, key, id, words)
    if not ok then
        reply = { "failed", type(reply) == "table" and reply.err or tostring(reply) }
    end
    return reply, batch.counter
end

-- Returns a token of at least `least`, and how many further tokens were set aside for hand-overs:
-- either `range` or 0. The counter must stay close to the clock, because the clock is all that is
-- left when Redis loses its data.
function batch.next_token(least, range)
    local token = math.max(batch.counter + 1, batch.token_clock, least)
    if token + range > batch.token_clock + batch.ttl * 1000 / SCRIPT_TTL_PER_TOKEN_LEAD then
        range = 0
    end
    batch.counter = token + range
    return token, range
end

return batch

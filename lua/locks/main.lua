-- Runs a batch of lock operations. docs/redis-layout.md describes the keys and the calling
-- convention.
--
-- The build joins this folder into one script, and a module is loaded only when it is first
-- required. Taking a free lock, renewing it, and releasing it when nobody waits need only `batch`.
local batch = require("batch")
if batch.refusal then
    return redis.error_reply(batch.refusal)
end

local pcall_redis = redis.pcall
local MODULES = { A = "acquire", N = "renew", R = "release", I = "inspect", V = "revoke" }
local SHORT_FORMS = { a = "A x 0 0 0 0 1 -", t = "A x 0 0 0 0 0 -", r = "R 0 0" }

local function run_in_full(key, id, words)
    words = SHORT_FORMS[words] or tonumber(words) and "N x 0 0 " .. words .. " 1 0 0" or words
    local lock = require("lock").read(key, id)
    return require(MODULES[words:sub(1, 1)])(lock, id, words)
end

local function take_if_free(key, id)
    if pcall_redis("exists", key) == 0 then
        local token = batch.next_token(0, 0)
        batch.write_exclusive(key, id, token, batch.ttl)
        return token
    end
end

local function release_if_unwanted(key, id)
    local found = pcall_redis("hmget", key, id, "queue", "capacity")
    if found[1] and not found[2] and not found[3] and pcall_redis("del", key) == 1 then
        return 0
    end
end

-- The words of a plain renewal are its token.
local function renew_if_unchanged(key, id, words)
    if words:byte() > 57 then
        return nil
    end
    local found = pcall_redis("hmget", key, id, "token", "state", "lease")
    if found[1] == "1" and found[2] == words and not found[3] and not found[4]
        and redis.call("pttl", key) <= tonumber(batch.ttl) then
        return redis.call("pexpire", key, batch.ttl) - 1
    end
end

local SHORT_CUTS = { a = take_if_free, t = take_if_free, r = release_if_unwanted }
if batch.watched then
    SHORT_CUTS = {}
elseif batch.redisson or batch.redlock then
    SHORT_CUTS.r = nil
end

local function run(key, id, words)
    return (SHORT_CUTS[words] or renew_if_unchanged)(key, id, words) or run_in_full(key, id, words)
end

local replies = {}
for i = 1, batch.size do
    -- Scripts have no rollback, so an error must end only its own operation.
    local ok, reply = pcall(run, KEYS[i], ARGV[4 + 2 * i], ARGV[5 + 2 * i])
    replies[i] = ok and reply
        or { "failed", type(reply) == "table" and reply.err or tostring(reply) }
end
batch.save_counter()
replies[batch.size + 1] = batch.now_us
return replies

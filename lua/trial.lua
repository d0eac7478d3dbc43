-- Tries each command that a grant needs, and leaves nothing behind. Returns the first error, or 0.
--
-- The keys are those of a real call, so that an ACL or a proxy judges both calls alike. The script
-- only asks whether the lock's key exists. Its writes go to a reserved key, which it deletes before
-- it ends.
local lock_key, state_key, scratch_key, record_key = KEYS[1], KEYS[2], KEYS[3], ARGV[1]
local first_error

local function try(...)
    local reply = redis.pcall(...)
    first_error = first_error or type(reply) == "table" and reply.err
end

-- HSET must come first. A Redis at its memory limit would allow it after any other write, and the
-- trial would miss the refusal.
try("hset", scratch_key, "field", "value")
try("pexpire", scratch_key, "1000")
try("pttl", scratch_key)
try("hexists", scratch_key, "field")
try("hlen", scratch_key)
try("hgetall", scratch_key)
try("hscan", scratch_key, "0")
try("hdel", scratch_key, "field")
try("del", scratch_key)
try("time")
try("exists", lock_key)
try("hmget", state_key, "counter")
if record_key ~= "" then
    try("hmget", record_key, "epoch")
end
return first_error and redis.error_reply(first_error) or 0

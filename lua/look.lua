-- A look sends this script over a new connection, so it runs on whichever server the configured
-- address leads to now. It writes the time into that server's record. A sidecar that reads the time
-- over its usual connection thereby learns that its server is still the primary.
local key, epoch, began = KEYS[1], ARGV[1], ARGV[2]

-- This deletion of nothing counts as a write. A replica refuses it, and a Redis at its memory limit
-- allows the script's later writes because of it.
redis.call("hdel", key, "")
local record = redis.call("hmget", key, "base", "looked")
if record[1] == epoch and (tonumber(record[2]) or 0) < tonumber(began) then
    redis.call("hset", key, "looked", began)
end
return 0

-- Sent over a new connection, so it runs on whichever server the configured name leads to now.
-- Sidecars that read `looked` over their usual connections learn that this is still their server.
local key, epoch, began = KEYS[1], ARGV[1], ARGV[2]

-- A replica refuses this write, and a full Redis lets a script go on once it has written.
redis.call("hdel", key, "")
local record = redis.call("hmget", key, "base", "looked")
if record[1] == epoch and (tonumber(record[2]) or 0) < tonumber(began) then
    redis.call("hset", key, "looked", began)
end
return 0

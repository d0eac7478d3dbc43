-- Keeps, in the record of a Cluster's primary, which slots it serves and from when they may all be
-- granted. A sidecar that has just started learns from this that none of them has moved lately.
--
-- Returns how long they must still settle; how long ago the Cluster lost a shard, or -1; and 1 if
-- the record described another Cluster than the sidecar does.
local key = KEYS[1]
local slots = ARGV[1] -- a digest with the run id, as a record can arrive along with a slot
local wait = tonumber(ARGV[2]) -- how long they must settle, for all that this sidecar knows
local shards = tonumber(ARGV[3])
local shrunk_ago = tonumber(ARGV[4]) -- nil if this sidecar has not seen that lately

local time = redis.call("time")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local record = redis.call("hmget", key, "slots", "open", "shards", "shrunk")
local old_open, old_shards, old_shrunk =
    tonumber(record[2]), tonumber(record[3]), tonumber(record[4])

local open = math.min(now + wait, record[1] == slots and old_open or math.huge)
local shrunk = old_shrunk or 0
-- A sidecar whose routes are old enough to be open may only have missed a new shard.
if wait > 0 and shards < (old_shards or 0) then
    shrunk = now
elseif shrunk_ago then
    shrunk = math.max(shrunk, now - shrunk_ago)
end

local differs = slots ~= record[1] or shards ~= old_shards
if differs or open ~= old_open or shrunk ~= old_shrunk then
    redis.call("hset", key, "slots", slots, "open", string.format("%d", open),
        "shards", ARGV[3], "shrunk", string.format("%d", shrunk))
end
return {
    math.max(open - now, 0),
    shrunk > 0 and math.max(now - shrunk, 0) or -1,
    record[1] and differs and 1 or 0,
}

-- Keeps the record of a primary: which run of which server it is, since when it has been the
-- primary, and how many replicas could take its place. Every sidecar counts the settling time from
-- this record.
--
-- Returns { since, now, replicas }, or nothing if the record is not this primary's and may not be
-- made.
local key = KEYS[1]
local run, promotion = ARGV[1], ARGV[2] -- its run id; the replication id that it gave up, or ""
local new_age = tonumber(ARGV[3]) -- the age to give a new record; nil if none may be made
local greatest_age = tonumber(ARGV[4]) -- another primary was at work this long ago; or nil
local replicas, replicas_are_exact = tonumber(ARGV[5]), ARGV[6] == "1"
local always_write = ARGV[7] == "1" -- so that WAIT has something to wait for

local time = redis.call("time")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local record = redis.call("hmget", key, "run", "promotion", "since", "replicas")
-- Redis forgets a promotion in time, which is not a new one.
local known = record[1] == run and (promotion == "" or promotion == record[2])
if not known and not new_age then
    return {}
end

local since = known and tonumber(record[3]) or now - new_age
if greatest_age then
    since = math.max(since, now - greatest_age)
end
if known and not replicas_are_exact then
    replicas = math.max(replicas, tonumber(record[4]))
end

if always_write or not known or since ~= tonumber(record[3]) or replicas ~= tonumber(record[4]) then
    -- Once a script has written, Redis lets it go on although its memory is full.
    redis.call("hdel", key, "checked")
    redis.call("hset", key, "run", run, "promotion", known and record[2] or promotion,
        "since", string.format("%d", since), "replicas", string.format("%d", replicas),
        "checked", string.format("%d", now))
end
return { since, now, replicas }

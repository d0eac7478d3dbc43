-- Tries each command that the lock scripts use, in a form that changes nothing. It is given two
-- reserved keys that never exist. On a Cluster the second is not declared, and comes first in ARGV.
-- The rest of ARGV is pairs of a publishing command and a channel.
--
-- Returns the count of evicted keys, or -1 if scripts cannot see it, and then pairs of a command
-- and its error.
local is_cluster = #KEYS == 1
local key, second_key = KEYS[1], KEYS[2] or table.remove(ARGV, 1)
local errors = {}

local function try(command, ...)
    local reply = redis.pcall(command, ...)
    local problem = type(reply) == "table" and reply.err
    if problem and not problem:find("wrong number of arguments") then
        errors[#errors + 1] = command == "cluster" and "cluster|nodes" or command
        errors[#errors + 1] = problem
    end
end

-- Redis notices the missing value only once it has allowed the write. This comes first, as a
-- script that has written may go on when the memory is full.
try("hset", key, "field", "value", "field")
try("time")
try("exists", second_key)
try("hmget", key, "field")
try("hexists", key, "field")
try("hlen", key)
try("hgetall", key)
try("hscan", key, "0")
try("pttl", key)
try("hdel", key, "field")
try("pexpire", key, "1")
try("del", key)
if is_cluster then
    try("cluster", "nodes")
end
for i = 1, #ARGV, 2 do
    try(ARGV[i], ARGV[i + 1], "")
end

local stats = redis.pcall("info", "stats")
local evicted = type(stats) == "string" and stats:match("\nevicted_keys:(%d+)")
return { tonumber(evicted) or -1, errors }

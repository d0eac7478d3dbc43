-- Tries each command that the lock scripts use, in a form that changes nothing. KEYS[1] is a
-- reserved key that never exists, and ARGV has pairs of a publishing command and a channel.
--
-- Returns pairs of a command and its error.
local key = KEYS[1]
local errors = {}

local function try(command, ...)
    local reply = redis.pcall(command, ...)
    local problem = type(reply) == "table" and reply.err
    if problem and not problem:find("wrong number of arguments") then
        errors[#errors + 1] = command
        errors[#errors + 1] = problem
    end
end

-- Redis notices the missing value only once it has allowed the write. This comes first, as a
-- script that has written may go on when the memory is full.
try("hset", key, "field", "value", "field")
try("time")
try("exists", key)
try("hmget", key, "field")
try("hexists", key, "field")
try("hlen", key)
try("hgetall", key)
try("hscan", key, "0")
try("pttl", key)
try("hdel", key, "field")
try("pexpire", key, "1")
try("del", key)
for i = 1, #ARGV, 2 do
    try(ARGV[i], ARGV[i + 1], "")
end
return errors

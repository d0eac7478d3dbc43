-- What the sidecar says, as pairs of a name and a value; see struct check_in. A fact that it does
-- not give is nil. Times are milliseconds, and tokens are microseconds.
local M = { key = KEYS[1] }

local NUMBERS = {
    place = true, life = true, interval = true, tolerance = true, own_clock = true, latest = true,
    serial = true, changes = true, digest = true, longest = true, highest = true, tokens = true,
    expected = true, call = true,
}

for i = 1, #ARGV, 2 do
    local name, value = ARGV[i], ARGV[i + 1]
    M[name] = NUMBERS[name] and tonumber(value) or value
end

local time = redis.call("time")
M.now_us = time[1] * 1000000 + time[2]
M.now = math.floor(M.now_us / 1000)

-- Either the call was held up, or Redis's clock has stepped ahead. The sidecar learns which from
-- the reply. Until then, nothing may be concluded from the passing of time.
M.is_late = M.latest ~= nil and M.now > M.latest

-- A refused message only makes the others hear of it at their next check-in.
function M.announce(...)
    redis.pcall("publish", M.channel, table.concat({ ... }, " "))
end

-- Lua would write a long number with an exponent.
function M.text(number)
    return string.format("%d", number)
end

return M

-- What the calling sidecar says in its check-in; see struct check_in in sidecar/trust/check_in.h.
-- The arguments are pairs of a name and a value, and a name that is left out reads as nil. Times
-- are in milliseconds. Tokens and `sent` are in microseconds.
local M = { key = KEYS[1] }

local NUMBERS = {
    place = true, life = true, interval = true, tolerance = true, sent = true, latest = true,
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

-- A call is late if it runs later than the sidecar expected. Either it was held up, or Redis's
-- clock has stepped ahead, and the sidecar learns which from the reply. A late call must conclude
-- nothing from the time that has passed.
M.is_late = M.latest ~= nil and M.now > M.latest
-- A caller is unsure if it cannot say that the clock has kept its pace up to now. Either it has no
-- reading of the clock, or it has met a break, and its reading may be from after a step.
M.is_unsure = not M.latest or M.doubt ~= nil

-- Publishes a notice. If Redis refuses that, the other sidecars learn the news at their next
-- check-in.
function M.announce(...)
    redis.pcall("publish", M.channel, table.concat({ ... }, " "))
end

-- Formats an integer. Lua's own conversion would write a long number with an exponent.
function M.text(number)
    return string.format("%d", number)
end

return M

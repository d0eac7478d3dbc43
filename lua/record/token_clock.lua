-- Tokens follow Redis's clock, because that clock is all that is left when Redis loses its data. If
-- the clock falls behind tokens that were given, the record's field `clock` makes up the
-- difference:
--
--   <lead> [<step> <made at> <first token> <earlier: the same three> <safe until> <longest>]
--
-- `lead` is added to the clock to make a token. The rest is present once the clock has stepped
-- back. It gives the size of the last step, when it was noted, and the first token after it. The
-- next three numbers do the same for all earlier steps, taken as one. lua/locks/step.lua uses them
-- to shorten the locks from before a step, but never to an expiry before `safe until`. `longest` is
-- the longest life of any sidecar.
local caller = require("caller")
local record = require("record")
local text = caller.text

local M = {}

local function read()
    local lead, step = (record.clock or "0"):match("^(%d+)(.*)$")
    return tonumber(lead), step
end

local function write(lead, step)
    record.clock = (lead > 0 or step ~= "") and text(lead) .. step or nil
end

function M.lead()
    return (read())
end

-- Makes every later token higher than this one.
function M.pass(token)
    local lead, step = read()
    write(math.max(lead, token + 1 - caller.now_us), step)
end

-- Each base epoch gives up some of the lead. That is safe for two reasons. The sidecars that answer
-- its roll call name their highest tokens. The other sidecars have been silent for longer than the
-- lead that is given up.
function M.restart()
    local lead, step = read()
    write(0, (step:gsub("%d+$", function(longest)
        return text(math.max(longest, record.longest))
    end)))
    -- New tokens must stay above the first token after the step. A lock with a lower token would be
    -- taken for a lock from before the step.
    M.pass(tonumber(step:match("^ %d+ %d+ (%d+)")) or 0)
    local reached = ((record.beat or 0) - caller.life / 2) * 1000 + lead
    M.pass(math.max(reached, record.counter or 0, record.floor or 0))
end

-- Notes a step back of the clock, unless it is small or known already. Without the step, the clock
-- would read `expected`, and tokens would be at `tokens`.
function M.note_step(expected, tokens)
    local made_at = tonumber(select(2, read()):match("^ %d+ (%d+)"))
    local is_known = made_at and made_at >= (record.counted or caller.now) - caller.life / 6
        and made_at <= caller.now
    if expected - caller.now > caller.life / 6 and not is_known then
        -- A pod that passes a lock among its own callers can use tokens up to an eighth of its TTL
        -- ahead of the clock.
        M.pass(tokens + record.longest * 1000 / SCRIPT_TTL_PER_TOKEN_LEAD)
        local lead, last = read()
        local size, when, before = last:match("^ (%d+) (%d+ %d+) (%d+)")
        write(lead, string.format(" %d %d %d %d %s %d %d", expected - caller.now, caller.now,
            caller.now_us + lead, size and size + before or 0, when or "0 0",
            caller.now + record.longest, record.longest))
    end
end

-- As note_step, when only a sidecar says that the clock has stepped. A sidecar that was cut off may
-- report the last step once more, so a step of about that size is ignored.
function M.hear_of_step(expected, tokens)
    local size = select(2, read()):match("^ (%d+)")
    if not size or math.abs(expected - caller.now - size) > caller.life / 6 then
        M.note_step(expected, tokens)
    end
end

-- Clears `safe until`. A lock from before the step may have been renewed by a sidecar that knew
-- nothing of the step, so its holder must be given a whole TTL.
function M.distrust_step()
    local lead, step = read()
    write(lead, (step:gsub("%d+( %d+)$", "0%1")))
end

return M

-- Tokens follow Redis's clock, which is all that is left when Redis loses its data. If that clock
-- falls behind tokens that were given, the record's `clock` makes up the difference:
--
--   <lead> [<step> <made at> <first token> <earlier: the same three> <safe until> <longest>]
--
-- `lead` is added to the clock. The rest describes the last backward step, and those before it as
-- one, which locks from before them must undo; see lua/locks/step.lua.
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

-- Each epoch gives up some of the lead. That is safe, as the sidecars that answer its roll call
-- name their highest tokens, and the others have been silent for longer than is given up.
function M.restart()
    local lead, step = read()
    write(0, (step:gsub("%d+$", function(longest)
        return text(math.max(longest, record.longest))
    end)))
    -- A lock with a token below the step's first is taken for one from before the step.
    M.pass(tonumber(step:match("^ %d+ %d+ (%d+)")) or 0)
    local reached = ((record.beat or 0) - caller.life / 2) * 1000 + lead
    M.pass(math.max(reached, record.counter or 0, record.floor or 0))
end

-- The clock would read `expected`, and tokens would be at `tokens`, if nothing had happened.
function M.note_step(expected, tokens)
    local made_at = tonumber(select(2, read()):match("^ %d+ (%d+)"))
    local is_known = made_at and made_at >= (record.counted or caller.now) - caller.life / 6
        and made_at <= caller.now
    if expected - caller.now > caller.life / 6 and not is_known then
        -- A pod that hands a lock over by itself can be an eighth of its TTL ahead of the clock.
        M.pass(tokens + record.longest * 1000 / 8)
        local lead, last = read()
        local size, when, before = last:match("^ (%d+) (%d+ %d+) (%d+)")
        write(lead, string.format(" %d %d %d %d %s %d %d", expected - caller.now, caller.now,
            caller.now_us + lead, size and size + before or 0, when or "0 0",
            caller.now + record.longest, record.longest))
    end
end

-- The same by a sidecar's word alone. One that was cut off may tell of the last step once more.
function M.hear_of_step(expected, tokens)
    local size = select(2, read()):match("^ (%d+)")
    if not size or math.abs(expected - caller.now - size) > caller.life / 6 then
        M.note_step(expected, tokens)
    end
end

-- A lock from before the step may have been renewed by somebody who knew nothing of it.
function M.distrust_step()
    local lead, step = read()
    write(lead, (step:gsub("%d+( %d+)$", "0%1")))
end

return M

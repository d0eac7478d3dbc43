-- The slots of a Cluster's primary. A set of slots is text, as in CLUSTER NODES: "0-99 200".
local SLOTS = 16384
-- Steps of this size visit every slot, and spread evenly from the first few on.
local STRIDE = 10127

local M = {}

-- Returns the edges of a set's ranges, in order: the first slot of each range, and the first slot
-- after it.
local function edges(set)
    local found = {}
    for first, last in set:gmatch("(%d+)%-?(%d*)") do
        found[#found + 1] = tonumber(first)
        found[#found + 1] = (tonumber(last) or tonumber(first)) + 1
    end
    table.sort(found)
    return found
end

-- Returns the slots for which keep(is in a, is in b) is true. keep(false, false) must be false.
local function combine(a, b, keep)
    local left, right, i, j = edges(a), edges(b), 1, 1
    local ranges, first = {}, nil
    while left[i] or right[j] do
        local slot = math.min(left[i] or SLOTS, right[j] or SLOTS)
        while left[i] == slot do
            i = i + 1
        end
        while right[j] == slot do
            j = j + 1
        end
        local kept = keep(i % 2 == 0, j % 2 == 0)
        if first and not kept then
            ranges[#ranges + 1] = first .. "-" .. (slot - 1)
        end
        first = kept and (first or slot) or nil
    end
    return table.concat(ranges, " ")
end

function M.common(a, b)
    return combine(a, b, function(in_a, in_b)
        return in_a and in_b
    end)
end

function M.without(a, b)
    return combine(a, b, function(in_a, in_b)
        return in_a and not in_b
    end)
end

-- Returns the record's slot, or nil if the set is empty. It is the first slot of a fixed order that
-- is in the set. Resharding moves runs of neighbouring slots, so it seldom changes the result.
local function place_in(set)
    local bounds = edges(set)
    for turn = 1, #bounds > 0 and SLOTS or 0 do
        local slot = turn * STRIDE % SLOTS
        for i = 1, #bounds, 2 do
            if slot >= bounds[i] and slot < bounds[i + 1] then
                return slot
            end
        end
    end
end

-- What this server says of itself:
--   slots   those that it serves
--   config  its configuration epoch, which rises when it takes back a slot that it gave away
--   place   the record's slot, or -1 if it serves none
function M.read_layout()
    local nodes = redis.call("cluster", "nodes")
    local config, listed = nodes:match("^%S* %S+ %S+ %S+ (%d+) %S+([^\n]*)",
        nodes:find(" myself", 1, true) + 1)
    local leaving = {}
    local served = listed:gsub("%[(%d+)%-(.)%S*", function(slot, arrow)
        leaving[#leaving + 1] = arrow == ">" and slot or nil
        return ""
    end)
    local staying = M.without(served, table.concat(leaving, " "))
    return {
        slots = M.without(served, ""), config = config,
        place = place_in(staying) or place_in(served) or -1,
    }
end

return M

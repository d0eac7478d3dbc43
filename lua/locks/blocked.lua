-- A blockage says which locks a holder is waiting for; see sidecar/deadlock/blockage.h. "B" reads
-- the blockages of a lock's holders. "B <when it was sent> <blockage>" writes the caller's
-- blockage, or removes it if <blockage> is empty.
--
-- The lock's field `blocked` has them one after another, each as "<id> <sent> <size> <blockage>".
local batch = require("batch")
local call, format, now = redis.call, string.format, batch.now

local SIZE_MAX = 32 * 1024

local function is_fresh(sent)
    return sent <= now and now < sent + SCRIPT_BLOCKAGE_LIFE_MS
end

-- For each blockage that has not expired, calls `visit` with the holder's id, the blockage and the
-- whole entry.
local function each_fresh(key, visit)
    local text, at = call("hmget", key, "blocked")[1] or "", 1
    while true do
        local id, sent, size, start = text:match("^(%S+) (%d+) (%d+) ()", at)
        if not id then
            return
        elseif is_fresh(tonumber(sent)) then
            visit(id, text:sub(start, start + size - 1), text:sub(at, start + size - 1))
        end
        at = start + size
    end
end

local function is_held_by(lock, id)
    local value = call("hmget", lock.key, id)[1]
    if lock.capacity == "x" then
        return value and not lock.state
    end
    return value and value:find("^%d+ %d+ %d+ %d+ held ")
end

local function read(lock)
    local found = {}
    each_fresh(lock.key, function(id, blockage)
        found[#found + 1] = is_held_by(lock, id) and blockage or nil
    end)
    return table.concat(found)
end

local function write(lock, own_id, sent, blockage)
    local entries = {}
    each_fresh(lock.key, function(id, _, entry)
        entries[#entries + 1] = id ~= own_id and entry or nil
    end)
    local text = table.concat(entries)
    local own = format("%s %d %d ", own_id, math.min(sent, now), #blockage) .. blockage
    if lock.own and blockage ~= "" and #text + #own <= SIZE_MAX then
        text = text .. own
    end
    if text == "" then
        call("hdel", lock.key, "blocked")
    else
        call("hset", lock.key, "blocked", text)
    end
end

return function(lock, id, words)
    local sent, blockage = words:match("^B (%d+) (.*)$")
    if lock.swept then
        require("queue").update(lock, lock.queue, true)
    end
    if lock.count > 0 and sent then
        write(lock, id, tonumber(sent), blockage)
    end
    return { "blockages", lock.count > 0 and not sent and read(lock) or "" }
end

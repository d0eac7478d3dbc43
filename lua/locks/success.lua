-- A job that has succeeded keeps its lock closed as min_hold does, and marks it as done.
local batch = require("batch")
local holders = require("holders")
local news = require("news")

local M = {}

-- Reads a success from the words of a release: "<how long ago> <1 if Redis has never confirmed it>
-- <identity>\0<client>".
function M.read(words)
    local age, is_new, runner = words:match("^(%d+) (%d) (.*)$")
    local separator = runner:find("\0", 1, true)
    return {
        at = batch.now - age, is_new = is_new == "1",
        identity = runner:sub(1, separator - 1), client = runner:sub(separator + 1),
    }
end

-- The lock must be closed by the holder `id`.
function M.record(lock, id, success)
    if not lock.succeeded_at then
        redis.call("hset", lock.key, "done", string.format("%d %d", lock.token, success.at))
        holders.set_note(lock, id, success.client)
        news.tell_fleet(lock.key)
    end
end

return M

-- "R <keep> <quiet>": ends the caller's grant, or its waiting. Nobody else's is touched.
local batch = require("batch")
local holders = require("holders")

return function(lock, id, words)
    local keep, quiet = words:match("^R (%d+) (%d)$")
    if lock.kind ~= "ours" then
        return { "gone" }
    end
    local own = holders.own(lock)
    local releases = own and own.state ~= "gone"
    local stays_closed = releases and own.state == "held" and keep ~= "0"
    if stays_closed then
        own.state, own.count, own.ends = "gone", 0, batch.now + keep
        holders.save(lock, id, own)
    elseif releases then
        holders.remove(lock, id)
    end
    if own and lock.count > 0 and lock.queue == "" and not (batch.watched or batch.redlock) then
        return 0 -- the key stays, and there is nobody to tell
    end
    local queue = require("queue")
    local waiting = lock.queue == "" and "" or queue.without(lock.queue, id)
    if queue.update(lock, waiting, releases or lock.swept, stays_closed, quiet == "1") then
        return { "yielded" }
    end
    return own and 0 or { "gone" }
end

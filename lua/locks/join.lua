-- The short cut for an acquire of a shared lock or a permit. It writes what holders.add would, in
-- less time than it takes to load that module.
--
-- The lock must be free, or have room and need nothing else: nobody waits for it, its holders agree
-- on its capacity, no sweep is due, and its token is not below `step_token` (see step.lua).
--
-- It returns the reply to a grant with `token`, and the new counter, which is at most `last_token`
-- if a range was set aside. If it returns nothing or fails, it has granted nothing, and the
-- operation is left to acquire.lua.
return function(key, id, words, step_token, now_us, token, last_token)
    local call, format = redis.call, string.format
    local capacity, lease, range = words:match("^. (%S+) (%d+) (%d+) 0 ")
    if not capacity then
        return
    end
    local held_as, mode, count, sweep, highest, own, queue, limits = unpack(
        call("hmget", key, "capacity", "mode", "count", "sweep", "token", id, "queue", "limits"))
    local now, life = math.floor(now_us / 1000), tonumber(lease)
    local ends, token_text = format("%d", now + life), format("%d", token)
    local value = ends .. " " .. token_text .. " " .. lease .. " 0 held " .. ARGV[3]
    local free = capacity == "s" and 0 or capacity - (count or 0) - 1
    local is_written
    if mode == "sidelock" and held_as == capacity and free >= 0 and not (own or queue or limits)
        and now <= tonumber(sweep) and tonumber(highest) >= step_token then
        local left = call("pttl", key)
        call("pexpire", key, left > life and format("%d", left) or lease)
        -- More fields are new only if the clock has just stepped, and the key has expired.
        is_written = call("hset", key, id, value, "count", format("%d", count + 1),
            "token", token > tonumber(highest) and token_text or highest,
            "sweep", now + life < tonumber(sweep) and ends or sweep) == 1
    elseif not mode and call("exists", key) == 0 then
        call("hset", key, "mode", "sidelock", "capacity", capacity, "count", "1", "sweep", ends,
            "token", token_text, id, value)
        is_written = redis.pcall("pexpire", key, lease) == 1
    else
        return
    end
    if is_written then
        range = token + range <= last_token and tonumber(range) or 0
        return range + free == 0 and token or { "granted", token, range, free }, token + range
    end
    call("del", key) -- it would never expire
end

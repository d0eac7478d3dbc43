-- The short cut for the release of a shared lock or a permit that is not to stay closed. It applies
-- to the same locks as join.lua, and writes what holders.remove and holders.note_given would.
--
-- It returns the reply, or nothing if the operation is left to release.lua.
return function(key, id, words, step_token, now_us)
    local call, format = redis.call, string.format
    local given = words:match("^. %S+ 0 %d+ (%d) %S+$")
    if not given then
        return
    end
    local own, capacity, count, sweep, highest, queue, limits =
        unpack(call("hmget", key, id, "capacity", "count", "sweep", "token", "queue", "limits"))
    if not (own and own:find("^[%d ]+held ")) or queue or limits then
        return
    end
    if now_us == 0 then
        local time = call("time")
        now_us = time[1] * 1000000 + time[2]
    end
    local now = math.floor(now_us / 1000)
    if now > tonumber(sweep) or tonumber(highest) < step_token then
        return
    elseif count == "1" then
        call("del", key)
        return 0
    end
    call("hdel", key, id, (id:gsub(":", ".")))
    count = format("%d", count - 1)
    if given == "1" and capacity ~= "s" then
        call("hset", key, "count", count, "given", format("%d %s %s", now, capacity, ARGV[3]))
    else
        call("hset", key, "count", count)
    end
    return 0
end

-- Comes before each script that passes a Mimic, which defines `provider` above it. The script then
-- finds a `redis` whose commands answer as the provider's do.
-- luacheck: read globals provider
local real = redis

local function slot_of(key)
    local tag, crc = key:match("{([^}]*)}"), 0
    key = tag ~= "" and tag or key
    for i = 1, #key do
        crc = bit.bxor(crc, bit.lshift(key:byte(i), 8))
        for _ = 1, 8 do
            crc = bit.bxor(bit.lshift(crc, 1), bit.band(crc, 0x8000) == 0 and 0 or 0x1021)
        end
    end
    return bit.band(crc, 16383)
end

local slot = provider.sharded and KEYS[1] and slot_of(KEYS[1])
for i = 2, slot and #KEYS or 0 do
    if slot_of(KEYS[i]) ~= slot then
        return { err = "CROSSSLOT Keys in request don't hash to the same slot" }
    end
end

local function disguise(info)
    for name in pairs(provider.missing_sections) do
        info = info:gsub("# " .. name .. "\r\n[^#]*", "")
    end
    for name, value in pairs(provider.info) do
        local start = "\n" .. name .. ":"
        info = info:gsub(start .. "[^\r]*\r", value and start .. value .. "\r" or "")
    end
    return info
end

local function describe_cluster(question)
    local id = ("c1"):rep(20)
    if question == "slots" then
        return { { 0, 16383, { "127.0.0.1", provider.port, id } } }
    elseif question == "nodes" then
        local line = "%s 127.0.0.1:%d@1 myself,master - 0 0 0 connected 0-16383\n"
        return line:format(id, provider.port)
    end
    return { err = "ERR unknown subcommand '" .. question .. "'" }
end

local KEYLESS = { time = true, publish = true, spublish = true, pubsub = true, ping = true }

local function try(command, ...)
    command = command:lower()
    if provider.refused[command] then
        return { err = "ERR This Redis command is not allowed from script" }
    elseif command == "info" then
        local info = real.pcall(command, ...)
        return type(info) == "string" and disguise(info) or info
    elseif command == "cluster" and provider.announces_cluster then
        return describe_cluster((...):lower())
    elseif provider.sharded and not KEYLESS[command] and ... and slot_of((...)) ~= slot then
        return { err = "ERR Lua script attempted to access a non local key in a cluster node" }
    end
    return real.pcall(command, ...)
end

local function call(...)
    local reply = try(...)
    if type(reply) == "table" and reply.err then
        error(reply)
    end
    return reply
end

local redis = setmetatable({ call = call, pcall = try }, { __index = real }) -- luacheck: ignore

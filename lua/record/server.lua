-- What the server says of itself in INFO. A fact that it hides is nil.
local M = {}

local function info(section)
    local reply = redis.pcall("info", section)
    return type(reply) == "string" and reply or ""
end

local function field(section, name)
    local _, colon = section:find("\n" .. name .. ":", 1, true)
    return colon and section:match("^%w*", colon + 1)
end

local replication = info("replication")
M.is_replica = (field(replication, "role") or "master") ~= "master"
M.replid = field(replication, "master_replid")
-- The replication id that the server had before it was promoted, or nil.
M.promotion = (field(replication, "master_replid2") or ""):match(".*[^0].*")
M.evicted = field(info("stats"), "evicted_keys")

-- This Cluster node's configuration epoch, which rises when it takes a slot.
function M.config_epoch()
    local nodes = redis.pcall("cluster", "nodes")
    return type(nodes) == "string" and nodes:match(" myself%S* %S+ %S+ %S+ (%d+)") or nil
end

function M.run_id()
    return field(info("server"), "run_id")
end

return M

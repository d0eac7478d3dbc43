-- Redis embeds Lua 5.1, and gives scripts these globals.
std = "lua51"
read_globals = { "redis", "KEYS", "ARGV", "bit", "cjson", "cmsgpack", "struct" }
-- The build replaces these names with their values.
for line in io.lines("lua/constants.h") do
    read_globals[#read_globals + 1] = line:match("^#define (SCRIPT_%S+)")
end
max_line_length = 100
files["lua/*/main.lua"].read_globals = { "load_modules" } -- see cmake/BundleLua.cmake

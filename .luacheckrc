-- Redis embeds Lua 5.1, and gives scripts these globals.
std = "lua51"
read_globals = { "redis", "KEYS", "ARGV", "bit", "cjson", "cmsgpack", "struct" }
max_line_length = 100
files["lua/*/main.lua"].read_globals = { "load_modules" } -- see cmake/BundleLua.cmake

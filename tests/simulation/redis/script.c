#include "tests/simulation/redis/script.h"

#include "sidecar/process/must.h"
#include "tests/simulation/redis/commands.h"

#include <lauxlib.h>
#include <lualib.h>
#include <openssl/sha.h>

/* Lua's own errors begin with this. */
#define CHUNK_NAME "user_script"

enum {
    SCRIPTS_MAX = 32,
    GC_PAUSE = 400, /* percent: the scripts themselves are most of what a collection finds */
    GRAIN = 32,
    SIZES = 128,
};

struct scripts {
    lua_State *lua; /* its stack begins with the compiled scripts */
    int count;
    struct script {
        struct text source;
        char digest[2 * SHA_DIGEST_LENGTH + 1];
    } known[SCRIPTS_MAX];
    struct client *caller;
    struct arena pool;
    void *spare[SIZES]; /* lists of free blocks, by size in grains */
};

/* --- Memory --- */

static size_t grains(size_t size)
{
    return (size + GRAIN - 1) / GRAIN;
}

static void *take(struct scripts *scripts, size_t size)
{
    if (size >= SIZES) {
        return malloc(size * GRAIN);
    }
    void **block = scripts->spare[size];
    scripts->spare[size] = block ? *block : NULL;
    return block ? block : arena_allocate(&scripts->pool, size * GRAIN);
}

static void give_back(struct scripts *scripts, void **block, size_t size)
{
    if (size >= SIZES) {
        free(block);
    } else {
        *block = scripts->spare[size];
        scripts->spare[size] = block;
    }
}

/* A call makes a hundred small objects, on which a sanitizer's malloc would spend most of a run. */
static void *reallocate(void *scripts, void *old, size_t old_size, size_t size)
{
    if (old && grains(size) == grains(old_size)) {
        return old;
    }
    void *block = size > 0 ? must_allocate(take(scripts, grains(size))) : NULL;
    if (old && block) {
        memcpy(block, old, size < old_size ? size : old_size);
    }
    if (old) {
        give_back(scripts, old, grains(old_size));
    }
    return block;
}

/* --- Compiling --- */

struct scripts *scripts_new(void)
{
    /* As in Redis, a script may neither make a global nor read a missing one. */
    static const char guard[] =
        "KEYS, ARGV = {}, {} "
        "local function refuse(_, name) error('the global ' .. name .. ' does not exist', 2) end "
        "setmetatable(_G, { __index = refuse, __newindex = refuse })";
    struct scripts *scripts = must_allocate(calloc(1, sizeof *scripts));
    arena_init(&scripts->pool, SIZE_MAX);
    scripts->lua = must_allocate(lua_newstate(reallocate, scripts));
    lua_gc(scripts->lua, LUA_GCSETPAUSE, GC_PAUSE);
    lua_gc(scripts->lua, LUA_GCSETSTEPMUL, GC_PAUSE * 10);
    luaL_openlibs(scripts->lua);
    commands_register(scripts->lua, &scripts->caller);
    MUST(luaL_dostring(scripts->lua, guard) == 0);
    MUST(lua_checkstack(scripts->lua, 2 * SCRIPTS_MAX));
    return scripts;
}

void scripts_free(struct scripts *scripts)
{
    lua_close(scripts->lua);
    arena_reset(&scripts->pool);
    free(scripts);
}

int scripts_add(struct scripts *scripts, struct text source)
{
    for (int i = 0; i < scripts->count; i++) {
        struct text known = scripts->known[i].source;
        if (known.data == source.data || text_equal(known, source)) {
            return i;
        }
    }
    MUST(scripts->count < SCRIPTS_MAX);
    struct script *script = &scripts->known[scripts->count];
    char *copy = must_allocate(arena_allocate(&scripts->pool, source.size));
    script->source = (struct text){memcpy(copy, source.data, source.size), source.size};
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)source.data, source.size, digest);
    for (size_t i = 0; i < sizeof digest; i++) {
        snprintf(script->digest + 2 * i, 3, "%02x", digest[i]);
    }
    if (luaL_loadbuffer(scripts->lua, source.data, source.size, "@" CHUNK_NAME) != 0) {
        must_fail(__FILE_NAME__, __LINE__, lua_tostring(scripts->lua, -1));
    }
    return scripts->count++;
}

int scripts_find(const struct scripts *scripts, struct text digest)
{
    int script = scripts->count - 1;
    while (script >= 0 && !text_equal(text_of(scripts->known[script].digest), digest)) {
        script--;
    }
    return script;
}

struct text scripts_source(const struct scripts *scripts, int script)
{
    return scripts->known[script].source;
}

/* --- Calling --- */

static void set_words(lua_State *lua, const char *name, const struct text *words, size_t count)
{
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_pushlstring(lua, words[i].data, words[i].size);
        lua_rawseti(lua, -2, (int)i + 1);
    }
    lua_setglobal(lua, name);
}

static void convert_text(lua_State *lua, struct schedule *schedule, redisReply *reply, int type)
{
    const char *data = lua_tolstring(lua, -1, &reply->len);
    /* A script may catch one of Lua's errors, and pass it on in its reply. */
    REQUIRE(schedule, reply->len < sizeof CHUNK_NAME || !strstr(data, CHUNK_NAME ":"),
            "a working script", "%s", data);
    reply->type = type;
    reply->str = (char *)schedule_keep(schedule, (struct text){data, reply->len}).data;
}

static bool convert_error(lua_State *lua, struct schedule *schedule, redisReply *reply)
{
    lua_getfield(lua, -1, "err");
    bool is_error = lua_type(lua, -1) == LUA_TSTRING;
    if (is_error) {
        convert_text(lua, schedule, reply, REDIS_REPLY_ERROR);
    }
    lua_pop(lua, 1);
    return is_error;
}

/* Converts the value on top of the stack as Redis does: false is nil, true is 1, a number loses its
 * fraction, and an array ends at its first nil. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static redisReply *convert(lua_State *lua, struct schedule *schedule)
{
    redisReply *reply = schedule_allocate(schedule, sizeof *reply);
    reply->type = REDIS_REPLY_NIL;
    int type = lua_type(lua, -1);
    if (type == LUA_TNUMBER || (type == LUA_TBOOLEAN && lua_toboolean(lua, -1))) {
        reply->type = REDIS_REPLY_INTEGER;
        double number = type == LUA_TNUMBER ? lua_tonumber(lua, -1) : 1;
        REQUIRE(schedule, number > -9e18 && number < 9e18, "a working script",
                "it returns %g, which is no integer", number);
        reply->integer = (long long)number;
    } else if (type == LUA_TSTRING) {
        convert_text(lua, schedule, reply, REDIS_REPLY_STRING);
    } else if (type == LUA_TTABLE && !convert_error(lua, schedule, reply)) {
        size_t most = lua_objlen(lua, -1);
        reply->type = REDIS_REPLY_ARRAY;
        reply->element = schedule_allocate(schedule, (most + 1) * sizeof(void *));
        for (bool more = true; more && reply->elements < most; lua_pop(lua, 1)) {
            lua_rawgeti(lua, -1, (int)reply->elements + 1);
            more = !lua_isnil(lua, -1);
            if (more) {
                reply->element[reply->elements++] = convert(lua, schedule);
            }
        }
    }
    return reply;
}

const redisReply *scripts_call(struct scripts *scripts, int script, struct client *client,
                               size_t key_count, size_t count, const struct text *words)
{
    lua_State *lua = scripts->lua;
    struct schedule *schedule = client->server->deployment->schedule;
    scripts->caller = client;
    set_words(lua, "KEYS", words, key_count);
    set_words(lua, "ARGV", words + key_count, count - key_count);
    lua_pushvalue(lua, script + 1);
    REQUIRE(schedule, lua_pcall(lua, 0, 1, 0) == 0 || lua_istable(lua, -1), "a working script",
            "%s", lua_tostring(lua, -1));
    const redisReply *reply = convert(lua, schedule);
    lua_settop(lua, scripts->count);
    return reply;
}

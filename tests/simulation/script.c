#include "tests/simulation/script.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"

#include <lauxlib.h>
#include <lualib.h>

extern const char locks_script[];

enum {
    COMPILED = 1, /* the script's place on Lua's stack */
    KEY_COUNT = 2,
    FIRST_KEY = 3,
    GRAIN = 32,
    SIZES = 32,
};

struct script {
    lua_State *lua;
    struct command_context context;
    struct arena reply, pool;
    void *spare[SIZES]; /* lists of free blocks, by size in grains */
};

static size_t grains(size_t size)
{
    return (size + GRAIN - 1) / GRAIN;
}

static void *take(struct script *script, size_t size)
{
    if (size >= SIZES) {
        return malloc(size * GRAIN);
    }
    void **block = script->spare[size];
    script->spare[size] = block ? *block : NULL;
    return block ? block : arena_allocate(&script->pool, size * GRAIN);
}

static void give_back(struct script *script, void **block, size_t size)
{
    if (size >= SIZES) {
        free(block);
    } else {
        *block = script->spare[size];
        script->spare[size] = block;
    }
}

/* A call makes a hundred small objects, on which a sanitizer's malloc would spend most of a run. */
static void *reallocate(void *script, void *old, size_t old_size, size_t size)
{
    void *block = size > 0 ? must_allocate(take(script, grains(size))) : NULL;
    if (old && block) {
        memcpy(block, old, size < old_size ? size : old_size);
    }
    if (old) {
        give_back(script, old, grains(old_size));
    }
    return block;
}

struct script *script_new(void)
{
    struct script *script = must_allocate(calloc(1, sizeof *script));
    arena_init(&script->reply, SIZE_MAX);
    arena_init(&script->pool, SIZE_MAX);
    script->lua = must_allocate(lua_newstate(reallocate, script));
    luaL_openlibs(script->lua);
    commands_register(script->lua, &script->context);
    MUST(luaL_loadbuffer(script->lua, locks_script, strlen(locks_script), "locks.lua") == 0);
    return script;
}

void script_free(struct script *script)
{
    lua_close(script->lua);
    arena_reset(&script->reply);
    arena_reset(&script->pool);
    free(script);
}

static void set_words(lua_State *lua, const char *name, const struct text *words, size_t count)
{
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_pushlstring(lua, words[i].data, words[i].size);
        lua_rawseti(lua, -2, (int)i + 1);
    }
    lua_setglobal(lua, name);
}

/* Converts the value on top of the stack as Redis does. Its strings stay Lua's. */
static redisReply *convert(struct script *script) /* NOLINT(misc-no-recursion) */
{
    lua_State *lua = script->lua;
    redisReply *reply = must_allocate(arena_allocate(&script->reply, sizeof *reply));
    *reply = (redisReply){.type = REDIS_REPLY_NIL};
    if (lua_type(lua, -1) == LUA_TNUMBER) {
        reply->type = REDIS_REPLY_INTEGER;
        reply->integer = (long long)lua_tonumber(lua, -1);
    } else if (lua_type(lua, -1) == LUA_TSTRING) {
        reply->type = REDIS_REPLY_STRING;
        reply->str = (char *)lua_tolstring(lua, -1, &reply->len);
    } else if (lua_istable(lua, -1)) {
        reply->type = REDIS_REPLY_ARRAY;
        reply->elements = lua_objlen(lua, -1);
        reply->element = arena_allocate(&script->reply, (reply->elements + 1) * sizeof(void *));
        for (size_t i = 0; i < reply->elements; i++) {
            lua_rawgeti(lua, -1, (int)i + 1);
            reply->element[i] = convert(script);
            lua_pop(lua, 1);
        }
    }
    return reply;
}

const redisReply *script_call(struct script *script, const struct command_context *context,
                              size_t count, const struct text *words)
{
    lua_State *lua = script->lua;
    size_t keys = (size_t)reply_digits(words[KEY_COUNT]);
    script->context = *context;
    arena_reset(&script->reply);
    lua_settop(lua, COMPILED);
    set_words(lua, "KEYS", words + FIRST_KEY, keys);
    set_words(lua, "ARGV", words + FIRST_KEY + keys, count - FIRST_KEY - keys);
    lua_pushvalue(lua, COMPILED);
    REQUIRE(context->keyspace->schedule, lua_pcall(lua, 0, 1, 0) == 0, "a working script", "%s",
            lua_tostring(lua, -1));
    return convert(script);
}

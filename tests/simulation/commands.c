#include "tests/simulation/commands.h"

#include <lauxlib.h>
#include <string.h>

/* The command's name is Lua's first argument, and its key the second. */
enum {
    KEY = 2,
    FIRST = 3,
};

struct command {
    lua_State *lua;
    const struct command_context *context;
    struct hash *hash;
    int64_t now_ms;
};

static const char *word(const struct command *command, int index)
{
    return luaL_checkstring(command->lua, index);
}

static void reply_number(const struct command *command, int64_t number)
{
    lua_pushnumber(command->lua, (lua_Number)number);
}

/* To the array on top of the stack. Redis gives a script false for a missing value. */
static void append(lua_State *lua, const char *string)
{
    string ? lua_pushstring(lua, string) : lua_pushboolean(lua, false);
    lua_rawseti(lua, -2, (int)lua_objlen(lua, -2) + 1);
}

static void run_time(const struct command *command)
{
    lua_createtable(command->lua, 2, 0);
    reply_number(command, command->context->now_us / 1000000);
    lua_rawseti(command->lua, -2, 1);
    reply_number(command, command->context->now_us % 1000000);
    lua_rawseti(command->lua, -2, 2);
}

static void run_publish(const struct command *command)
{
    const struct command_context *context = command->context;
    context->published(context->argument, word(command, KEY), word(command, FIRST));
    reply_number(command, 0);
}

static void run_exists(const struct command *command)
{
    reply_number(command, command->hash->size > 0);
}

static void run_del(const struct command *command)
{
    run_exists(command);
    command->hash->size = 0;
}

static void run_pttl(const struct command *command)
{
    const struct hash *hash = command->hash;
    int64_t left = hash->expires_ms == NEVER ? -1 : hash->expires_ms - command->now_ms;
    reply_number(command, hash->size > 0 ? left : -2);
}

static void run_pexpire(const struct command *command)
{
    int64_t life = (int64_t)luaL_checknumber(command->lua, FIRST);
    command->hash->expires_ms = command->now_ms + life;
    life > 0 ? run_exists(command) : run_del(command);
}

static void run_hset(const struct command *command)
{
    size_t before = command->hash->size;
    for (int i = FIRST; i <= lua_gettop(command->lua); i += 2) {
        hash_set(command->context->keyspace, command->hash, word(command, i), word(command, i + 1));
    }
    reply_number(command, (int64_t)(command->hash->size - before));
}

static void run_hdel(const struct command *command)
{
    int removed = 0;
    for (int i = FIRST; i <= lua_gettop(command->lua); i++) {
        removed += hash_remove(command->hash, word(command, i));
    }
    reply_number(command, removed);
}

static void run_hexists(const struct command *command)
{
    reply_number(command, hash_get(command->hash, word(command, FIRST)) != NULL);
}

static void run_hmget(const struct command *command)
{
    int last = lua_gettop(command->lua);
    lua_createtable(command->lua, last - KEY, 0);
    for (int i = FIRST; i <= last; i++) {
        append(command->lua, hash_get(command->hash, word(command, i)));
    }
}

static void run_hgetall(const struct command *command)
{
    lua_createtable(command->lua, 2 * (int)command->hash->size, 0);
    for (size_t i = 0; i < command->hash->size; i++) {
        append(command->lua, command->hash->fields[i].name);
        append(command->lua, command->hash->fields[i].value);
    }
}

/* Redis returns a small hash whole. */
static void run_hscan(const struct command *command)
{
    lua_createtable(command->lua, 2, 0);
    append(command->lua, "0");
    run_hgetall(command);
    lua_rawseti(command->lua, -2, 2);
}

static const struct {
    const char *name;
    void (*run)(const struct command *command);
    bool has_key;
} commands[] = {
    {"hmget", run_hmget, true},     {"hset", run_hset, true},       {"time", run_time, false},
    {"pexpire", run_pexpire, true}, {"pttl", run_pttl, true},       {"hdel", run_hdel, true},
    {"exists", run_exists, true},   {"del", run_del, true},         {"publish", run_publish, false},
    {"hscan", run_hscan, true},     {"hgetall", run_hgetall, true}, {"hexists", run_hexists, true},
};

static int call(lua_State *lua)
{
    const struct command_context *context = lua_touserdata(lua, lua_upvalueindex(1));
    struct command command = {lua, context, NULL, context->now_us / 1000};
    const char *name = word(&command, 1);
    for (size_t i = 0; i < sizeof commands / sizeof commands[0]; i++) {
        if (name[1] != commands[i].name[1] || strcmp(name, commands[i].name) != 0) {
            continue;
        }
        if (commands[i].has_key) {
            command.hash = keyspace_find(context->keyspace, word(&command, KEY), command.now_ms);
        }
        commands[i].run(&command);
        return 1;
    }
    return luaL_error(lua, "tests/simulation/commands.c lacks the command %s", name);
}

void commands_register(lua_State *lua, struct command_context *context)
{
    lua_newtable(lua);
    lua_pushlightuserdata(lua, context);
    lua_pushcclosure(lua, call, 1);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -3, "call");
    lua_setfield(lua, -2, "pcall");
    lua_setglobal(lua, "redis");
}

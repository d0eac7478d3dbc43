#include "tests/simulation/redis/commands.h"

#include "sidecar/store/keys.h"
#include "tests/simulation/redis/info.h"
#include "tests/simulation/redis/redirection.h"

#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>

/* The command's name is Lua's first argument, and its key the second. */
enum {
    KEY = 2,
    FIRST = 3,
};

struct command {
    lua_State *lua;
    struct client *client;
    struct server *server;
    struct hash *hash;
};

/* Redis writes a number with more digits than Lua does, and takes no other type but strings. */
static struct text word(const struct command *command, int index)
{
    lua_State *lua = command->lua;
    int type = lua_type(lua, index);
    if (type == LUA_TNUMBER) {
        char digits[32];
        snprintf(digits, sizeof digits, "%.17g", lua_tonumber(lua, index));
        lua_pushstring(lua, digits);
        lua_replace(lua, index);
    }
    REQUIRE(command->server->deployment->schedule, type == LUA_TSTRING || type == LUA_TNUMBER,
            "a working script", "word %d of %s is a %s", index, lua_tostring(lua, 1),
            lua_typename(lua, type));
    struct text text;
    text.data = lua_tolstring(lua, index, &text.size);
    return text;
}

static int64_t integer(const struct command *command, int index)
{
    struct text text = word(command, index);
    char *end;
    int64_t number = strtoll(text.data, &end, 10);
    REQUIRE(command->server->deployment->schedule, text.size > 0 && *end == '\0',
            "a working script", "%s is not an integer", text.data);
    return number;
}

static void reply_integer(const struct command *command, int64_t number)
{
    lua_pushnumber(command->lua, (lua_Number)number);
}

/* Redis gives a script false for a missing value. */
static void push_text(lua_State *lua, const struct text *text)
{
    text ? lua_pushlstring(lua, text->data, text->size) : lua_pushboolean(lua, false);
}

/* In the array on top of the stack. */
static void set_item(lua_State *lua, int index, const struct text *text)
{
    push_text(lua, text);
    lua_rawseti(lua, -2, index);
}

static struct text digits_of(uint64_t number, char *out)
{
    return (struct text){out, (size_t)(keys_put_number(out, number) - out)};
}

/* --- The server --- */

static void run_time(const struct command *command)
{
    uint64_t now_us = (uint64_t)server_now_us(command->server);
    char digits[2][24];
    struct text parts[] = {digits_of(now_us / 1000000, digits[0]),
                           digits_of(now_us % 1000000, digits[1])};
    lua_createtable(command->lua, 2, 0);
    set_item(command->lua, 1, &parts[0]);
    set_item(command->lua, 2, &parts[1]);
}

static void run_info(const struct command *command)
{
    char out[INFO_TEXT_SIZE];
    struct text text = info_section(command->server, word(command, KEY).data, out);
    push_text(command->lua, &text);
}

static void run_cluster(const struct command *command)
{
    const struct deployment *deployment = command->server->deployment;
    REQUIRE(deployment->schedule,
            deployment->topology == TOPOLOGY_CLUSTER &&
                strcasecmp(word(command, KEY).data, "nodes") == 0,
            "a working script", "this server lacks CLUSTER %s", word(command, KEY).data);
    char out[INFO_TEXT_SIZE];
    struct text text = info_cluster_nodes(command->server, out);
    push_text(command->lua, &text);
}

static void run_publish(const struct command *command)
{
    bool sharded = word(command, 1).data[0] == 's';
    reply_integer(command, server_publish(command->server, word(command, KEY), word(command, FIRST),
                                          sharded));
}

/* --- Keys --- */

static void run_exists(const struct command *command)
{
    reply_integer(command, command->hash->size > 0);
}

static void run_del(const struct command *command)
{
    run_exists(command);
    command->hash->size = 0;
}

static void run_pttl(const struct command *command)
{
    const struct hash *hash = command->hash;
    int64_t now_ms = server_now_us(command->server) / 1000;
    int64_t left = hash->expires_ms == NEVER ? -1 : hash->expires_ms - now_ms;
    reply_integer(command, hash->size > 0 ? left : -2);
}

static void run_pexpire(const struct command *command)
{
    int64_t life = integer(command, FIRST);
    command->hash->expires_ms = server_now_us(command->server) / 1000 + life;
    life > 0 ? run_exists(command) : run_del(command);
}

/* --- Hashes --- */

static void run_hset(const struct command *command)
{
    size_t before = command->hash->size;
    int last = lua_gettop(command->lua);
    for (int i = FIRST; i == FIRST || i <= last; i += 2) {
        hash_set(&command->server->keyspace, command->hash, word(command, i), word(command, i + 1));
    }
    reply_integer(command, (int64_t)(command->hash->size - before));
}

static void run_hincrby(const struct command *command)
{
    const struct text *old = hash_get(command->hash, word(command, FIRST));
    int64_t sum = (old ? strtoll(old->data, NULL, 10) : 0) + integer(command, FIRST + 1);
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", (long long)sum);
    hash_set(&command->server->keyspace, command->hash, word(command, FIRST), text_of(digits));
    reply_integer(command, sum);
}

static void run_hdel(const struct command *command)
{
    int removed = 0;
    int last = lua_gettop(command->lua);
    for (int i = FIRST; i == FIRST || i <= last; i++) {
        removed += hash_remove(command->hash, word(command, i));
    }
    reply_integer(command, removed);
}

static void run_hlen(const struct command *command)
{
    reply_integer(command, (int64_t)command->hash->size);
}

static void run_hexists(const struct command *command)
{
    reply_integer(command, hash_get(command->hash, word(command, FIRST)) != NULL);
}

static void run_hget(const struct command *command)
{
    push_text(command->lua, hash_get(command->hash, word(command, FIRST)));
}

static void run_hmget(const struct command *command)
{
    int last = lua_gettop(command->lua);
    word(command, FIRST);
    lua_createtable(command->lua, last - KEY, 0);
    for (int i = FIRST; i <= last; i++) {
        set_item(command->lua, i - KEY, hash_get(command->hash, word(command, i)));
    }
}

static void run_hgetall(const struct command *command)
{
    lua_createtable(command->lua, 2 * (int)command->hash->size, 0);
    for (int i = 0; i < (int)command->hash->size; i++) {
        set_item(command->lua, 2 * i + 1, &command->hash->fields[i].name);
        set_item(command->lua, 2 * i + 2, &command->hash->fields[i].value);
    }
}

/* Redis returns a small hash whole. */
static void run_hscan(const struct command *command)
{
    lua_createtable(command->lua, 2, 0);
    set_item(command->lua, 1, &(struct text){"0", 1});
    run_hgetall(command);
    lua_rawseti(command->lua, -2, 2);
}

/* --- Calling --- */

enum access {
    ACCESS_NONE,
    ACCESS_CHANNEL,
    ACCESS_READ,
    ACCESS_WRITE,
};

static const struct kind {
    const char *name;
    void (*run)(const struct command *command);
    enum access access;
} kinds[] = {
    {"hmget", run_hmget, ACCESS_READ},      {"hset", run_hset, ACCESS_WRITE},
    {"time", run_time, ACCESS_NONE},        {"info", run_info, ACCESS_NONE},
    {"pexpire", run_pexpire, ACCESS_WRITE}, {"pttl", run_pttl, ACCESS_READ},
    {"hdel", run_hdel, ACCESS_WRITE},       {"exists", run_exists, ACCESS_READ},
    {"del", run_del, ACCESS_WRITE},         {"hget", run_hget, ACCESS_READ},
    {"publish", run_publish, ACCESS_NONE},  {"spublish", run_publish, ACCESS_CHANNEL},
    {"cluster", run_cluster, ACCESS_NONE},  {"hscan", run_hscan, ACCESS_READ},
    {"hgetall", run_hgetall, ACCESS_READ},  {"hexists", run_hexists, ACCESS_READ},
    {"hlen", run_hlen, ACCESS_READ},        {"hincrby", run_hincrby, ACCESS_WRITE},
};

static const struct kind *find_kind(const struct command *command)
{
    const char *name = word(command, 1).data;
    for (const struct kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        if (name[1] == kind->name[1] && strcmp(name, kind->name) == 0) {
            return kind;
        }
    }
    violation(command->server->deployment->schedule, "a working script",
              "the simulated Redis lacks the command %s", name);
}

static void note_change(struct deployment *deployment, struct text key)
{
    for (unsigned name = 0; name < NAMES; name++) {
        deployment->changed_names |= (unsigned)text_equal(key, deployment->lock_keys[name]) << name;
    }
}

/* Leaves the reply on the stack, or returns an error. */
static const char *run_on_first_key(lua_State *lua)
{
    struct client *client = *(struct client **)lua_touserdata(lua, lua_upvalueindex(1));
    struct command command = {lua, client, client->server, NULL};
    const struct kind *kind = find_kind(&command);
    if (kind->access == ACCESS_WRITE && command.server->is_replica) {
        return "READONLY You can't write against a read only replica.";
    }
    if (kind->access != ACCESS_NONE) {
        struct text key = word(&command, KEY);
        if (kind->access == ACCESS_CHANNEL ? redirection_for_channel(client, key)
                                           : redirection_for_keys(client, 1, &key)) {
            return "ERR Script attempted to access a non local key in a cluster node";
        }
        command.hash = kind->access == ACCESS_CHANNEL ? NULL : server_find(command.server, key);
        if (kind->access == ACCESS_WRITE) {
            note_change(command.server->deployment, key);
        }
    }
    kind->run(&command);
    return NULL;
}

/* EXISTS and DEL take any number of keys, and answer with the sum. */
static const char *run(lua_State *lua)
{
    const char *name = luaL_checkstring(lua, 1);
    bool takes_keys = strcmp(name, "exists") == 0 || strcmp(name, "del") == 0;
    const char *error = run_on_first_key(lua);
    while (!error && takes_keys && lua_gettop(lua) > FIRST) {
        lua_Number sum = lua_tonumber(lua, -1);
        lua_pop(lua, 1);
        lua_remove(lua, KEY);
        error = run_on_first_key(lua);
        sum += lua_tonumber(lua, -1);
        lua_pop(lua, 1);
        lua_pushnumber(lua, sum);
    }
    return error;
}

static void push_error(lua_State *lua, const char *error)
{
    lua_createtable(lua, 0, 1);
    lua_pushstring(lua, error);
    lua_setfield(lua, -2, "err");
}

static int call(lua_State *lua)
{
    const char *error = run(lua);
    if (error) {
        push_error(lua, error);
        return lua_error(lua);
    }
    return 1;
}

static int protected_call(lua_State *lua)
{
    const char *error = run(lua);
    if (error) {
        push_error(lua, error);
    }
    return 1;
}

static int error_reply(lua_State *lua)
{
    push_error(lua, luaL_checkstring(lua, 1));
    return 1;
}

void commands_register(lua_State *lua, struct client **caller)
{
    static const luaL_Reg functions[] = {
        {"call", call}, {"pcall", protected_call}, {"error_reply", error_reply}};
    lua_newtable(lua);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        lua_pushlightuserdata(lua, caller);
        lua_pushcclosure(lua, functions[i].func, 1);
        lua_setfield(lua, -2, functions[i].name);
    }
    lua_setglobal(lua, "redis");
}

#include "tests/simulation/redis/info.h"

#include "sidecar/store/keys.h"

#include <stdio.h>

/* Scripts read these at every call, and printf would take much of a run's time. */
static char *put_number(char *out, const char *before, uint64_t number)
{
    return keys_put_number(stpcpy(out, before), number);
}

static char *put_server(char *out, const struct server *server)
{
    nanos uptime = server->deployment->schedule->now - server->started_at;
    out = stpcpy(out, "# Server\r\nredis_version:7.0.15");
    if (server->deployment->shows_identity) {
        out = stpcpy(stpcpy(out, "\r\nrun_id:"), server->run_id);
    }
    return put_number(out, "\r\nuptime_in_seconds:", (uint64_t)(uptime / SECOND));
}

static char *put_replication(char *out, const struct server *server)
{
    out = stpcpy(stpcpy(out, "# Replication\r\nrole:"), server->is_replica ? "slave" : "master");
    out = put_number(out, "\r\nconnected_slaves:", server->replicas);
    for (unsigned i = 0; i < server->replicas; i++) {
        out = stpcpy(put_number(out, "\r\nslave", i), ":ip=replica,port=6379,state=online");
    }
    if (server->deployment->shows_identity) {
        out = stpcpy(stpcpy(out, "\r\nmaster_replid:"), server->replid);
        out = stpcpy(stpcpy(out, "\r\nmaster_replid2:"), server->former_replid);
    }
    return out;
}

struct text info_section(const struct server *server, const char *section, char out[INFO_TEXT_SIZE])
{
    const struct schedule *schedule = server->deployment->schedule;
    char *end;
    if (strcmp(section, "stats") == 0) {
        end = put_number(out, "# Stats\r\nexpired_keys:0\r\nevicted_keys:", server->evicted_keys);
    } else if (strcmp(section, "replication") == 0) {
        end = put_replication(out, server);
    } else if (strcmp(section, "server") == 0) {
        end = put_server(out, server);
    } else if (strcmp(section, "memory") == 0) {
        end = put_number(
            out, "# Memory\r\nmaxmemory:", schedule->now < server->evicts_until ? 1000000 : 0);
        end = stpcpy(end, "\r\nmaxmemory_policy:volatile-lru");
    } else {
        violation(schedule, "a working script", "the simulated Redis lacks INFO %s", section);
    }
    return (struct text){out, (size_t)(stpcpy(end, "\r\n") - out)};
}

static char *put_node_id(char *out, const struct server *server)
{
    memset(out, 'f', SERVER_ID_SIZE - 3);
    out += SERVER_ID_SIZE - 3;
    *out++ = (char)('0' + server->number / 10);
    *out++ = (char)('0' + server->number % 10);
    return out;
}

static char *put_slots(char *out, const struct server *server, const struct server *viewer)
{
    for (unsigned i = 0; i < SLOTS_SERVED; i++) {
        const struct slot *slot = &viewer->map->slots[i];
        out = slot_owner(slot, viewer) == server ? put_number(out, " ", slot->number) : out;
    }
    return out;
}

static char *put_moves(char *out, const struct server *server)
{
    for (unsigned i = 0; i < SLOTS_SERVED; i++) {
        const struct slot *slot = &server->map->slots[i];
        bool exports = slot->importer && slot->owner == server;
        if (exports || (slot->importer == server && !slot->accepted)) {
            out = stpcpy(put_number(out, " [", slot->number), exports ? "->-" : "-<-");
            out = stpcpy(put_node_id(out, exports ? slot->importer : slot->owner), "]");
        }
    }
    return out;
}

static char *put_node(char *out, const struct server *server, const struct server *viewer)
{
    out = stpcpy(stpcpy(stpcpy(put_node_id(out, server), " "), server->address), "@16379 ");
    out = stpcpy(out, server == viewer ? "myself," : "");
    out = server->is_replica ? put_node_id(stpcpy(out, "slave "), server->shard->primary)
                             : stpcpy(out, "master -");
    out = stpcpy(put_number(out, " 0 0 ", server->config_epoch), " connected");
    out = put_slots(out, server, viewer);
    return stpcpy(server == viewer ? put_moves(out, server) : out, "\n");
}

struct text info_cluster_nodes(const struct server *server, char out[INFO_TEXT_SIZE])
{
    const struct deployment *deployment = server->deployment;
    char *end = out;
    for (unsigned i = 0; i < deployment->shard_count; i++) {
        const struct shard *shard = &deployment->shards[i];
        end = put_node(end, shard == server->shard ? server : shard->primary, server);
    }
    return (struct text){out, (size_t)(end - out)};
}

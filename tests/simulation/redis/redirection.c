#include "tests/simulation/redis/redirection.h"

#include <stdio.h>

#define TRY_AGAIN "TRYAGAIN Multiple keys request during rehashing of slot"

static const char *send_to(const char *code, unsigned slot, const struct server *server)
{
    static char error[64];
    snprintf(error, sizeof error, "%s %u %s", code, slot, server->address);
    return error;
}

static const char *redirect(const struct client *client, unsigned slot, size_t keys, size_t missing)
{
    const struct server *server = client->server;
    unsigned place = slot_map_find(server->map, slot);
    if (place == SLOTS_SERVED) {
        return "CLUSTERDOWN Hash slot not served";
    }
    const struct slot *state = &server->map->slots[place];
    const struct server *owner = slot_owner(state, server);
    if (owner == server && state->importer && state->importer != server && missing > 0) {
        return missing < keys ? TRY_AGAIN : send_to("ASK", slot, state->importer);
    }
    if (owner != server && state->importer == server && client->asking) {
        return keys > 1 && missing > 0 ? TRY_AGAIN : NULL;
    }
    if (owner == server && server->is_replica) {
        return "CLUSTERDOWN The cluster is down";
    }
    return owner == server ? NULL : send_to("MOVED", slot, owner);
}

const char *redirection_for_keys(const struct client *client, size_t count, const struct text *keys)
{
    struct server *server = client->server;
    if (server->deployment->topology != TOPOLOGY_CLUSTER || count == 0) {
        return NULL;
    }
    unsigned slot = 0;
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        const struct hash *hash = server_find(server, keys[i]);
        if (i > 0 && hash->slot != slot) {
            return "CROSSSLOT Keys in request don't hash to the same slot";
        }
        slot = hash->slot;
        missing += hash->size == 0;
    }
    return redirect(client, slot, count, missing);
}

const char *redirection_for_channel(const struct client *client, struct text channel)
{
    bool cluster = client->server->deployment->topology == TOPOLOGY_CLUSTER;
    return cluster ? redirect(client, redis_key_slot(channel), 1, 0) : NULL;
}

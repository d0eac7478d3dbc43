#include "tests/simulation/remains.h"

#include "tests/simulation/core_remains.h"

#include <stdlib.h>

/* The roster's fields are "@<instance>". */
static void check_roster(const struct fleet *fleet, const struct server *server,
                         const struct hash *record)
{
    /* When slots move, a Cluster's record can be left behind in one that no sidecar asks about. */
    const struct text *run_id = hash_get(record, text_of("run_id"));
    const struct text *beat = hash_get(record, text_of("beat"));
    bool is_in_use = run_id && text_equal(*run_id, text_of(server->run_id)) && beat &&
                     llabs(server_now_us(server) / 1000 - strtoll(beat->data, NULL, 10)) <
                         fleet->ttl / MILLISECOND;
    bool moves = fleet_has(fleet, FAULT_SLOT_MOVE) || fleet_has(fleet, FAULT_EARLY_MOVE);
    if (fleet->deployment.topology == TOPOLOGY_CLUSTER && moves && !is_in_use) {
        return;
    }
    for (const struct field *field = record->fields; field < record->fields + record->size;
         field++) {
        if (field->name.data[0] == '@') {
            uint64_t instance = strtoull(field->name.data + 1, NULL, 16);
            const struct sidecar *sidecar = fleet->pods[instance % PODS_MAX].sidecar;
            REQUIRE(&fleet->schedule, sidecar && sidecar->instance == instance, "nothing left",
                    "%s lists %s, which has gone", record->key.data, field->name.data);
        }
    }
}

static void check_keys(const struct fleet *fleet, struct server *server)
{
    keyspace_expire(&server->keyspace, server_now_us(server) / 1000);
    for (size_t i = 0; i < server->keyspace.count; i++) {
        const struct hash *hash = &server->keyspace.hashes[i];
        if (hash->size > 0 && strstr(hash->key.data, NAME_RESERVED)) {
            check_roster(fleet, server, hash);
        } else {
            /* A key that a clock has left behind is only shortened when somebody asks for it. */
            REQUIRE(&fleet->schedule, hash->size == 0 || fleet_has_late_clocks(fleet),
                    "nothing left", "redis %u has the key %s", server->number, hash->key.data);
        }
    }
}

void remains_check(struct fleet *fleet)
{
    const struct schedule *schedule = &fleet->schedule;
    REQUIRE(schedule, fleet->open_calls == 0, "one answer", "%u calls have none",
            fleet->open_calls);
    for (unsigned i = 0; i < fleet->deployment.shard_count; i++) {
        check_keys(fleet, fleet->deployment.shards[i].primary);
    }
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        const struct sidecar *sidecar = fleet->pods[i].sidecar;
        REQUIRE(schedule,
                core_remains_are_none(sidecar->core) && sidecar->operations == 0 &&
                    sidecar->listeners == 0,
                "nothing left", "pod %u keeps something", i);
    }
}

/* Redirections, CLUSTER NODES and CLUSTER SLOTS. */
#include "sidecar/redis/cluster_map.h"
#include "tests/fuzz/resp.h"

static const struct endpoint source = {"source", 6379};

static void check_slots(struct text answer)
{
    redisReply *reply = fuzz_reply(answer);
    struct cluster_map *map = reply ? cluster_map_parse(reply, &source) : NULL;
    if (map) {
        MUST(map->primary_count >= 1 && map->primary_count <= CLUSTER_PRIMARIES_MAX);
        for (size_t slot = 0; slot < REDIS_SLOTS; slot++) {
            MUST(map->owners[slot] >= -1 && map->owners[slot] < (int)map->primary_count);
        }
        MUST(map->id_count == 0 || cluster_map_related(map, map));
    }
    cluster_map_free(map);
    freeReplyObject(reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *error = fuzz_string(data, size);
    uint16_t slot;
    struct endpoint target = {0};
    if (cluster_parse_redirection(error, &source, &slot, &target)) {
        MUST(slot < REDIS_SLOTS && target.host[0] != '\0' && target.port != 0);
    }
    free(error);

    struct text text = fuzz_text(data, size);
    struct cluster_claim claim = cluster_parse_claim(text);
    struct cluster_view view = cluster_parse_view(text, &claim);
    MUST(view.voters > 0 || !(view.speaker_votes || view.subject_leads));
    MUST(view.subject_known || !view.subject_replaced);
    struct endpoint replica;
    for (struct text rest = text; cluster_take_replica(&rest, &replica);) {
        MUST(replica.port > 0);
    }
    MUST(redis_key_slot(text) < REDIS_SLOTS);
    check_slots(text);
    return 0;
}

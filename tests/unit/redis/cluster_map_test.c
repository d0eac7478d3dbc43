#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "sidecar/redis/cluster_map.h"

static const struct endpoint source = {"seed", 1};

static const char slots[] = "*3\r\n"
                            "*4\r\n:0\r\n:9\r\n*3\r\n$1\r\nA\r\n:7\r\n$2\r\nid\r\n"
                            "*3\r\n$1\r\nr\r\n:8\r\n$2\r\nre\r\n"
                            "*3\r\n:10\r\n:19\r\n*3\r\n$-1\r\n:9\r\n$2\r\nxx\r\n"
                            "*3\r\n:30\r\n:16383\r\n*3\r\n$1\r\na\r\n:7\r\n$2\r\nid\r\n";

static const char nodes[] = "a h:1@2 master - 0 0 1 connected 0-9 [9->-b]\n"
                            "b h:2@2,name myself,master - 0 0 2 connected 10\n"
                            "c h:3@2 master,fail? - 0 0 3 disconnected 11-20\n"
                            "d h:4@2 slave,fail a 0 0 1 disconnected\n"
                            "e h:5@2 slave a 0 0 1 connected\n"
                            "f h:6@2 master - 0 0 0 connected [9-<-a]\n"
                            "g h:7@2 master,fail - 0 0 0 disconnected\n";

static struct cluster_map *map_of(const char *protocol)
{
    redisReader *reader = redisReaderCreate();
    redisReaderFeed(reader, protocol, strlen(protocol));
    void *reply = NULL;
    redisReaderGetReply(reader, &reply);
    struct cluster_map *map = cluster_map_parse(reply, &source);
    freeReplyObject(reply);
    redisReaderFree(reader);
    return map;
}

static void a_map_has_each_primary_once(void **state)
{
    (void)state;
    struct cluster_map *map = map_of(slots);
    assert_int_equal(map->primary_count, 2);
    assert_string_equal(endpoint_format(&map->primaries[map->owners[9]]).text, "a:7");
    assert_string_equal(endpoint_format(&map->primaries[map->owners[10]]).text, "seed:9");
    assert_true(map->owners[20] == -1);
    assert_int_equal(map->owners[16383], map->owners[0]);
    cluster_map_free(map);
}

static void maps_are_related_by_any_node(void **state)
{
    (void)state;
    struct cluster_map *map = map_of(slots);
    struct cluster_map *promoted = map_of("*1\r\n*3\r\n:0\r\n:9\r\n*3\r\n+r\r\n:8\r\n+re\r\n");
    struct cluster_map *foreign = map_of("*1\r\n*3\r\n:0\r\n:9\r\n*3\r\n+a\r\n:7\r\n+no\r\n");
    assert_true(cluster_map_related(promoted, map));
    assert_false(cluster_map_related(foreign, map));
    cluster_map_free(map);
    cluster_map_free(promoted);
    cluster_map_free(foreign);
}

static void redirections_name_a_slot_and_an_endpoint(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"MOVED 5 host:7", "host:7"}, {"ASK 5 ::1:7", "[::1]:7"}, {"ASK 5 [::1]:7", "[::1]:7"},
        {"MOVED 5 :7", "seed:7"},     {"MOVED 5 ?:7", NULL},      {"MOVED 16384 h:7", NULL},
        {"MOVED 5 h:0", NULL},        {"MOVED ", NULL},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint16_t slot;
        struct endpoint target;
        bool usable = cluster_parse_redirection(cases[i][0], &source, &slot, &target);
        assert_int_equal(usable, cases[i][1] != NULL);
        if (usable) {
            assert_int_equal(slot, 5);
            assert_string_equal(endpoint_format(&target).text, cases[i][1]);
        }
    }
}

static bool leads(const char *id)
{
    struct cluster_claim subject = {.id = {{*id}}};
    return cluster_parse_view(text_of(nodes), &subject).subject_leads;
}

static void only_primaries_with_slots_vote_or_lead(void **state)
{
    (void)state;
    struct cluster_view view =
        cluster_parse_view(text_of(nodes), &(struct cluster_claim){.id = {"a"}});
    assert_string_equal(view.speaker.text, "b");
    assert_true(view.speaker_votes && view.subject_leads);
    assert_int_equal(view.voters, 3);
    assert_string_equal(cluster_parse_claim(text_of(nodes)).id.text, "b");
    assert_false(leads("c") || leads("e") || leads("f") || leads("g") || leads("z"));
}

static bool replaced(const char *claim, const char *view)
{
    struct cluster_claim subject = cluster_parse_claim(text_of(claim));
    return cluster_parse_view(text_of(view), &subject).subject_replaced;
}

static void only_a_later_claim_to_its_slots_replaces_a_primary(void **state)
{
    (void)state;
    const char *claim = "a h:1 myself,master - 0 0 5 connected 7-9 [7->-b]\n";
    assert_true(replaced(claim, "a h:1 slave b 0 0 6 up\nb h:2 master - 0 0 6 up 1 5-9\n"));
    assert_true(replaced(claim, "a h:1 master,fail - 0 0 5 up\nb h:2 master - 0 0 6 up 7\n"));
    /* News of its promotion is late; one slot has moved; another shard has failed over. */
    assert_false(replaced(claim, "a h:1 slave b 0 0 4 up\nb h:2 master - 0 0 4 up 7-9\n"));
    assert_false(replaced(claim, "a h:1 master - 0 0 5 up 8-9\nb h:2 master - 0 0 6 up 7\n"));
    assert_false(replaced(claim, "a h:1 slave c 0 0 4 up\nb h:2 master - 0 0 6 up 1 [7-<-a]\n"));
}

static void replicas_are_found_by_name_or_number_even_if_they_have_failed(void **state)
{
    (void)state;
    struct text rest = text_of("a 10.0.0.1:1@2 myself,master - 0 0 1 connected 0-16383\n"
                               "b 10.0.0.2:3@4,two.test,shard-id=9 slave a 0 0 1 connected\n"
                               "c :0@0 slave,noaddr a 0 0 1 disconnected\n"
                               "d ::1:5@6,,shard-id=9 slave,fail a 0 0 1 disconnected\n");
    struct endpoint replica;
    assert_true(cluster_take_replica(&rest, &replica));
    assert_string_equal(endpoint_format(&replica).text, "two.test:3");
    assert_true(cluster_take_replica(&rest, &replica));
    assert_string_equal(endpoint_format(&replica).text, "[::1]:5");
    assert_false(cluster_take_replica(&rest, &replica));
}

static void damaged_answers_stay_in_bounds(void **state)
{
    (void)state;
    static const char bytes[] = "0123 -,:+\n";
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        char text[sizeof nodes + sizeof slots];
        memcpy(text, slots, sizeof slots);
        text[(size_t)rand_r(&seed) % (sizeof slots - 1)] = bytes[rand_r(&seed) % 10];
        struct cluster_map *map = map_of(text);
        for (size_t slot = 0; map && slot < REDIS_SLOTS; slot += 7) {
            assert_true(map->owners[slot] < (int)map->primary_count);
        }
        cluster_map_free(map);

        memcpy(text, nodes, sizeof nodes);
        text[(size_t)rand_r(&seed) % sizeof nodes] = bytes[rand_r(&seed) % 10];
        struct text cut = {text, (size_t)rand_r(&seed) % sizeof nodes};
        struct cluster_claim claim = cluster_parse_claim(cut);
        assert_true(cluster_parse_view(cut, &claim).voters <= 7);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_has_each_primary_once),
        cmocka_unit_test(maps_are_related_by_any_node),
        cmocka_unit_test(redirections_name_a_slot_and_an_endpoint),
        cmocka_unit_test(only_primaries_with_slots_vote_or_lead),
        cmocka_unit_test(only_a_later_claim_to_its_slots_replaces_a_primary),
        cmocka_unit_test(replicas_are_found_by_name_or_number_even_if_they_have_failed),
        cmocka_unit_test(damaged_answers_stay_in_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A blockage's text, which is read back from Redis. */
#include <stdlib.h>

#include "sidecar/deadlock/blockage.h"
#include "tests/unit/seeded.h"
#include "tests/unit/unit.h"

static struct blockage largest(void)
{
    static char filler[NAME_SIZE_MAX];
    memset(filler, 'n', sizeof filler);
    struct text label = {filler, LABEL_SIZE_MAX};
    struct blockage blockage = {UINT64_MAX, label,           label,
                                label,      CAPACITY_SHARED, .wait_count = GRAPH_WAITS_MAX};
    for (size_t i = 0; i < GRAPH_WAITS_MAX; i++) {
        blockage.waits[i] = (struct blockage_wait){{filler, NAME_SIZE_MAX}, CAPACITY_SHARED};
    }
    return blockage;
}

static void the_largest_fits_and_is_read_back(void **state)
{
    (void)state;
    char room[BLOCKAGE_SIZE_MAX];
    struct blockage written = largest();
    struct blockage read;
    struct text text = blockage_write(&written, room);

    assert_true(blockage_read(&read, &text));

    assert_int_equal(text.size, 0);
    assert_true(read.key == UINT64_MAX && read.capacity == CAPACITY_SHARED);
    assert_int_equal(read.wait_count, GRAPH_WAITS_MAX);
    assert_true(text_equal(read.waits[GRAPH_WAITS_MAX - 1].name, written.waits[0].name));
}

static struct text write_small(char room[BLOCKAGE_SIZE_MAX])
{
    const struct blockage blockage = {
        7, text_of("pod"), text_of(""), {"x\0000\0evil", 8}, 3, {{text_of("a\nb"), 0}}, 1};
    return blockage_write(&blockage, room);
}

static void a_nul_in_a_label_cannot_forge_a_wait(void **state)
{
    (void)state;
    char room[BLOCKAGE_SIZE_MAX];
    struct text text = write_small(room);
    struct blockage read;

    assert_true(blockage_read(&read, &text));

    assert_true(text_equal(read.owner, text_of("x")) && read.client.size == 0);
    assert_int_equal(read.wait_count, 1);
    assert_true(text_equal(read.waits[0].name, text_of("a\nb")));
}

static void damaged_text_is_never_read_past_its_end(void **state)
{
    (void)state;
    char room[BLOCKAGE_SIZE_MAX];
    for (uint64_t seed = 1; seed <= 5000; seed++) {
        uint64_t random = seed;
        struct text whole = write_small(room);
        size_t size = 1 + seeded_below(&random, (uint32_t)whole.size);
        bool is_only_cut = seed % 2;
        if (!is_only_cut) {
            room[seeded_below(&random, (uint32_t)size)] = "\0009x\xff"[seeded_below(&random, 4)];
        }
        char *copy = malloc(size);
        assert_non_null(copy);
        struct text text = {memcpy(copy, room, size), size};
        struct blockage read;

        bool is_read = blockage_read(&read, &text);

        assert_true(!is_only_cut || is_read == (size == whole.size));
        assert_true(!is_read || read.wait_count == 0 || !name_fault(read.waits[0].name));
        free(copy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_largest_fits_and_is_read_back),
        cmocka_unit_test(a_nul_in_a_label_cannot_forge_a_wait),
        cmocka_unit_test(damaged_text_is_never_read_past_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

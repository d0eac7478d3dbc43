#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sidecar/redis/redis.h"

static uint16_t slot_of(const char *key)
{
    return redis_key_slot(text_of(key));
}

/* The numbers are what CLUSTER KEYSLOT answers. */
static void keys_hash_as_in_redis(void **state)
{
    (void)state;
    assert_int_equal(slot_of("123456789"), 0x31c3);
    assert_int_equal(slot_of(""), 0);
    assert_int_equal(slot_of("foo"), 12182);
    assert_int_equal(slot_of("a{foo}b{bar}"), 12182);
    assert_int_equal(slot_of("}{foo}"), 12182);
    assert_int_equal(slot_of("a{{foo}}"), slot_of("{foo"));
    assert_int_not_equal(slot_of("{}{foo}"), 12182);
}

static void every_slot_has_a_tag(void **state)
{
    (void)state;
    for (int slot = REDIS_SLOTS - 1; slot >= 0; slot--) {
        const char *tag = redis_slot_tag((uint16_t)slot);
        assert_int_equal(slot_of(tag), slot);
        assert_true(*tag && !strpbrk(tag, "{}"));
    }
    assert_string_equal(redis_slot_tag(slot_of("a")), "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_hash_as_in_redis),
        cmocka_unit_test(every_slot_has_a_tag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

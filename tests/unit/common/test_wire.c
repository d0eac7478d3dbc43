/* Frames, and the memory that they pass through. */
#include "common/arena.h"
#include "common/ttrpc.h"
#include "tests/unit/seeded.h"
#include "tests/unit/unit.h"

static void a_buffer_gives_bytes_back_in_order(void **state)
{
    (void)state;
    static uint8_t piece[70000];
    struct buffer buffer = {0};
    uint64_t seed = 3;
    size_t written = 0;
    size_t read = 0;
    for (int round = 0; round < 400; round++) {
        size_t size = seeded_below(&seed, round % 16 ? 300 : sizeof piece);
        for (size_t i = 0; i < size; i++) {
            piece[i] = (uint8_t)(written++ % 251);
        }
        assert_true(buffer_append(&buffer, piece, size));
        assert_int_equal(buffer_size(&buffer), written - read);
        size = round % 7 ? seeded_below(&seed, (uint32_t)(written - read) + 1) : written - read;
        for (size_t i = 0; i < size; i++) {
            assert_int_equal(buffer_data(&buffer)[i], read++ % 251);
        }
        buffer_consume(&buffer, size);
    }
    buffer_free(&buffer);
}

static void an_arena_stops_at_its_limit(void **state)
{
    (void)state;
    struct arena arena;
    arena_init(&arena, 100000);
    assert_null(arena_allocate(&arena, SIZE_MAX));
    size_t given = 0;
    for (void *memory; (memory = arena_allocate(&arena, 1001)); given += 1001) {
        assert_int_equal((uintptr_t)memory % alignof(max_align_t), 0);
        memset(memory, 1, 1001);
    }
    assert_in_range(given, 50000, 100000 + sizeof arena.first);
    arena_reset(&arena);
    assert_non_null(arena_allocate(&arena, 50000));
    arena_reset(&arena);
}

/* The sizes cross those at which a length takes another byte. */
static void a_request_of_any_size_reads_back(void **state)
{
    (void)state;
    static uint8_t name[17000];
    memset(name, 'n', sizeof name);
    for (size_t size = 1; size < sizeof name; size += size < 200 || size > 16300 ? 1 : 97) {
        Sidelock__V1__InspectRequest message = SIDELOCK__V1__INSPECT_REQUEST__INIT;
        message.name = (ProtobufCBinaryData){size, name};
        struct buffer out = {0};
        assert_true(ttrpc_write_request(&out, 7, 0, WIRE_SERVICE, "Inspect", &message.base));
        struct ttrpc_header header = ttrpc_read_header(buffer_data(&out));
        assert_int_equal(header.size, buffer_size(&out) - TTRPC_HEADER_SIZE);
        assert_int_equal(header.stream, 7);
        struct text data = {(const char *)buffer_data(&out) + TTRPC_HEADER_SIZE, header.size};
        struct ttrpc_request request;
        assert_true(ttrpc_read_request(data, &request));
        assert_true(text_equal(request.method, text_of("Inspect")));
        assert_int_equal(request.payload.size, protobuf_c_message_get_packed_size(&message.base));
        data.size--;
        assert_false(ttrpc_read_request(data, &request));
        buffer_free(&out);
    }
}

static void a_duration_from_a_peer_never_wraps(void **state)
{
    (void)state;
    Google__Protobuf__Duration field;
    assert_int_equal(wire_to_duration(wire_from_duration(&field, 1500000001), 0), 1500000001);
    assert_int_equal(wire_to_duration(NULL, 5), 5);
    field.seconds = INT64_MAX;
    assert_int_equal(wire_to_duration(&field, 0), NEVER);
    field.seconds = -1;
    assert_int_equal(wire_to_duration(&field, 0), -1);
    assert_int_equal(clock_after(5, NEVER), NEVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_gives_bytes_back_in_order),
        cmocka_unit_test(an_arena_stops_at_its_limit),
        cmocka_unit_test(a_request_of_any_size_reads_back),
        cmocka_unit_test(a_duration_from_a_peer_never_wraps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

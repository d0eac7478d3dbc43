#include "client/session/terms.h"

#include <stdlib.h>

/* Callers that leave `size` 0 were promised this layout, whatever is added later. */
#define FIRST_OPTIONS_SIZE (offsetof(sidelock_lock_options, crash_delay_ms) + sizeof(int64_t))

enum {
    OPTIONS_SIZE_MAX = 1024
};

/* A program built with a later header may pass a longer struct, if it uses none of the additions.
 */
static const char *read_options(const sidelock_lock_options *given, sidelock_lock_options *options)
{
    size_t size = given->size ? given->size : FIRST_OPTIONS_SIZE;
    if (size < FIRST_OPTIONS_SIZE || size > OPTIONS_SIZE_MAX) {
        return "the options have a wrong size; start them from SIDELOCK_LOCK_OPTIONS_INIT";
    }
    for (size_t i = sizeof *options; i < size; i++) {
        if (((const char *)given)[i] != 0) {
            return "an option is set that this libsidelock does not know; upgrade the library";
        }
    }
    memcpy(options, given, size < sizeof *options ? size : sizeof *options);
    return NULL;
}

static bool is_text(const char *string, size_t size_max)
{
    struct text text = text_of(string);
    return text.size <= size_max && text_valid_utf8(text) == text.size;
}

static const char *options_fault(const sidelock_lock_options *options)
{
    if (options->more_name_count >= NAMES_PER_LEASE_MAX) {
        return "too many names; one lease takes at most 64";
    }
    if (options->more_name_count > 0 && !options->more_names) {
        return "more_name_count is set, but more_names is NULL";
    }
    if (options->shared && options->permits > 0) {
        return "a lock is either shared or has permits; set only one of the two";
    }
    if (options->permits > PERMITS_MAX) {
        return "too many permits; a lock has at most 100000";
    }
    if (options->max_hold_ms < 0 || options->min_hold_ms < 0 || options->crash_delay_ms < 0 ||
        options->once_ms < 0) {
        return "max_hold, min_hold, crash_delay or once is negative; use 0 for none";
    }
    if (!is_text(options->value, VALUE_SIZE_MAX)) {
        return "the value is unusable; give at most 1024 bytes of UTF-8";
    }
    return is_text(options->owner, LABEL_SIZE_MAX)
               ? NULL
               : "the owner is unusable; give at most 256 bytes of UTF-8";
}

static ProtobufCBinaryData keep(struct text text, char **room)
{
    struct text kept = {*room, text.size};
    *room = mempcpy(*room, text.data, text.size);
    return wire_from_text(kept);
}

struct outcome terms_new(const char *name, const sidelock_lock_options *options,
                         const char *default_owner, struct terms **terms)
{
    sidelock_lock_options known = {0};
    const char *fault = options ? read_options(options, &known) : NULL;
    known.owner = known.owner ? known.owner : default_owner;
    known.value = known.value ? known.value : "";
    fault = fault ? fault : options_fault(&known);

    struct text names[NAMES_PER_LEASE_MAX];
    size_t count = 0;
    size_t size = sizeof **terms + strlen(known.owner) + strlen(known.value);
    for (; !fault && count <= known.more_name_count; count++) {
        const char *given = count == 0 ? name : known.more_names[count - 1];
        names[count] = text_of(given ? given : "");
        fault = name_fault(names[count]);
        size += sizeof(ProtobufCBinaryData) + names[count].size;
    }
    struct terms *copy = *terms = fault ? NULL : malloc(size);
    if (!copy) {
        return fault ? outcome_of(SIDELOCK_INVALID, "%s", fault)
                     : outcome_of(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY);
    }
    *copy = (struct terms){.max_hold = from_milliseconds(known.max_hold_ms),
                           .min_hold = from_milliseconds(known.min_hold_ms),
                           .crash_delay = from_milliseconds(known.crash_delay_ms),
                           .once = from_milliseconds(known.once_ms),
                           .permits = known.permits,
                           .shared = known.shared,
                           .name_count = count};
    char *room = (char *)&copy->names[count];
    copy->owner = keep(text_of(known.owner), &room);
    copy->value = keep(text_of(known.value), &room);
    for (size_t i = 0; i < count; i++) {
        copy->names[i] = keep(names[i], &room);
    }
    return (struct outcome){0};
}

static bool same_text(ProtobufCBinaryData a, ProtobufCBinaryData b)
{
    return text_equal(wire_to_text(a), wire_to_text(b));
}

bool terms_overlap(const struct terms *a, const struct terms *b)
{
    if (a->owner.len == 0 || !same_text(a->owner, b->owner)) {
        return false;
    }
    for (size_t i = 0; i < a->name_count; i++) {
        for (size_t j = 0; j < b->name_count; j++) {
            if (same_text(a->names[i], b->names[j])) {
                return true;
            }
        }
    }
    return false;
}

#include "client/terms.h"

#include <stdlib.h>

#include "client/outcome.h"
#include "common/name.h"

/* Callers that leave `size` 0 were promised this layout, whatever is added later. */
#define FIRST_OPTIONS_SIZE (offsetof(sidelock_lock_options, crash_delay_ms) + sizeof(int64_t))

enum {
    OPTIONS_SIZE_MAX = 1024
};

sidelock_result terms_check_name(const char *name)
{
    const char *fault = name_fault(text_of(name ? name : ""));
    return fault ? FAIL(SIDELOCK_INVALID, "%s", fault) : SIDELOCK_OK;
}

sidelock_result terms_check_wait(int64_t wait_ms)
{
    return wait_ms >= 0 ? SIDELOCK_OK
                        : FAIL(SIDELOCK_INVALID, "the wait is negative; use 0 to try once, or "
                                                 "SIDELOCK_FOREVER to wait without a limit");
}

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

static const char *options_fault(const sidelock_lock_options *options, struct text owner)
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
    if (options->max_hold_ms < 0 || options->min_hold_ms < 0 || options->crash_delay_ms < 0) {
        return "max_hold, min_hold or crash_delay is negative; use 0 for none";
    }
    if (owner.size > LABEL_SIZE_MAX || text_valid_utf8(owner) != owner.size) {
        return "the owner is unusable; give at most 256 bytes of UTF-8";
    }
    return NULL;
}

static ProtobufCBinaryData keep(struct text text, char **room)
{
    struct text kept = {*room, text.size};
    *room = mempcpy(*room, text.data, text.size);
    return wire_from_text(kept);
}

static const char *name_at(const char *first, const sidelock_lock_options *options, size_t index)
{
    return index == 0 ? first : options->more_names[index - 1];
}

static sidelock_result copy_terms(const char *name, const sidelock_lock_options *options,
                                  struct text owner, struct terms **result)
{
    size_t count = 1 + options->more_name_count;
    size_t size = sizeof(struct terms) + owner.size;
    for (size_t i = 0; i < count; i++) {
        if (terms_check_name(name_at(name, options, i)) != SIDELOCK_OK) {
            return SIDELOCK_INVALID;
        }
        size += sizeof(ProtobufCBinaryData) + strlen(name_at(name, options, i));
    }
    struct terms *terms = malloc(size);
    if (!terms) {
        return FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY);
    }
    char *room = (char *)&terms->names[count];
    terms->max_hold = from_milliseconds(options->max_hold_ms);
    terms->min_hold = from_milliseconds(options->min_hold_ms);
    terms->crash_delay = from_milliseconds(options->crash_delay_ms);
    terms->permits = options->permits;
    terms->shared = options->shared;
    terms->owner = keep(owner, &room);
    terms->name_count = count;
    for (size_t i = 0; i < count; i++) {
        terms->names[i] = keep(text_of(name_at(name, options, i)), &room);
    }
    *result = terms;
    return SIDELOCK_OK;
}

sidelock_result terms_new(const char *name, const sidelock_lock_options *options,
                          const char *default_owner, struct terms **terms)
{
    sidelock_lock_options known = {0};
    const char *fault = options ? read_options(options, &known) : NULL;
    struct text owner = text_of(known.owner ? known.owner : default_owner);
    if (!fault) {
        fault = options_fault(&known, owner);
    }
    return fault ? FAIL(SIDELOCK_INVALID, "%s", fault) : copy_terms(name, &known, owner, terms);
}

static bool same_text(ProtobufCBinaryData a, ProtobufCBinaryData b)
{
    return text_equal(wire_to_text(a), wire_to_text(b));
}

bool terms_begin_alike(const struct terms *a, const struct terms *b)
{
    return same_text(a->names[0], b->names[0]);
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

static Google__Protobuf__Duration *unless_zero(Google__Protobuf__Duration *field, nanos duration)
{
    return duration ? wire_from_duration(field, duration) : NULL;
}

void terms_to_wire(struct terms *terms, nanos wait, struct acquire_message *message)
{
    Sidelock__V1__AcquireRequest *request = &message->request;
    sidelock__v1__acquire_request__init(request);
    request->n_names = terms->name_count;
    request->names = terms->names;
    request->mode = terms->shared ? SIDELOCK__V1__MODE__MODE_SHARED : request->mode;
    request->permits = terms->permits;
    request->owner = terms->owner;
    request->wait = wait == NEVER ? NULL : wire_from_duration(&message->wait, wait);
    request->max_hold = unless_zero(&message->max_hold, terms->max_hold);
    request->min_hold = unless_zero(&message->min_hold, terms->min_hold);
    request->crash_delay = unless_zero(&message->crash_delay, terms->crash_delay);
}

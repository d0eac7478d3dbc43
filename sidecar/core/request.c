#include "sidecar/core/request.h"

#include <stdlib.h>

#define LONGEST_OPTION (366 * 24 * (3600 * SECOND))

static int compare_names(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

static const char *check_names(const struct core_request *request, struct text *names,
                               size_t *count)
{
    if (request->name_count == 0) {
        return "the request names no lock; give at least one name";
    }
    if (request->name_count > NAMES_PER_LEASE_MAX) {
        return "the request has over 64 names; take fewer, or one name that stands for them all";
    }
    for (size_t i = 0; i < request->name_count; i++) {
        const char *fault = name_fault(request->names[i]);
        if (fault) {
            return fault;
        }
        names[i] = request->names[i];
    }
    qsort(names, request->name_count, sizeof *names, compare_names);
    *count = 1;
    for (size_t i = 1; i < request->name_count; i++) {
        if (!text_equal(names[i], names[*count - 1])) {
            names[(*count)++] = names[i];
        }
    }
    return NULL;
}

static bool is_option(nanos duration)
{
    return duration >= 0 && duration <= LONGEST_OPTION;
}

const char *request_check(const struct core_request *request,
                          struct text names[NAMES_PER_LEASE_MAX], size_t *name_count)
{
    if (request->lease_id == 0) {
        return "the lease id is 0; choose one that the session has not used";
    }
    if (request->owner.size > LABEL_SIZE_MAX) {
        return "the owner is too long; shorten it to 256 bytes";
    }
    if (text_valid_utf8(request->owner) < request->owner.size) {
        return "the owner is not UTF-8; encode it, as hex for instance";
    }
    if (request->capacity > PERMITS_MAX && request->capacity != CAPACITY_SHARED) {
        return "there are too many permits; use at most 100000, or a shared lock";
    }
    if (request->wait < 0) {
        return "the wait is negative; use 0 to try once";
    }
    if (!is_option(request->max_hold) || !is_option(request->min_hold) ||
        !is_option(request->crash_delay) || !is_option(request->once)) {
        return "max_hold, min_hold, crash_delay and once must each be from 0 to 366 days";
    }
    if (request->max_hold > 0 && request->max_hold < CORE_TTL_MIN) {
        return "max_hold leaves no time to stop; make it at least 100ms";
    }
    const char *fault = request->value.size > 0 ? value_fault(request->value) : NULL;
    fault = fault ? fault : check_names(request, names, name_count);
    if (!fault && request->once > 0 &&
        (*name_count > 1 || request->capacity != CAPACITY_EXCLUSIVE)) {
        return "once is for one exclusive name; leave out the other names, shared or permits";
    }
    return fault;
}

const char *request_check_room(const struct core *core, size_t name_count)
{
    if (core->load.operations.count + name_count > CORE_CLAIMS_MAX) {
        return "the sidecar has reached its limit of 1048576 names in leases; release some";
    }
    if (core->stats.waiting >= CORE_WAITERS_MAX) {
        return "the sidecar has reached its limit of 131072 waiters; wait with fewer at once";
    }
    return NULL;
}

const char *request_explain_reentry(uint32_t held, uint32_t wanted)
{
    return !capacity_is_permits(held) && wanted == CAPACITY_EXCLUSIVE
               ? "this owner holds the lock shared, and cannot re-enter it exclusive; an upgrade "
                 "could deadlock, so release it first"
               : "this owner holds the lock in another mode or with another number of permits, "
                 "and cannot re-enter it so; release it first";
}

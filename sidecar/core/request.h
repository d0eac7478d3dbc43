/* Checks whether a request can succeed, and has the messages for requests that cannot. */
#ifndef SIDELOCK_CORE_REQUEST_H
#define SIDELOCK_CORE_REQUEST_H

#include "sidecar/core/model.h"

/* Fills `names` with the request's names in byte order, each once. Returns NULL, or else a static
 * message with the cause and the remedy. */
const char *request_check(const struct core_request *request,
                          struct text names[NAMES_PER_LEASE_MAX], size_t *name_count);

/* Returns NULL if the core's limits leave room for a new lease, or else a static message. */
const char *request_check_room(const struct core *core, size_t name_count);

/* Why an owner cannot re-enter with another capacity. The message is static. */
const char *request_explain_reentry(uint32_t held, uint32_t wanted);

#endif

/* One call of redis_confirm_primary, which the questions that it sent may outlive. */
#ifndef SIDELOCK_REDIS_CONFIRMATION_H
#define SIDELOCK_REDIS_CONFIRMATION_H

#include "sidecar/redis/node.h"

struct confirmation;

/* The node, which is ready; or NULL once the caller has been answered. */
struct redis_node *confirmation_node(const struct confirmation *confirmation);

/* The outcome of a vote. Only the first counts. */
void confirmation_grant(struct confirmation *confirmation, int replicas);
void confirmation_deny(struct confirmation *confirmation, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A vote calls this once, when it has no more use for the confirmation. */
void confirmation_release(struct confirmation *confirmation);

/* Denies all those of a node whose link is gone. */
void confirmations_abandon(struct redis_node *node);

#endif

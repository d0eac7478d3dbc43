/* The names of keys and channels, and the text of a grant's id. See docs/redis-layout.md. */
#ifndef SIDELOCK_STORE_KEYS_H
#define SIDELOCK_STORE_KEYS_H

#include "common/name.h"
#include "sidecar/store/store.h"

enum {
    KEY_SIZE_MAX = STORE_PREFIX_SIZE_MAX + NAME_SIZE_MAX,
    OWN_KEY_SIZE_MAX = STORE_PREFIX_SIZE_MAX + 64,
    CHANNEL_SIZE_MAX = OWN_KEY_SIZE_MAX + 32 + KEY_SIZE_MAX,
    ID_SIZE_MAX = 16 + 1 + 20,
};

/* Each writes to `out`, which has room for the limit of its kind, and returns what it wrote. */

struct text keys_lock(const struct store_config *config, struct text name, char *out);

/* The token counter's key: one for a server, or one for each slot of a Cluster. */
struct text keys_state(const struct store_config *config, const struct redis *redis, uint16_t slot,
                       char *out);

/* On a Cluster, the state key with `ending`. Elsewhere the state key serves for these too. */
struct text keys_cluster_only(const struct store_config *config, const struct redis *redis,
                              uint16_t slot, const char *ending, char *out);

/* Where the records of a database announce epochs and changes of their rosters. */
struct text keys_notice_channel(const struct store_config *config, const struct redis *redis,
                                char *out);

/* A lock's channel is this followed by its key. It hashes to the same slot, and names the database,
 * as channels belong to none. */
struct text keys_channel_prefix(const struct store_config *config, const struct redis *redis,
                                uint16_t slot, char *out);

struct text keys_revoked_channel(const struct store_config *config, char *out);

/* "<16 hex digits>:<serial>" */
struct text keys_id(struct grant_id id, char *out);

/* The reverse. False if the text is no id. */
bool keys_read_id(struct text text, struct grant_id *id);

/* Writes a number in decimal, and returns its end. It is on every operation's path, unlike printf.
 */
char *keys_put_number(char *out, uint64_t number);

#endif

/* The private redis-server of --dev: on a Unix socket in a private folder, with no port and no
 * persistence. A keeper process ends it and removes the folder, however the sidecar ends. It is not
 * restarted, as it would come back without its locks. */
#ifndef SIDELOCK_PROCESS_DEV_REDIS_H
#define SIDELOCK_PROCESS_DEV_REDIS_H

struct dev_redis;

/* Returns once the server accepts connections, or NULL after logging the cause and the remedy. It
 * forks, so call it before any thread, loop or socket exists, and after log_configure. */
struct dev_redis *dev_redis_start(void);

/* Valid until dev_redis_stop. */
const char *dev_redis_url(const struct dev_redis *redis);

/* Returns once the server and its folder are gone. NULL is allowed. */
void dev_redis_stop(struct dev_redis *redis);

#endif

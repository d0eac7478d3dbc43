#include "sidecar/process/config.h"

#include <stdio.h>
#include <unistd.h>

#include "common/duration.h"

#define DEFAULT_PREFIX "sidelock:"
#define REDIS_TIMEOUT_MIN (250 * MILLISECOND)
#define REDIS_TIMEOUT_MAX (5 * SECOND)
#define INTO(reader, member) .read = (reader), .offset = offsetof(struct config, member)

static const struct flag flags[] = {
    {.name = "redis",
     .argument = "URL",
     .help = "Where the locks are kept: redis://user:password@host:port/db, rediss:// for TLS, "
             "unix:///path or redis+sentinel://host:port,host:port/name. A Cluster is detected. "
             "Repeat it for more nodes of one Cluster, or for --redlock.",
     INTO(value_urls, redis),
     .urls = true},
    {.name = "redlock",
     .help = "The three or more --redis servers are independent, and vote.",
     INTO(value_switch, store.redlock)},
    {.name = "dev",
     .help = "Start a private redis-server instead. Its locks exclude no other sidecar's clients.",
     INTO(value_switch, dev)},
    {.name = "redis-password-file",
     .argument = "FILE",
     .help = "Holds the password. It is read again for each connection, and waited for if it is "
             "missing.",
     INTO(value_text, store.redis.password_file)},
    {.name = "redis-ca",
     .argument = "FILE",
     .help = "The authorities to trust for TLS, in PEM, instead of the system's.",
     INTO(value_text, store.redis.ca_file)},
    {.name = "redis-cert",
     .argument = "FILE",
     .help = "The client certificate for TLS, in PEM.",
     INTO(value_text, store.redis.certificate_file)},
    {.name = "redis-key",
     .argument = "FILE",
     .help = "The private key of --redis-cert, in PEM.",
     INTO(value_text, store.redis.key_file)},
    {.name = "redis-server-name",
     .argument = "NAME",
     .help = "The name to expect in Redis's certificate, and to send as SNI, if not the host of "
             "--redis.",
     INTO(value_text, store.redis.server_name)},
    {.name = "sentinel-user",
     .argument = "NAME",
     .help = "The user to log in to the Sentinels as.",
     INTO(value_text, store.redis.sentinel_user)},
    {.name = "sentinel-password-file",
     .argument = "FILE",
     .help = "Holds the Sentinels' password.",
     INTO(value_text, store.redis.sentinel_password_file)},
    {.name = "allow-eviction",
     .help = "Grant locks without checking whether Redis has evicted keys, which can give a lock "
             "two holders.",
     INTO(value_switch, store.allow_eviction)},
    {.name = "trust-provider",
     .help = "Grant locks on a Redis that hides its failovers or evictions. One that loses a held "
             "lock unseen can then give it two holders.",
     INTO(value_switch, store.trust_provider)},
    {.name = "ttl",
     .argument = "DURATION",
     .fallback = "30s",
     .help = "How long a lock outlives a sidecar that died or was cut off, from 100ms to a day. "
             "Locks are renewed every third of it.",
     INTO(value_ttl, store.ttl)},
    {.name = "settle",
     .argument = "DURATION",
     .fallback = "30s",
     .help = "How long a primary that may have forgotten locks waits for a pod that does not "
             "answer. A Redis also waits this long at its first use. At least --ttl. 0 turns "
             "settling off.",
     INTO(value_settle, store.settle)},
    {.name = "prefix",
     .argument = "TEXT",
     .fallback = DEFAULT_PREFIX,
     .help = "Begins each lock's key, to keep locks apart from data.",
     INTO(value_prefix, store.prefix),
     .takes_empty = true},
    {.name = "redisson",
     .help = "Use no prefix, so that a name is the same lock as Redisson's getLock(name).",
     INTO(value_switch, store.redisson)},
    {.name = "identity",
     .argument = "TEXT",
     .help = "Shown as the holder across the fleet. The default is the host name.",
     INTO(value_identity, store.identity)},
    {.name = "socket",
     .argument = "PATH",
     .help = "Where to listen. The default is " SOCKET_DEFAULT "; without root or that "
             "directory, one in $XDG_RUNTIME_DIR or /tmp that this user's clients find too.",
     INTO(value_text, socket_given)},
    {.name = "socket-mode",
     .argument = "MODE",
     .fallback = "0660",
     .help = "The socket's permissions, in octal. Whoever may write to it may take locks.",
     INTO(value_socket_mode, socket_mode)},
    {.name = "listen",
     .argument = "HOST:PORT",
     .help = "Also serve locks on TCP, with no authentication. Only with --dev.",
     INTO(value_tcp_address, listen)},
    {.name = "max-memory",
     .argument = "SIZE",
     .help = "The memory of its container, such as 64Mi. New calls are refused in time to stay "
             "within it. The default is the cgroup's limit, or else the machine's memory.",
     INTO(value_max_memory, max_memory)},
    {.name = "metrics",
     .argument = "HOST:PORT",
     .help = "Serve Prometheus metrics at /metrics. Without a host, on every interface.",
     INTO(value_listen_address, metrics)},
    {.name = "metric-groups",
     .argument = "PREFIXES",
     .help = "Label the wait and hold metrics by how the lock's name begins, as in order:,stock:",
     INTO(value_groups, groups)},
    {.name = "log-leases",
     .help = "Log every lease that ends, and not only those that were lost or took long.",
     INTO(value_switch, log_leases)},
    {.name = "log-format",
     .argument = "FORMAT",
     .fallback = "text",
     .help = "text or json.",
     INTO(value_log_format, log_format)},
    {.name = "log-level",
     .argument = "LEVEL",
     .fallback = "info",
     .help = "debug, info, warning or error.",
     INTO(value_log_level, log_level)},
    {0},
};
_Static_assert(sizeof flags / sizeof *flags <= FLAGS_MAX, "each flag needs room for its value");

static void print_help(void)
{
    puts("Usage: sidelockd --redis URL [OPTION]...\n"
         "  or:  sidelockd --dev [OPTION]...\n"
         "\n"
         "Serves locks on a Unix socket, keeps them in Redis, and renews them for as long\n"
         "as their holders live.\n"
         "\n"
         "Options:");
    flags_print_help(flags);
    puts("\n"
         "Each setting is also a variable: --redis-ca is SIDELOCK_REDIS_CA. A switch takes\n"
         "true or false there, and spaces part several URLs. A flag wins over a variable.\n"
         "Durations read as 250ms, 1.5s or 1m30s; a bare number is seconds.");
}

static bool check_dev(const struct config *config)
{
    const struct redis_config *redis = &config->store.redis;
    if (config->redis.count > 0) {
        return flags_refuse("--dev starts a Redis of its own, but --redis or SIDELOCK_REDIS names "
                            "another; give only one of them");
    }
    if (config->store.redlock || redis->password_file || redis->ca_file ||
        redis->certificate_file || redis->key_file || redis->server_name || redis->sentinel_user ||
        redis->sentinel_password_file) {
        return flags_refuse("--dev starts one Redis without passwords or TLS; drop --redlock and "
                            "the --redis-* and --sentinel-* settings, or use --redis");
    }
    return true;
}

static bool check_voters(const struct url_list *list)
{
    if (list->count < 3 || list->count > STORE_REDLOCK_SERVERS_MAX) {
        return flags_refuse("--redlock needs from 3 to %d independent servers, not %zu; give a "
                            "--redis for each",
                            STORE_REDLOCK_SERVERS_MAX, list->count);
    }
    for (size_t later = 1; later < list->count; later++) {
        for (size_t earlier = 0; earlier < later; earlier++) {
            if (strcmp(list->urls[earlier], list->urls[later]) == 0) {
                return flags_refuse("--redlock: URLs %zu and %zu are the same, and a server has "
                                    "one vote; name each once",
                                    earlier + 1, later + 1);
            }
        }
    }
    return true;
}

static bool resolve_redis(struct config *config)
{
    struct redis_config *redis = &config->store.redis;
    redis->urls = config->redis.urls;
    redis->url_count = config->redis.count;
    if (config->dev) {
        return check_dev(config);
    }
    if (config->listen.port) {
        return flags_refuse("--listen or SIDELOCK_LISTEN works only with --dev, as anybody who "
                            "reaches the port could take and revoke locks; add --dev, or drop it "
                            "and use the Unix socket");
    }
    if (redis->url_count == 0) {
        return flags_refuse("no Redis is named; give --redis redis://HOST:6379 or set "
                            "SIDELOCK_REDIS, or try it out with --dev");
    }
    return !config->store.redlock || check_voters(&config->redis);
}

static bool resolve_times(struct config *config)
{
    struct store_config *store = &config->store;
    store->redis.timeout =
        clock_min(clock_max(store->ttl / 6, REDIS_TIMEOUT_MIN), REDIS_TIMEOUT_MAX);
    if (config->dev) {
        store->settle = 0;
    }
    if (store->settle != 0 && store->ttl > store->settle) {
        return flags_refuse("--ttl (%s) is longer than --settle (%s), so a restarted Redis could "
                            "grant a lock that is still held; shorten --ttl, or raise "
                            "--settle",
                            duration_format(store->ttl).text, duration_format(store->settle).text);
    }
    return true;
}

static bool resolve_prefix(struct store_config *store)
{
    if (!store->redisson) {
        return *store->prefix != '\0' ||
               flags_refuse("--prefix or SIDELOCK_PREFIX is empty; to use names as they are for "
                            "keys, give --redisson instead");
    }
    if (*store->prefix != '\0' && strcmp(store->prefix, DEFAULT_PREFIX) != 0) {
        return flags_refuse("--redisson means no prefix, but --prefix or SIDELOCK_PREFIX gives "
                            "one; drop it, and put it in the locks' names");
    }
    store->prefix = "";
    return true;
}

static bool resolve_identity(struct config *config)
{
    if (config->store.identity) {
        return true;
    }
    if (gethostname(config->host_name, sizeof config->host_name) != 0 ||
        config->host_name[0] == '\0' ||
        value_identity(config->host_name, (void *)&config->store.identity)) {
        return flags_refuse("the host name is empty or not printable; give --identity");
    }
    return true;
}

static bool resolve_socket(struct config *config)
{
    const char *fault = socket_path_resolve(config->socket_given, &config->socket);
    return !fault || flags_refuse("--socket: %s", fault);
}

enum config_outcome config_read(struct config *config, char **argv)
{
    *config = (struct config){0};
    enum config_outcome outcome = CONFIG_REFUSED;
    switch (flags_read(flags, argv, &config->values, config)) {
    case FLAGS_READ:
        if (resolve_redis(config) && resolve_times(config) && resolve_prefix(&config->store) &&
            resolve_identity(config) && resolve_socket(config)) {
            return CONFIG_SERVE;
        }
        break;
    case FLAGS_HELP:
        print_help();
        outcome = CONFIG_ANSWERED;
        break;
    case FLAGS_VERSION:
        puts("sidelockd " SIDELOCK_VERSION);
        outcome = CONFIG_ANSWERED;
        break;
    case FLAGS_REFUSED:
        break;
    }
    config_free(config);
    return outcome;
}

void config_set_redis(struct config *config, const char *url)
{
    config->redis.urls[0] = url;
    config->store.redis.url_count = 1;
}

void config_free(struct config *config)
{
    flags_free(&config->values);
}

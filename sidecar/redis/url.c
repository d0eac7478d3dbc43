#include "sidecar/redis/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/url_options.h"

enum {
    SERVER_PORT = 6379,
    SENTINEL_PORT = 26379,
};

enum form {
    FORM_SERVER,
    FORM_SENTINEL,
    FORM_SOCKET
};

static const struct scheme {
    const char *name;
    enum form form;
    bool tls;
} schemes[] = {
    {"redis", FORM_SERVER, false},
    {"rediss", FORM_SERVER, true},
    {"valkey", FORM_SERVER, false},
    {"valkeys", FORM_SERVER, true},
    {"tcp", FORM_SERVER, false},
    {"tls", FORM_SERVER, true},
    {"redis+ssl", FORM_SERVER, true},
    {"redis+tls", FORM_SERVER, true},
    {"redis+cluster", FORM_SERVER, false},
    {"rediss+cluster", FORM_SERVER, true},
    {"sentinel", FORM_SENTINEL, false},
    {"valkey+sentinel", FORM_SENTINEL, false},
    {"valkeys+sentinel", FORM_SENTINEL, true},
    {"redis+sentinel", FORM_SENTINEL, false},
    {"rediss+sentinel", FORM_SENTINEL, true},
    {"redis-sentinel", FORM_SENTINEL, false},
    {"rediss-sentinel", FORM_SENTINEL, true},
    {"unix", FORM_SOCKET, false},
    {"redis+unix", FORM_SOCKET, false},
    {"redis+socket", FORM_SOCKET, false},
    {"redis-socket", FORM_SOCKET, false},
};

/* Undoes %XX in place. Any other '%' stays, as it may be part of a pasted password. */
static char *decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out++ = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

/* Ends `text` at the first `mark`, and returns what follows it, or NULL. */
static char *cut(char *text, char mark)
{
    char *found = strchr(text, mark);
    if (found) {
        *found++ = '\0';
    }
    return found;
}

static char *trim(char *text)
{
    size_t size = strlen(text);
    while (size > 0 && isspace((unsigned char)text[size - 1])) {
        text[--size] = '\0';
    }
    return text + strspn(text, " \t\r\n");
}

static const char *add_host(struct url *url, const struct endpoint *host)
{
    for (size_t i = 0; i < url->host_count; i++) {
        if (endpoint_equal(&url->hosts[i], host)) {
            return NULL;
        }
    }
    if (url->host_count == URL_HOSTS_MAX) {
        return "more than 32 hosts are named; name a few, and the rest are discovered";
    }
    url->hosts = must_allocate(reallocarray(url->hosts, url->host_count + 1, sizeof *host));
    url->hosts[url->host_count++] = *host;
    return NULL;
}

static const char *parse_host(struct url *url, char *text, long long default_port)
{
    bool is_ipv6 = *text == '[';
    char *name = text + is_ipv6;
    char *rest = is_ipv6 ? cut(name, ']') : name;
    const char *port = rest ? cut(rest, ':') : NULL;
    struct in6_addr address;
    if ((is_ipv6 && (!rest || *rest || inet_pton(AF_INET6, name, &address) != 1)) ||
        (port && port[strspn(port, "0123456789")])) {
        return "the host or the port is not valid; write " URL_USUAL_FORM ", with [::1] for IPv6";
    }
    struct endpoint host;
    bool usable = endpoint_set(&host, text_of(name),
                               port && *port ? reply_digits(text_of(port)) : default_port);
    return usable ? add_host(url, &host)
                  : "it needs a host, and a port from 1 to 65535; write " URL_USUAL_FORM;
}

static const char *parse_options(struct url *url, char *query)
{
    const char *error = NULL;
    for (char *name; !error && (name = strsep(&query, "&"));) {
        char *value = cut(name, '=');
        error = *name ? url_take_option(url, name, value ? decode(value) : "") : NULL;
    }
    return error;
}

/* StackExchange.Redis and Azure write "host:6380,password=secret,ssl=True", and encode nothing.
 * Returns those options, and ends `text` before them. */
static char *cut_listed_options(char *text)
{
    for (char *mark = strpbrk(text, ",;"); mark; mark = strpbrk(mark + 1, ",;")) {
        if (url_begins_with_option(mark + 1)) {
            *mark = '\0';
            return mark + 1;
        }
    }
    return NULL;
}

/* What is no option is never taken for a host, as it may be the rest of a password. */
static const char *parse_listed_options(struct url *url, char *list)
{
    const char *error = NULL;
    for (char *more; !error && list; list = more) {
        more = cut_listed_options(list);
        for (char *item; !error && (item = strsep(&list, ","));) {
            char *value = cut(item, '=');
            if (value || *trim(item)) {
                error =
                    value ? url_take_option(url, item, trim(value)) : url_take_option(url, "", "");
            }
        }
    }
    return error;
}

/* They end at the last '@', so that a password may be pasted as it is, with its '/', '#' or '@'. */
static const char *parse_credentials(struct url *url, char **rest)
{
    char *end = strrchr(*rest, '@');
    if (!end) {
        return NULL;
    }
    *end = '\0';
    char *user = *rest;
    *rest = end + 1;
    const char *question = strchr(user, '?');
    if (question && strchr(question, '=')) {
        return "it is unclear where the password ends; write '?' in it as %3F and '@' as %40";
    }
    char *password = cut(user, ':');
    url_set_string(&url->user, decode(user));
    url_set_string(&url->password, password ? decode(password) : NULL);
    return NULL;
}

static const char *parse_socket(struct url *url, char *path)
{
    struct socket_address address;
    if (*decode(path) != '/' || strlen(path) >= sizeof address.local.sun_path) {
        return "a socket needs an absolute path of at most 107 bytes; write unix:///run/redis.sock";
    }
    struct endpoint host = {0};
    snprintf(host.host, sizeof host.host, "%s", path);
    return add_host(url, &host);
}

/* The path is the database, after the primary's name unless an option has given that. */
static const char *parse_servers(struct url *url, bool has_sentinels, char *hosts)
{
    char *path = cut(hosts, '/');
    const char *error = NULL;
    for (char *host; !error && (host = strsep(&hosts, ",;"));) {
        error = parse_host(url, trim(host), has_sentinels ? SENTINEL_PORT : SERVER_PORT);
    }
    if (!error && has_sentinels && !url->group) {
        char *group = strsep(&path, "/");
        url_set_string(&url->group, group ? decode(group) : NULL);
        if (!url->group) {
            return "the primary's name is missing; write redis+sentinel://host:26379/mymaster";
        }
    }
    /* An option wins over the path. */
    int chosen = url->database;
    error = error || !path || !*path ? error : url_take_database(url, path);
    url->database = chosen >= 0 ? chosen : url->database;
    return error;
}

/* Lettuce writes "redis-sentinel://host:26379/0#name". Elsewhere '#' is an ordinary letter. */
static void cut_fragment(struct url *url, char *rest)
{
    const char *path = rest + strcspn(rest, "/?#");
    const char *end = *path == '/' ? path + 1 + strspn(path + 1, "0123456789") : path;
    char *mark = strrchr(rest, '#');
    if (mark && (*end == '#' || *end == '?')) {
        *mark = '\0';
        url_set_string(&url->group, decode(mark + 1));
    }
}

static const struct scheme *parse_scheme(char **rest)
{
    char *text = *rest;
    const char *name = *text == '/' ? "unix" : "redis";
    char *end = text + strcspn(text, ":");
    if (text_starts_with(text_of(end), text_of("://"))) {
        *end = '\0';
        *rest = end + strlen("://");
        name = text;
    } else if (strncasecmp(text, "unix:/", strlen("unix:/")) == 0) {
        *rest = text + strlen("unix:");
        name = "unix";
    }
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++) {
        if (strcasecmp(name, schemes[i].name) == 0) {
            return &schemes[i];
        }
    }
    return NULL;
}

static const char *parse(struct url *url, char *rest)
{
    if (strstr(rest, "%00")) {
        return "it holds %00, a NUL; write a '%' in a password as %25";
    }
    const struct scheme *scheme = parse_scheme(&rest);
    if (!scheme) {
        return "its scheme is unknown; use redis://, rediss://, unix://, redis+sentinel:// or "
               "rediss+sentinel://, as in " URL_USUAL_FORM;
    }
    if (url_begins_with_option(rest) || *rest == '{') {
        return "it must begin with the host; write " URL_USUAL_FORM;
    }
    url->tls = scheme->tls;
    bool is_socket = scheme->form == FORM_SOCKET;
    char *list = is_socket ? NULL : cut_listed_options(rest);
    const char *error = is_socket && *rest == '/' ? NULL : parse_credentials(url, &rest);
    if (!error && scheme->form == FORM_SENTINEL) {
        cut_fragment(url, rest);
    }
    error = error ? error : parse_options(url, cut(rest, '?'));
    error = error ? error : parse_listed_options(url, list);
    if (error) {
        return error;
    }
    if (is_socket) {
        return url->group ? "Sentinels need a host; write redis+sentinel://host:26379/mymaster"
                          : parse_socket(url, rest);
    }
    return parse_servers(url, scheme->form == FORM_SENTINEL || url->group, rest);
}

const char *url_parse(const char *text, struct url *url)
{
    *url = (struct url){.database = -1};
    char *copy = must_allocate(strdup(text));
    const char *error = parse(url, trim(copy));
    free(copy);
    url->database = url->database < 0 ? 0 : url->database;
    url->sentinel_tls = url->has_sentinel_tls ? url->sentinel_tls : url->tls && url->group;
    return error;
}

static bool same_string(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *url_merge(struct url *url, const struct url *other)
{
    if (!same_string(url->group, other->group) || !same_string(url->user, other->user) ||
        !same_string(url->password, other->password) || url->database != other->database ||
        url->tls != other->tls || !same_string(url->server_name, other->server_name)) {
        return "the URLs differ in more than their hosts, so they are not seeds of one Cluster; "
               "for independent servers that vote, add --redlock";
    }
    const char *error = NULL;
    for (size_t i = 0; !error && i < other->host_count; i++) {
        error = add_host(url, &other->hosts[i]);
    }
    return error;
}

char *url_describe(const struct url *url)
{
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    bool local = url->hosts[0].port == 0;
    fprintf(out, "%s%s%s://", local ? "unix" : "redis", url->tls ? "s" : "",
            url->group ? "+sentinel" : "");
    for (size_t i = 0; i < url->host_count; i++) {
        fprintf(out, "%s%s", i > 0 ? "," : "", endpoint_format(&url->hosts[i]).text);
    }
    if (url->group) {
        fputc('/', out);
        for (const char *at = url->group; *at; at++) {
            fprintf(out, strchr("/?#@%,;", *at) ? "%%%02X" : "%c", *at);
        }
    }
    if (url->database != 0) {
        fprintf(out, "%s%d", local ? "?db=" : "/", url->database);
    }
    fclose(out);
    return must_allocate(text);
}

void url_free(struct url *url)
{
    free(url->hosts);
    free(url->group);
    free(url->server_name);
    free(url->user);
    free(url->password);
    free(url->sentinel_user);
    free(url->sentinel_password);
    *url = (struct url){0};
}

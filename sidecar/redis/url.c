#include "sidecar/redis/url.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>
#include <uriparser/Uri.h>

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"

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
    {"redis+sentinel", FORM_SENTINEL, false},
    {"rediss+sentinel", FORM_SENTINEL, true},
    {"redis-sentinel", FORM_SENTINEL, false},
    {"rediss-sentinel", FORM_SENTINEL, true},
    {"unix", FORM_SOCKET, false},
    {"redis+unix", FORM_SOCKET, false},
};

static void set_string(char **field, const char *value)
{
    free(*field);
    *field = value && *value ? must_allocate(strdup(value)) : NULL;
}

static char *decode(char *text)
{
    uriUnescapeInPlaceA(text);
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

static struct text text_of_range(UriTextRangeA range)
{
    return range.first ? (struct text){range.first, (size_t)(range.afterLast - range.first)}
                       : text_of("");
}

static const char *parse_host(struct url *url, const char *text, long long default_port)
{
    char authority[sizeof(struct endpoint_text) + 2];
    UriUriA uri;
    if (snprintf(authority, sizeof authority, "//%s", text) >= (int)sizeof authority ||
        uriParseSingleUriA(&uri, authority, NULL) != URI_SUCCESS) {
        return "the host or the port is not valid; write host:port, or [::1]:port for IPv6";
    }
    struct text port = text_of_range(uri.portText);
    struct endpoint host;
    bool usable =
        !uri.fragment.first && endpoint_set(&host, text_of_range(uri.hostText),
                                            port.size ? reply_digits(port) : default_port);
    uriFreeUriMembersA(&uri);
    return usable ? add_host(url, &host)
                  : "it needs a host, and a port from 1 to 65535; write redis://host:6379";
}

static const char *parse_database(struct url *url, const char *text)
{
    long long number = reply_digits(text_of(text));
    if (number < 0 || number > INT_MAX) {
        return "the database is not a number; write redis://host:6379/0, or for Sentinel "
               "redis+sentinel://host:26379/name/0";
    }
    url->database = (int)number;
    return NULL;
}

static bool is_one_of(const char *word, const char *first, const char *second)
{
    return strcasecmp(word, first) == 0 || strcasecmp(word, second) == 0;
}

static const char *parse_option(struct url *url, const char *name, const char *value)
{
    if (is_one_of(name, "db", "database")) {
        return parse_database(url, value);
    }
    if (is_one_of(name, "user", "username")) {
        set_string(&url->user, value);
    } else if (is_one_of(name, "pass", "password")) {
        set_string(&url->password, value);
    } else if (is_one_of(name, "sentinel_user", "sentinel_username")) {
        set_string(&url->sentinel_user, value);
    } else if (is_one_of(name, "sentinel_pass", "sentinel_password")) {
        set_string(&url->sentinel_password, value);
    } else if (is_one_of(name, "sentinel_tls", "sentinel_ssl")) {
        url->sentinel_tls = is_one_of(value, "true", "yes");
        if (!url->sentinel_tls && !is_one_of(value, "false", "no")) {
            return "sentinel_tls must be true or false";
        }
    } else {
        return "it has an unknown option; those known are db, user, password, sentinel_user, "
               "sentinel_password and sentinel_tls, and TLS is chosen with rediss://";
    }
    return NULL;
}

static const char *parse_options(struct url *url, char *query)
{
    const char *error = NULL;
    for (char *name; !error && (name = strsep(&query, "&"));) {
        char *value = cut(name, '=');
        error = *name ? parse_option(url, name, value ? decode(value) : "") : NULL;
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
    set_string(&url->user, decode(user));
    set_string(&url->password, password ? decode(password) : NULL);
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

static const char *parse_servers(struct url *url, enum form form, char *hosts)
{
    char *path = cut(hosts, '/');
    const char *error = NULL;
    for (char *host; !error && (host = strsep(&hosts, ","));) {
        error = parse_host(url, trim(host), form == FORM_SENTINEL ? SENTINEL_PORT : SERVER_PORT);
    }
    if (!error && form == FORM_SENTINEL) {
        char *group = strsep(&path, "/");
        set_string(&url->group, group ? decode(group) : NULL);
        if (!url->group) {
            return "the primary's name is missing; write redis+sentinel://host:26379/mymaster";
        }
    }
    return error || !path || !*path ? error : parse_database(url, path);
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
               "rediss+sentinel://";
    }
    url->tls = scheme->tls;
    url->sentinel_tls = scheme->tls && scheme->form == FORM_SENTINEL;
    bool bare_path = scheme->form == FORM_SOCKET && *rest == '/';
    const char *error = bare_path ? NULL : parse_credentials(url, &rest);
    if (error) {
        return error;
    }
    char *query = cut(rest, '?');
    error = scheme->form == FORM_SOCKET ? parse_socket(url, rest)
                                        : parse_servers(url, scheme->form, rest);
    return error ? error : parse_options(url, query);
}

const char *url_parse(const char *text, struct url *url)
{
    *url = (struct url){0};
    char *copy = must_allocate(strdup(text));
    const char *error = parse(url, trim(copy));
    free(copy);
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
        url->tls != other->tls) {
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
        fprintf(out, "/%s", url->group);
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
    free(url->user);
    free(url->password);
    free(url->sentinel_user);
    free(url->sentinel_password);
    *url = (struct url){0};
}

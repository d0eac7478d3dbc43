#include "sidecar/process/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "common/duration.h"
#include "sidecar/core/core.h"
#include "sidecar/history/groups.h"
#include "sidecar/memory/budget.h"
#include "sidecar/process/log.h"
#include "sidecar/store/store.h"

#define DAY (SECOND * 24 * 60 * 60)
#define SPACES " \t\r\n"
#define URL_MARKS SPACES ",;"
#define DIGITS "0123456789"

static int find_word(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            return i;
        }
    }
    return -1;
}

const char *value_switch(char *text, void *target)
{
    static const char *const pairs[] = {"false", "true", "0", "1", "no", "yes", "off",
                                        "on",    "n",    "y", "f", "t",  NULL};
    int index = find_word(text, pairs);
    *(bool *)target = index % 2 == 1;
    return index < 0 ? "it is a switch; write true or false" : NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): all readers have one type. */
const char *value_text(char *text, void *target)
{
    *(const char **)target = text;
    return NULL;
}

static bool begins_with_scheme(const char *text)
{
    return strncmp(text + strcspn(text, SPACES ",;:@"), "://", 3) == 0;
}

static char *trim_end(char *text)
{
    for (size_t size = strlen(text); size > 0 && strchr(SPACES, text[size - 1]); size--) {
        text[size - 1] = '\0';
    }
    return text;
}

/* Env files keep their quotes, and a list may be pasted from JSON or YAML. */
static char *unwrap(char *text)
{
    size_t size = strlen(trim_end(text));
    bool is_quoted =
        size >= 2 && strchr("\"'", *text) && strchr(text + 1, *text) == text + size - 1;
    bool is_list = size >= 2 && *text == '[' && text[size - 1] == ']' &&
                   begins_with_scheme(text + 1 + strspn(text + 1, SPACES));
    if (!is_quoted && !is_list) {
        return text;
    }
    text[size - 1] = '\0';
    return trim_end(text + 1 + strspn(text + 1, SPACES));
}

/* Ends the first URL, and returns the next or NULL. Marks that no scheme follows part the hosts or
 * options of one URL, or belong to a password. */
static char *cut_url(char *text)
{
    for (char *marks = strpbrk(text, URL_MARKS); marks; marks = strpbrk(marks + 1, URL_MARKS)) {
        char *next = marks + strspn(marks, URL_MARKS);
        if (begins_with_scheme(next)) {
            *marks = '\0';
            return next;
        }
        marks = next - 1;
    }
    return NULL;
}

/* Spaces may stand around the marks of one URL, and nowhere else in it. */
static bool has_stray_space(const char *url)
{
    for (const char *space = strpbrk(url, SPACES); space; space = strpbrk(space, SPACES)) {
        bool follows_mark = space > url && strchr(",;=", space[-1]);
        space += strspn(space, SPACES);
        if (!follows_mark && !strchr(",;=", *space)) {
            return true;
        }
    }
    return false;
}

const char *value_urls(char *text, void *target)
{
    struct url_list *list = target;
    for (char *url = unwrap(text), *next; url; url = next) {
        if (list->count == URLS_MAX) {
            return "there are over 64 URLs; a few of a Cluster's nodes are enough to find the rest";
        }
        next = cut_url(url);
        url = unwrap(url);
        if (has_stray_space(url) || (next && !begins_with_scheme(url))) {
            return "a space parts one URL from the next; write each as "
                   "redis://user:password@host:6379/0, and a space inside one as %20";
        }
        list->urls[list->count++] = url;
    }
    return NULL;
}

static const char *read_duration(const char *text, nanos *duration, nanos least)
{
    const char *fault = duration_parse(text, duration);
    if (fault) {
        return fault;
    }
    if (*duration > DAY) {
        return "it is over a day; use less, and mind that a bare number is seconds";
    }
    return *duration < least ? "it is too short to renew in time; use 100ms or more" : NULL;
}

const char *value_ttl(char *text, void *target)
{
    return read_duration(text, target, CORE_TTL_MIN);
}

const char *value_settle(char *text, void *target)
{
    return read_duration(text, target, 0);
}

static const char *read_label(const char *text, size_t size_max, const char *too_long,
                              const char **label)
{
    char escaped[STORE_PREFIX_SIZE_MAX + STORE_IDENTITY_SIZE_MAX];
    if (strlen(text) > size_max) {
        return too_long;
    }
    if (strcmp(text_escape(text_of(text), escaped, sizeof escaped), text) != 0) {
        return "it has a control character or is not UTF-8; use printable text";
    }
    *label = text;
    return NULL;
}

static bool braces_are_one_tag(const char *text)
{
    const char *opening = strpbrk(text, "{}");
    const char *closing = strpbrk(opening + 1, "{}");
    return *opening == '{' && closing && *closing == '}' && closing > opening + 1 &&
           !strpbrk(closing + 1, "{}");
}

const char *value_prefix(char *text, void *target)
{
    if (strpbrk(text, "{}") && !braces_are_one_tag(text)) {
        return "braces choose a Cluster's slot; use none, or one whole tag such as {locks}:";
    }
    return read_label(text, STORE_PREFIX_SIZE_MAX, "it is over 256 bytes; use a shorter one",
                      target);
}

const char *value_identity(char *text, void *target)
{
    return read_label(text, STORE_IDENTITY_SIZE_MAX, "it is over 255 bytes; use a shorter one",
                      target);
}

const char *value_socket_mode(char *text, void *target)
{
    const char *digits = text + (strncasecmp(text, "0o", 2) == 0 ? 2 : 0);
    unsigned long mode = strtoul(digits, NULL, 8);
    if (digits[strspn(digits, "01234567")] != '\0' || mode > 0777) {
        return "it is not an octal mode up to 0777; write it like 0660";
    }
    *(mode_t *)target = (mode_t)mode;
    /* This also catches YAML having turned 0660 into the decimal 432. */
    return mode & 0200 ? NULL
                       : "connecting needs write permission, which this denies the owner; use "
                         "0600, 0660 or 0666, in quotes in YAML";
}

/* A URL is taken for the address that would serve it. */
static char *strip_url(char *text)
{
    text += strncasecmp(text, "http://", 7) == 0 ? 7 : 0;
    char *path = strchr(text, '/');
    if (path && (strcmp(path, "/") == 0 || strcmp(path, "/metrics") == 0)) {
        *path = '\0';
    }
    return text;
}

/* The bytes in a unit such as "M", "MB", "Mi" or "MiB", in any letter case; 0 if it is none. */
static double unit_size(const char *unit)
{
    static const char letters[] = "kmgt";
    const char *letter = *unit ? strchr(letters, tolower((unsigned char)*unit)) : NULL;
    double size = 1;
    if (letter) {
        bool is_binary = tolower((unsigned char)unit[1]) == 'i';
        unit += 1 + is_binary;
        for (const char *at = letters; at <= letter; at++) {
            size *= is_binary ? 1024 : 1000;
        }
    }
    return *unit == '\0' || strcasecmp(unit, "b") == 0 ? size : 0;
}

const char *value_max_memory(char *text, void *target)
{
    char *unit = text;
    double number = strtod(text, &unit);
    bool is_decimal =
        isdigit((unsigned char)*text) && strspn(text, DIGITS ".eE+") >= (size_t)(unit - text);
    double bytes_in_unit = unit_size(unit + strspn(unit, SPACES));
    if (!is_decimal || bytes_in_unit == 0) {
        return "it is not a size; write it as 64Mi, 64MB, 1.5Gi or a number of bytes";
    }
    double size = number * bytes_in_unit;
    if (size < (double)BUDGET_LIMIT_MIN) {
        return "the sidecar needs at least 16Mi; a bare number is bytes";
    }
    if (size > (double)(SIZE_MAX / 4)) {
        return "no machine has that much; leave it out to use all that there is";
    }
    *(size_t *)target = (size_t)size;
    return NULL;
}

const char *value_listen_address(char *text, void *target)
{
    static const char *const none[] = {"off", "false", "no", NULL};
    if (find_word(text, none) >= 0) {
        return NULL;
    }
    char *host = strip_url(text), *colon = strrchr(host, ':');
    const char *port = colon ? colon + 1 : host;
    unsigned long number = strtoul(port, NULL, 10);
    if (port[strspn(port, DIGITS)] != '\0' || number < 1 || number > UINT16_MAX ||
        strchr(host, '/')) {
        return "it needs a port from 1 to 65535; write it like 127.0.0.1:9479, or :9479 for every "
               "interface";
    }
    size_t host_size = colon ? (size_t)(colon - host) : 0;
    if (host_size >= 2 && host[0] == '[' && host[host_size - 1] == ']') {
        host++;
        host_size -= 2;
    } else if (memchr(host, ':', host_size)) {
        return "an IPv6 address needs brackets; write it like [::1]:9479";
    }
    if (host_size > 0) {
        host[host_size] = '\0';
    }
    bool everywhere = host_size == 0 || strcmp(host, "*") == 0;
    *(struct listen_address *)target = (struct listen_address){everywhere ? NULL : host, port};
    return NULL;
}

const char *value_tcp_address(char *text, void *target)
{
    const struct listen_address *address = target;
    text += strncasecmp(text, "tcp://", 6) == 0 ? 6 : 0;
    /* Left out, the host would mean every interface, which must not happen by an oversight. */
    if (value_listen_address(text, target) || (address->port && !address->host)) {
        return "it needs a host and a port; write 127.0.0.1:7479 or [::1]:7479 for this machine "
               "alone, or 0.0.0.0:7479 in a container";
    }
    return NULL;
}

static const char *add_group(struct group_list *list, char *word)
{
    struct text prefix = text_of(word);
    prefix.size -= word[prefix.size - 1] == '*';
    word[prefix.size] = '\0';
    char escaped[GROUP_PREFIX_SIZE_MAX + 1];
    if (prefix.size == 0 || strpbrk(word, "*?[\\\"'") ||
        strcmp(text_escape(prefix, escaped, sizeof escaped), word) != 0) {
        return "a group is the beginning of names, in up to 128 printable bytes, and no pattern; "
               "write it like order:,stock: with no quotes or backslashes";
    }
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->prefixes[i], prefix)) {
            return NULL;
        }
    }
    if (list->count == GROUPS_MAX) {
        return "there are over 32 groups, and each adds 34 series; list fewer";
    }
    list->prefixes[list->count++] = prefix;
    return NULL;
}

const char *value_groups(char *text, void *target)
{
    const char *fault = NULL;
    for (char *word; !fault && (word = strtok_r(text, ", \t\r\n", &text));) {
        fault = add_group(target, word);
    }
    return fault;
}

const char *value_log_level(char *text, void *target)
{
    int index = find_word(strcasecmp(text, "warn") == 0 ? "warning" : text, log_level_names);
    if (index < 0) {
        return "there is no such level; use debug, info, warning or error";
    }
    *(enum log_level *)target = (enum log_level)index;
    return NULL;
}

const char *value_log_format(char *text, void *target)
{
    int index = find_word(text, log_format_names);
    if (index < 0) {
        return "there is no such format; use text or json";
    }
    *(enum log_format *)target = (enum log_format)index;
    return NULL;
}

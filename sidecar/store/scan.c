#include "sidecar/store/scan.h"

#include <stdio.h>

#include "sidecar/process/must.h"
#include "sidecar/store/answer.h"
#include "sidecar/store/keys.h"

enum {
    /* Redis serves nobody else while it examines this many keys, which takes a few milliseconds. */
    STRIDE_MAX = 4000,
    CURSOR_PARTS = 5,
};

/* A cursor is "<server>-<primary>-<servers left out>-<SCAN's cursor>-<stride>". The stride is how
 * many keys the next SCAN examines. It grows where few of the keys are locks. */
struct position {
    unsigned long long server, node, skipped, cursor, stride;
};

struct scan {
    struct server *server;
    size_t server_count;
    struct position at;
    unsigned page_size;
    store_page_fn *answered;
    void *argument;
};

static bool read_cursor(struct text cursor, struct position *at)
{
    *at = (struct position){0};
    unsigned long long *parts[CURSOR_PARTS] = {&at->server, &at->node, &at->skipped, &at->cursor,
                                               &at->stride};
    size_t part = 0;
    for (size_t i = 0; i < cursor.size; i++) {
        if (cursor.data[i] == '-' && part + 1 < CURSOR_PARTS) {
            part++;
        } else if (cursor.data[i] >= '0' && cursor.data[i] <= '9') {
            *parts[part] = *parts[part] * 10 + (unsigned)(cursor.data[i] - '0');
        } else {
            return false;
        }
    }
    return cursor.size == 0 || part + 1 == CURSOR_PARTS;
}

static void answer(const struct scan *scan, struct position next, struct store_page page)
{
    char cursor[STORE_CURSOR_SIZE] = "";
    if (next.node >= redis_node_count(scan->server->redis)) {
        next = (struct position){next.server + 1, 0, next.skipped, 0, next.stride};
    }
    if (next.server < scan->server_count) {
        snprintf(cursor, sizeof cursor, "%llu-%llu-%llu-%llu-%llu", next.server, next.node,
                 next.skipped, next.cursor, next.stride);
    }
    page.cursor = cursor;
    page.server = (unsigned)scan->at.server;
    scan->answered(scan->argument, &page);
}

static void read_page(const struct scan *scan, const redisReply *cursor, const redisReply *keys)
{
    struct text *names = must_allocate(calloc(keys->elements + 1, sizeof *names));
    struct store_page page = {.names = names};
    size_t prefix_size = strlen(scan->server->config.prefix);
    for (size_t i = 0; i < keys->elements; i++) {
        const redisReply *key = keys->element[i];
        if (key->type == REDIS_REPLY_STRING && key->len >= prefix_size) {
            names[page.name_count] = (struct text){key->str + prefix_size, key->len - prefix_size};
            page.name_count += !name_fault(names[page.name_count]);
        }
    }
    struct position next = scan->at;
    next.cursor = strtoull(cursor->str, NULL, 10);
    next.node += next.cursor == 0;
    /* SCAN meets keys in the order of their hashes, so the locks are spread evenly among them. */
    next.stride = next.stride * scan->page_size / (2 * keys->elements + 1);
    next.stride = next.stride < 4 * scan->at.stride ? next.stride : 4 * scan->at.stride;
    answer(scan, next, page);
    free(names);
}

static void scanned(void *argument, const redisReply *reply)
{
    struct scan *scan = argument;
    bool is_page = reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 &&
                   reply->element[0]->type == REDIS_REPLY_STRING &&
                   reply->element[1]->type == REDIS_REPLY_ARRAY;
    if (is_page && scan->at.stride > scan->page_size &&
        reply->element[1]->elements > scan->page_size) {
        /* There are more locks than there were. The next page has this part again, in small steps.
         */
        scan->at.stride = 0;
        answer(scan, scan->at, (struct store_page){0});
    } else if (is_page) {
        read_page(scan, reply->element[0], reply->element[1]);
    } else {
        char message[REDIS_MESSAGE_SIZE] = "the connection to Redis failed before it answered";
        if (reply && reply->type == REDIS_REPLY_ERROR) {
            answer_explain_error(reply->str, message);
        }
        scan->answered(scan->argument, &(struct store_page){.error = message});
    }
    free(scan);
}

static char *put_literal(char *out, struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (strchr("*?[]\\", text.data[i])) {
            *out++ = '\\';
        }
        *out++ = text.data[i];
    }
    return out;
}

static void send_scan(const struct scan *scan, struct redis_node *node, struct text prefix)
{
    char pattern[2 * KEY_SIZE_MAX + 2];
    char cursor[24];
    char amount[24];
    char *end = put_literal(put_literal(pattern, text_of(scan->server->config.prefix)), prefix);
    *end++ = '*';
    *keys_put_number(cursor, scan->at.cursor) = '\0';
    *keys_put_number(amount, scan->at.stride) = '\0';
    const struct text words[] = {
        text_of("SCAN"),  text_of(cursor), text_of("MATCH"), {pattern, (size_t)(end - pattern)},
        text_of("COUNT"), text_of(amount), text_of("TYPE"),  text_of("hash"),
    };
    struct scan *kept = must_allocate(malloc(sizeof *kept));
    *kept = *scan;
    redis_send(node, sizeof words / sizeof *words, words, scanned, kept);
}

void scan_page(struct server *const *servers, size_t server_count, size_t spare, struct text prefix,
               struct text cursor, unsigned count, store_page_fn *answered, void *argument)
{
    struct scan scan = {.server_count = server_count,
                        .page_size = count,
                        .answered = answered,
                        .argument = argument};
    MUST(prefix.size <= NAME_SIZE_MAX);
    if (!read_cursor(cursor, &scan.at) || scan.at.server >= server_count ||
        scan.at.skipped > spare ||
        scan.at.node >= redis_node_count(servers[scan.at.server]->redis)) {
        answered(argument,
                 &(struct store_page){
                     "the page token is not one that List gave, or the Cluster has changed; "
                     "start again without one",
                     .bad_cursor = true});
        return;
    }
    scan.at.stride = scan.at.stride < STRIDE_MAX ? scan.at.stride : STRIDE_MAX;
    scan.at.stride = scan.at.stride > count ? scan.at.stride : count;
    scan.server = servers[scan.at.server];
    struct redis_node *node = redis_node_at(scan.server->redis, scan.at.node);
    if (redis_node_state(node) == REDIS_NODE_READY) {
        send_scan(&scan, node, prefix);
    } else if (scan.at.skipped < spare) {
        answer(&scan, (struct position){scan.at.server + 1, 0, scan.at.skipped + 1, 0, 0},
               (struct store_page){0});
    } else {
        answered(argument, &(struct store_page){.error = redis_node_error(node)});
    }
}

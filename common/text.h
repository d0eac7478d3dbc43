/* Text that came from somebody else: it has a length, and may hold any bytes. */
#ifndef SIDELOCK_COMMON_TEXT_H
#define SIDELOCK_COMMON_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Borrowed bytes, not NUL-terminated. `data` is never NULL. */
struct text {
    const char *data;
    size_t size;
};

/* For printf's "%.*s". */
#define TEXT_ARGS(text) (int)(text).size, (text).data

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline bool text_starts_with(struct text text, struct text prefix)
{
    return text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0;
}

/* Byte order, as strcmp. */
int text_compare(struct text a, struct text b);

/* How many leading bytes are well-formed UTF-8. */
size_t text_valid_utf8(struct text text);

/* Replaces each byte that is not UTF-8 with '?', as other languages reject such a protobuf string.
 */
void text_repair_utf8(char *data, size_t size);

/* Copies text that is safe for a terminal or a log line: control characters, characters that
 * reorder a line, and bytes that are not UTF-8 become \xNN. It is cut to fit, between characters,
 * and always terminated. 4 * text.size + 1 bytes always suffice. Returns `out`. */
char *text_escape(struct text text, char *out, size_t out_size);

#endif

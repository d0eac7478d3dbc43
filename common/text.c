#include "common/text.h"

#include <stdint.h>
#include <stdio.h>

int text_compare(struct text a, struct text b)
{
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

/* The length of the character at `at`, or 0 if it is malformed (RFC 3629). The client library may
 * depend on libc alone, whose decoders follow the process's locale. */
static size_t decode(struct text text, size_t at, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.data + at;
    *code = bytes[0];
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > text.size - at) {
        return 0;
    }
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

size_t text_valid_utf8(struct text text)
{
    size_t at = 0;
    while (at < text.size) {
        uint32_t code;
        size_t length = decode(text, at, &code);
        if (length == 0) {
            break;
        }
        at += length;
    }
    return at;
}

void text_repair_utf8(char *data, size_t size)
{
    size_t at = 0;
    while ((at += text_valid_utf8((struct text){data + at, size - at})) < size) {
        data[at] = '?';
    }
}

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !control && !reorders;
}

char *text_escape(struct text text, char *out, size_t out_size)
{
    size_t used = 0;
    for (size_t at = 0; at < text.size;) {
        uint32_t code;
        size_t length = decode(text, at, &code);
        bool plain = length > 0 && is_printable(code);
        if (used + (plain ? length : 4) >= out_size) {
            break;
        }
        if (plain) {
            memcpy(out + used, text.data + at, length);
            used += length;
            at += length;
        } else {
            used += (size_t)snprintf(out + used, 5, "\\x%02x", (uint8_t)text.data[at++]);
        }
    }
    out[used] = '\0';
    return out;
}

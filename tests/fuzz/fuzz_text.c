/* UTF-8, names, and escaping for terminals. */
#include <iconv.h>

#include "common/name.h"
#include "tests/fuzz/fuzz.h"

/* glibc's converter is the second opinion. UTF-16 can hold only what Unicode allows. */
static size_t valid_by_iconv(struct text text)
{
    static iconv_t converter;
    converter = converter ? converter : iconv_open("UTF-16LE", "UTF-8");
    size_t room = 2 * text.size + 2;
    char *converted = must_allocate(malloc(room));
    char *in = (char *)text.data;
    char *out = converted;
    size_t left = text.size;
    iconv(converter, &in, &left, &out, &room);
    free(converted);
    return text.size - left;
}

static void check_escape(struct text text, size_t room)
{
    char *out = must_allocate(malloc(room));
    struct text escaped = text_of(text_escape(text, out, room));
    MUST(escaped.size < room && is_utf8(escaped));
    for (size_t i = 0; i < escaped.size; i++) {
        MUST((uint8_t)out[i] >= ' ' && out[i] != 0x7f);
    }
    MUST(room <= 4 * text.size || escaped.size >= text.size);
    free(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text text = fuzz_text(data, size);
    MUST(text_valid_utf8(text) == valid_by_iconv(text));
    MUST(name_fault(text) || (is_utf8(text) && size > 0 && !memchr(data, '\0', size)));
    check_escape(text, 4 * size + 1);
    check_escape(text, size + 1);

    char *repaired = memcpy(must_allocate(malloc(size + 1)), data, size);
    text_repair_utf8(repaired, size);
    MUST(is_utf8((struct text){repaired, size}));
    MUST(!is_utf8(text) || memcmp(repaired, data, size) == 0);
    free(repaired);
    return 0;
}

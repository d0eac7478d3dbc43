/* What the libFuzzer targets share. Each checks properties with MUST, besides the sanitizers. */
#ifndef SIDELOCK_TESTS_FUZZ_H
#define SIDELOCK_TESTS_FUZZ_H

#include <stdint.h>

#include "common/text.h"
#include "sidecar/process/must.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline struct text fuzz_text(const uint8_t *data, size_t size)
{
    return (struct text){(const char *)data, size};
}

/* The input up to its first NUL, in memory of its own, so that ASan sees a read past the end. */
static inline char *fuzz_string(const uint8_t *data, size_t size)
{
    return must_allocate(strndup((const char *)data, size));
}

static inline bool is_utf8(struct text text)
{
    return text_valid_utf8(text) == text.size;
}

static inline bool lies_within(struct text part, struct text whole)
{
    return part.size == 0 ||
           (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}

#endif

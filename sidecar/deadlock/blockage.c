#include "sidecar/deadlock/blockage.h"

#include <inttypes.h>
#include <stdio.h>

static char *put_text(char *out, struct text text)
{
    out = mempcpy(out, text.data, strnlen(text.data, text.size));
    *out = '\0';
    return out + 1;
}

static char *put_number(char *out, uint64_t number)
{
    return out + sprintf(out, "%" PRIu64, number) + 1;
}

struct text blockage_write(const struct blockage *blockage, char out[BLOCKAGE_SIZE_MAX])
{
    char *end = put_number(put_number(out, blockage->key), blockage->capacity);
    end = put_text(put_text(put_text(end, blockage->identity), blockage->client), blockage->owner);
    for (uint32_t i = 0; i < blockage->wait_count; i++) {
        end = put_text(put_number(end, blockage->waits[i].capacity), blockage->waits[i].name);
    }
    *end++ = '\0';
    return (struct text){out, (size_t)(end - out)};
}

static bool take_text(struct text *text, struct text *field, size_t most)
{
    *field = (struct text){text->data, strnlen(text->data, text->size)};
    if (field->size == text->size || field->size > most) {
        return false;
    }
    *text = (struct text){text->data + field->size + 1, text->size - field->size - 1};
    return true;
}

static bool take_number(struct text *text, uint64_t *number)
{
    struct text digits;
    if (!take_text(text, &digits, 20) || digits.size == 0 ||
        strspn(digits.data, "0123456789") < digits.size) {
        return false;
    }
    *number = strtoumax(digits.data, NULL, 10);
    return true;
}

static bool take_capacity(struct text *text, uint32_t *capacity)
{
    uint64_t number = 0;
    bool is_taken = take_number(text, &number) && number <= UINT32_MAX;
    *capacity = (uint32_t)number;
    return is_taken;
}

bool blockage_read(struct blockage *blockage, struct text *text)
{
    if (!take_number(text, &blockage->key) || !take_capacity(text, &blockage->capacity) ||
        !take_text(text, &blockage->identity, LABEL_SIZE_MAX) ||
        !take_text(text, &blockage->client, LABEL_SIZE_MAX) ||
        !take_text(text, &blockage->owner, LABEL_SIZE_MAX)) {
        return false;
    }
    struct text end;
    for (blockage->wait_count = 0; !take_text(text, &end, 0); blockage->wait_count++) {
        struct blockage_wait *wait = &blockage->waits[blockage->wait_count];
        if (blockage->wait_count == GRAPH_WAITS_MAX || !take_capacity(text, &wait->capacity) ||
            !take_text(text, &wait->name, NAME_SIZE_MAX) || name_fault(wait->name)) {
            return false;
        }
    }
    return true;
}

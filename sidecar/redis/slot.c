/* The Cluster specification's mapping of keys to slots. */
#include "sidecar/process/must.h"
#include "sidecar/redis/redis.h"

/* CRC-16/XMODEM, a byte at a time. */
static uint16_t checksum(struct text text)
{
    unsigned crc = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned top = (crc >> 8) ^ (uint8_t)text.data[i];
        top ^= top >> 4;
        crc = ((crc << 8) ^ (top << 12) ^ (top << 5) ^ top) & 0xffff;
    }
    return (uint16_t)crc;
}

uint16_t redis_key_slot(struct text key)
{
    const char *open = memchr(key.data, '{', key.size);
    if (open) {
        const char *tag = open + 1;
        const char *close = memchr(tag, '}', key.size - (size_t)(tag - key.data));
        if (close && close > tag) {
            key = (struct text){tag, (size_t)(close - tag)};
        }
    }
    return checksum(key) % REDIS_SLOTS;
}

/* A slot's tag is the first number in base 36 that hashes to it. Tags are part of key names, so
 * the whole fleet must agree on this. The search goes only as far as it has had to. */
const char *redis_slot_tag(uint16_t slot)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    enum {
        BASE = sizeof digits - 1,
        TAG_SIZE = 5
    };
    static char tags[REDIS_SLOTS][TAG_SIZE];
    static unsigned next;

    MUST(slot < REDIS_SLOTS);
    while (tags[slot][0] == '\0') {
        char candidate[TAG_SIZE] = "";
        char *start = &candidate[TAG_SIZE - 1];
        unsigned number = next++;
        do {
            MUST(start > candidate);
            *--start = digits[number % BASE];
            number /= BASE;
        } while (number > 0);
        char *tag = tags[redis_key_slot(text_of(start))];
        if (tag[0] == '\0') {
            memcpy(tag, start, strlen(start) + 1);
        }
    }
    return tags[slot];
}

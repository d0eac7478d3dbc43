#include "sidecar/process/seat.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

bool seat_find(const char *socket_path, const char *identity, uint64_t *seat)
{
    char boot[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    bool has_boot = file && fgets(boot, sizeof boot, file);
    if (file) {
        fclose(file);
    }
    char scratch[PATH_MAX];
    snprintf(scratch, sizeof scratch, "%s", socket_path);
    struct stat directory;
    if (!has_boot || stat(dirname(scratch), &directory) != 0) {
        return false;
    }
    *seat = mix(UINT64_C(0xcbf29ce484222325), boot, sizeof boot);
    *seat = mix(*seat, &directory.st_dev, sizeof directory.st_dev);
    *seat = mix(*seat, &directory.st_ino, sizeof directory.st_ino);
    *seat = mix(*seat, socket_path, strlen(socket_path) + 1);
    *seat = mix(*seat, identity, strlen(identity));
    return true;
}

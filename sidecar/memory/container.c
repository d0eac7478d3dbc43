#include "sidecar/memory/container.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A file that is missing, or says "max", sets no limit. */
static size_t lower_by_file(size_t limit, const char *path)
{
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file) {
        return limit;
    }
    size_t value = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    fclose(file);
    return value > 0 && value < limit ? value : limit;
}

/* A container often has its own group mounted as the top, while its path is still the host's. The
 * walk to the top finds that too. */
static size_t lower_by_groups(size_t limit, const char *root, const char *mount, char *group,
                              const char *file)
{
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", root, mount, group, file);
        limit = lower_by_file(limit, path);
    }
    return limit;
}

size_t container_memory(const char *root)
{
    size_t limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    if (!groups) {
        return limit;
    }
    /* Each line is "number:controllers:path", with no controllers in version 2. */
    while (fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (group && *controllers == '\0') {
            limit = lower_by_groups(limit, root, "", group, "memory.max");
        } else if (group && strstr(controllers, "memory")) {
            limit = lower_by_groups(limit, root, "/memory", group, "memory.limit_in_bytes");
        }
    }
    fclose(groups);
    return limit;
}

#include "sidecar/memory/resident.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef SIDELOCK_MIMALLOC
#include <mimalloc.h>
#if MI_MALLOC_VERSION < 212 /* as in Debian 12 */
#define mi_option_purge_delay mi_option_decommit_delay
#endif
#endif

#include "sidecar/process/log.h"

/* It stays open, as memory must also be measured when no descriptor is left. */
static int statm = -1;

static size_t resident(void)
{
    char text[128] = "";
    const char *second = pread(statm, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    if (second) {
        return strtoull(second, NULL, 10) * (size_t)getpagesize();
    }
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (size_t)usage.ru_maxrss * KIBIBYTE;
}

static void give_back(void)
{
#ifdef SIDELOCK_MIMALLOC
    /* mimalloc keeps empty pages for a while, and in a quiet process for good. That saves system
     * calls, which a sidecar that has once been short of memory can spare more easily. */
    mi_option_set(mi_option_purge_delay, 0);
    mi_collect(true);
#else
    malloc_trim(0);
#endif
}

const struct memory_gauge *resident_gauge(void)
{
    static const struct memory_gauge gauge = {resident, give_back};
    /* With huge pages the kernel would fill the heap's gaps whenever it liked. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (statm < 0) {
        log_warning("cannot read /proc/self/statm, so --max-memory goes by the peak, and refusals "
                    "may last until a restart; mount /proc");
    }
    return &gauge;
}

/* Makes one of the library's allocations fail. The linker's --wrap sends them all here, but not
 * those of shared libraries such as jansson. */
#include <errno.h>
#include <stdatomic.h>

#include "tests/integration/library/puppet.h"

static atomic_long countdown;
static atomic_bool is_lasting;

bool fail_allocation(long number, bool lasting)
{
    is_lasting = lasting;
    return atomic_exchange(&countdown, number) <= 0;
}

static bool fails(void)
{
    long left = atomic_fetch_sub(&countdown, 1);
    if (left > 1 || (left < 1 && !is_lasting)) {
        return false;
    }
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-identifier-naming)
 */
#define WRAP(function, parameters, arguments)                                                      \
    void *__real_##function parameters;                                                            \
    void *__wrap_##function parameters;                                                            \
    void *__wrap_##function parameters                                                             \
    {                                                                                              \
        return fails() ? NULL : __real_##function arguments;                                       \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-identifier-naming)
 */

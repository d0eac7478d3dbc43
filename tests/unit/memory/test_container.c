#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sidecar/memory/container.h"

static char root[64];

static int make_root(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/sidelock-test-XXXXXX");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void a_container_with_a_namespace_of_its_own_finds_its_limit(void **state)
{
    (void)state;
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/memory.max", "67108864\n");
    assert_int_equal(container_memory(root), 67108864);
}

static void the_lowest_limit_above_it_counts(void **state)
{
    (void)state;
    put("proc/self/cgroup", "0::/pods/pod:1/sidecar\n");
    put("sys/fs/cgroup/pods/pod:1/sidecar/memory.max", "max\n");
    put("sys/fs/cgroup/pods/pod:1/memory.max", "50000000\n");
    put("sys/fs/cgroup/pods/memory.max", "90000000\n");
    assert_int_equal(container_memory(root), 50000000);
}

static void version_1_is_found_though_the_path_is_the_hosts(void **state)
{
    (void)state;
    put("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n");
    put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "67108864\n");
    assert_int_equal(container_memory(root), 67108864);
}

static void without_a_limit_it_is_the_machines_memory(void **state)
{
    (void)state;
    size_t machine = container_memory(root);
    assert_in_range(machine, UINT64_C(1) << 27, UINT64_C(1) << 50);
    put("proc/self/cgroup", "garbage\n4:memory:/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(container_memory(root), machine);
}

#define IN_A_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_ROOT(a_container_with_a_namespace_of_its_own_finds_its_limit),
        IN_A_ROOT(the_lowest_limit_above_it_counts),
        IN_A_ROOT(version_1_is_found_though_the_path_is_the_hosts),
        IN_A_ROOT(without_a_limit_it_is_the_machines_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

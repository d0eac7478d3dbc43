#include "cli/run/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/buffer.h"

enum kinship {
    KINSHIP_UNKNOWN,
    KINSHIP_STRANGER,
    KINSHIP_DESCENDANT,
};

struct process {
    pid_t pid, parent, group;
    enum kinship kinship;
};

struct census {
    struct process *processes; /* by pid */
    size_t count;
};

bool descendants_adopt(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

/* In the /proc of another namespace, the numbers stand for other processes than in kill. */
static bool proc_is_ours(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

/* The line is "pid (name) state parent group ...", and the name may hold any character. */
static bool read_process(const char *entry, struct process *process)
{
    *process = (struct process){.pid = (pid_t)strtol(entry, NULL, 10)};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", process->pid);
    int file = process->pid > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return false;
    }
    char line[256] = "";
    char *field = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    if (!field) {
        return false;
    }
    process->parent = (pid_t)strtol(field + strlen(") S"), &field, 10);
    process->group = (pid_t)strtol(field, NULL, 10);
    return true;
}

static void read_processes(struct buffer *processes)
{
    DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
    if (!proc) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(proc));) {
        struct process process;
        if (read_process(entry->d_name, &process)) {
            buffer_append(processes, &process, sizeof process);
        }
    }
    closedir(proc);
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static struct process *parent_of(const struct census *census, const struct process *child)
{
    const struct process key = {.pid = child->parent};
    return bsearch(&key, census->processes, census->count, sizeof key, compare_pids);
}

/* Climbs to an ancestor whose kinship is known. The census is not of one moment, so the line of
 * parents may break off, or run in a circle. */
static enum kinship find_kinship(const struct census *census, const struct process *process,
                                 pid_t self)
{
    for (size_t steps = 0; process && steps < census->count; steps++) {
        if (process->kinship != KINSHIP_UNKNOWN) {
            return process->kinship;
        }
        if (process->parent == self) {
            return KINSHIP_DESCENDANT;
        }
        process = parent_of(census, process);
    }
    return KINSHIP_STRANGER;
}

void descendants_signal(int signal, pid_t spared_group)
{
    struct buffer memory = {0};
    read_processes(&memory);
    struct census census = {(struct process *)buffer_data(&memory),
                            buffer_size(&memory) / sizeof(struct process)};
    if (!census.processes) {
        return;
    }
    qsort(census.processes, census.count, sizeof(struct process), compare_pids);
    pid_t self = getpid();
    for (size_t i = 0; i < census.count; i++) {
        struct process *process = &census.processes[i];
        process->kinship = find_kinship(&census, process, self);
        bool spared = spared_group != 0 && process->group == spared_group;
        if (process->kinship == KINSHIP_DESCENDANT && !spared) {
            kill(process->pid, signal);
        }
    }
    buffer_free(&memory);
}

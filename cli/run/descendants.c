#include "cli/run/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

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
static void add_process(struct buffer *processes, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int file = pid > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return;
    }
    char line[256] = "";
    char *field = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    if (field) {
        struct process process = {.pid = pid};
        process.parent = (pid_t)strtol(field + strlen(") S"), &field, 10);
        process.group = (pid_t)strtol(field, NULL, 10);
        buffer_append(processes, &process, sizeof process);
    }
}

static struct census census_of(const struct buffer *processes)
{
    struct process *first = (struct process *)buffer_data(processes);
    return (struct census){first, first ? buffer_size(processes) / sizeof *first : 0};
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

/* Replaces `found` with the descendants among the candidates, and frees those. */
static void choose(struct descendants *found, struct buffer *candidates)
{
    descendants_free(found);
    struct census census = census_of(candidates);
    if (census.count > 0) {
        qsort(census.processes, census.count, sizeof(struct process), compare_pids);
    }
    pid_t self = getpid();
    for (size_t i = 0; i < census.count; i++) {
        struct process *process = &census.processes[i];
        process->kinship = find_kinship(&census, process, self);
        if (process->kinship == KINSHIP_DESCENDANT) {
            buffer_append(&found->processes, process, sizeof *process);
        }
    }
    buffer_free(candidates);
}

void descendants_search(struct descendants *found)
{
    DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
    if (!proc) {
        return;
    }
    struct buffer everyone = {0};
    for (const struct dirent *entry; (entry = readdir(proc));) {
        add_process(&everyone, (pid_t)strtol(entry->d_name, NULL, 10));
    }
    closedir(proc);
    choose(found, &everyone);
}

static void add_children_of_thread(struct buffer *processes, pid_t parent, long thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%ld/children", parent, thread);
    FILE *children = thread > 0 ? fopen(path, "re") : NULL;
    if (!children) {
        return;
    }
    char *word = NULL;
    size_t room = 0;
    while (getdelim(&word, &room, ' ', children) > 0) {
        add_process(processes, (pid_t)strtol(word, NULL, 10));
    }
    free(word);
    fclose(children);
}

static void add_children(struct buffer *processes, pid_t parent)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    if (!threads) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(threads));) {
        add_children_of_thread(processes, parent, strtol(entry->d_name, NULL, 10));
    }
    closedir(threads);
}

void descendants_walk(struct descendants *found)
{
    if (!proc_is_ours() || access("/proc/thread-self/children", R_OK) != 0) {
        descendants_search(found);
        return;
    }
    struct buffer met = {0};
    add_children(&met, getpid());
    for (size_t i = 0; i < census_of(&met).count; i++) {
        add_children(&met, census_of(&met).processes[i].pid);
    }
    choose(found, &met);
}

size_t descendants_count(const struct descendants *found)
{
    return census_of(&found->processes).count;
}

pid_t descendants_group(const struct descendants *found, size_t index)
{
    struct census census = census_of(&found->processes);
    return index < census.count ? census.processes[index].group : 0;
}

/* Since the search, a number may have passed to a stranger. */
static void check_again(struct descendants *found)
{
    struct census earlier = census_of(&found->processes);
    struct buffer present = {0};
    for (size_t i = 0; i < earlier.count; i++) {
        add_process(&present, earlier.processes[i].pid);
    }
    choose(found, &present);
}

void descendants_signal(struct descendants *found, int signal, pid_t spared_group)
{
    check_again(found);
    struct census census = census_of(&found->processes);
    for (size_t i = 0; i < census.count; i++) {
        if (spared_group == 0 || census.processes[i].group != spared_group) {
            kill(census.processes[i].pid, signal);
        }
    }
}

void descendants_free(struct descendants *found)
{
    buffer_free(&found->processes);
}

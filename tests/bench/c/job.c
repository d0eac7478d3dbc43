#include "job.h"

#include <stdio.h>
#include <string.h>

#include "fatal.h"

struct job job_default(void)
{
    return (struct job){.lock = "sidelock",
                        .style = "blocking",
                        .work = "pairs",
                        .name = "bench",
                        .mode = "exclusive",
                        .pod_count = 1,
                        .callers = 1,
                        .names = 1,
                        .depth = 1,
                        .retry_max_us = 2000,
                        .seconds = 1};
}

static void set_pods(struct job *job, char *addresses)
{
    for (job->pod_count = 0; addresses; job->pod_count++) {
        if (job->pod_count == JOB_MAX_PODS) {
            fatal("more than %d pods", JOB_MAX_PODS);
        }
        job->pods[job->pod_count] = strsep(&addresses, ",");
    }
}

static double parse_number(const char *key, const char *value)
{
    char *end;
    double number = strtod(value, &end);
    if (end == value || *end || !(number >= 0 && number <= 1e9)) {
        fatal("%s=%s: give a number from 0 to a billion", key, value);
    }
    return number;
}

static void set(struct job *job, const char *key, char *value)
{
    const struct {
        const char *key;
        int *number;
        const char **text;
    } fields[] = {
        {"lock", NULL, &job->lock},
        {"style", NULL, &job->style},
        {"work", NULL, &job->work},
        {"name", NULL, &job->name},
        {"mode", NULL, &job->mode},
        {"inner", NULL, &job->inner},
        {"stock", NULL, &job->stock},
        {"callers", &job->callers, NULL},
        {"hot", &job->hot, NULL},
        {"names", &job->names, NULL},
        {"name_bytes", &job->name_bytes, NULL},
        {"permits", &job->permits, NULL},
        {"permits_step", &job->permits_step, NULL},
        {"value_bytes", &job->value_bytes, NULL},
        {"once_ms", &job->once_ms, NULL},
        {"depth", &job->depth, NULL},
        {"standing", &job->standing, NULL},
        {"capacity", &job->capacity, NULL},
        {"pause_us", &job->pause_us, NULL},
        {"retry_min_us", &job->retry_min_us, NULL},
        {"retry_max_us", &job->retry_max_us, NULL},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (strcmp(key, fields[i].key) != 0) {
            continue;
        }
        if (fields[i].number) {
            *fields[i].number = (int)parse_number(key, value);
        } else {
            *fields[i].text = value;
        }
        return;
    }
    fatal("unknown word %s: see tests/bench/c/job.h", key);
}

void job_parse(struct job *job, char *words)
{
    char *rest;
    for (char *word = strtok_r(words, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
        const char *key = strsep(&word, "=");
        if (!word) {
            fatal("%s is not KEY=VALUE: see tests/bench/c/job.h", key);
        } else if (strcmp(key, "pods") == 0) {
            set_pods(job, word);
        } else if (strcmp(key, "seconds") == 0) {
            job->seconds = parse_number(key, word);
        } else {
            set(job, key, word);
        }
    }
    if (job->callers == 0 || job->names == 0 || job->depth == 0) {
        fatal("callers, names and depth must be at least 1");
    }
}

char **job_names(const struct job *job, int caller)
{
    char **names = allocate(job->names, sizeof *names);
    size_t room = strlen(job->name) + sizeof ":1000000000:1000000000" + job->name_bytes;
    for (int i = 0; i < job->names; i++) {
        char *name = names[i] = allocate(room, 1);
        int length = snprintf(name, room, "%s", job->name);
        if (!job->hot) {
            length += snprintf(name + length, room - length, ":%d", caller);
        }
        if (i > 0) {
            length += snprintf(name + length, room - length, ":%d", i);
        }
        while (length < job->name_bytes) {
            name[length++] = '-';
        }
    }
    return names;
}

void job_free_names(const struct job *job, char **names)
{
    for (int i = 0; i < job->names; i++) {
        free(names[i]);
    }
    free(names);
}

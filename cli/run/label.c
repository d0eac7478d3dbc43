#include "cli/run/label.h"

#include <stdio.h>
#include <sys/stat.h>

#define BLANKS " \t\r\n"
#define PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

enum {
    PART_SIZE = 64,
    ARGUMENTS_SEARCHED = 4, /* enough for `nice python3 -u report.py` */
};

static struct text last_part(struct text path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    return slash ? (struct text){slash + 1, path.size - (size_t)(slash + 1 - path.data)} : path;
}

/* The command that a script begins with, unless only a shell could say which that is. */
static struct text first_command(const char *script)
{
    script += strspn(script, BLANKS);
    if (text_starts_with(text_of(script), text_of("exec "))) {
        script += strlen("exec ");
    }
    size_t size = strspn(script, PATH_CHARACTERS);
    return size > 0 && strchr(BLANKS ";&|<>", script[size]) ? (struct text){script, size}
                                                            : text_of("sh");
}

/* An interpreter's name says little without that of its script. */
static struct text first_file(char *const *words)
{
    for (size_t i = 0; i < ARGUMENTS_SEARCHED && words[i]; i++) {
        struct stat status;
        if (stat(words[i], &status) == 0 && S_ISREG(status.st_mode)) {
            return text_of(words[i]);
        }
    }
    return text_of("");
}

void label_describe(const struct run *run, char label[LABEL_SIZE_MAX])
{
    const char *script = run->arguments->script;
    char program[PART_SIZE];
    char file[PART_SIZE];
    text_escape(last_part(script ? first_command(script) : text_of(run->program[0])), program,
                sizeof program);
    text_escape(script ? text_of("") : last_part(first_file(run->program + 1)), file, sizeof file);
    snprintf(label, LABEL_SIZE_MAX, "run:%s%s%s[%d]", program, *file ? " " : "", file, run->front);
}

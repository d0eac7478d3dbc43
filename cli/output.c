#include "cli/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"

#define PROGRAM "sidelock: "

void output_say(const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);

    char line[2 * MESSAGE_SIZE] = PROGRAM;
    text_escape(text_of(message), line + strlen(PROGRAM), sizeof line - strlen(PROGRAM));
    size_t size = strlen(line);
    line[size++] = '\n';
    while (write(STDERR_FILENO, line, size) < 0 && errno == EINTR) {
    }
}

int output_status_of(sidelock_result result)
{
    switch (result) {
    case SIDELOCK_BUSY:
        return EXIT_BUSY;
    case SIDELOCK_LOST:
        return EXIT_LOST;
    case SIDELOCK_INVALID:
        return EXIT_USAGE;
    default:
        return EXIT_UNAVAILABLE;
    }
}

int output_failure(sidelock_result result)
{
    output_say("%s", sidelock_last_error());
    return output_status_of(result);
}

void output_flush(void)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        output_say("cannot write the output: %s", strerror(errno));
        exit(EXIT_SYSTEM);
    }
}

void *output_need(void *memory)
{
    if (!memory) {
        output_say("out of memory");
        exit(EXIT_SYSTEM);
    }
    return memory;
}

char *output_format(const char *format, va_list values)
{
    char *raw;
    int length = vasprintf(&raw, format, values);
    output_need(length < 0 ? NULL : raw);
    size_t size = 4 * (size_t)length + 1;
    char *escaped = text_escape(text_of(raw), output_need(malloc(size)), size);
    free(raw);
    return output_need(realloc(escaped, strlen(escaped) + 1));
}

void output_line(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *line = output_format(format, values);
    va_end(values);
    puts(line);
    free(line);
}

#include "sidecar/doctor/report.h"

#include <stdarg.h>
#include <stdio.h>

void report_say(const struct report *report, enum severity severity, const char *subject,
                const char *remedy, const char *format, ...)
{
    char detail[REPORT_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    report->found(report->argument, &(struct finding){severity, subject, detail, remedy});
}

void report_relay(const struct report *report, enum severity severity, const char *subject,
                  const char *message, const char *usual_remedy)
{
    const char *split = strstr(message, "; ");
    int size = (int)(split ? (size_t)(split - message) : strlen(message));
    report_say(report, severity, subject, split ? split + 2 : usual_remedy, "%.*s", size, message);
}

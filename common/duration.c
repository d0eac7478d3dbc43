#include "common/duration.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define LONGEST (3650 * DAY)
#define SPACES " \t\r\n"
#define EXAMPLES "write it like 250ms, 1.5s or 1m30s"

static const struct {
    const char *spellings[6];
    nanos size;
} units[] = {
    {{"us", "\xc2\xb5s", "usec", "microsecond", "microseconds"}, MICROSECOND},
    {{"ms", "msec", "msecs", "millis", "millisecond", "milliseconds"}, MILLISECOND},
    {{"s", "sec", "secs", "second", "seconds"}, SECOND},
    {{"m", "min", "mins", "minute", "minutes"}, MINUTE},
    {{"h", "hr", "hrs", "hour", "hours"}, HOUR},
    {{"d", "day", "days"}, DAY},
};

static nanos unit_size(const char *word, size_t length)
{
    for (size_t u = 0; u < sizeof units / sizeof *units; u++) {
        for (size_t s = 0; s < 6 && units[u].spellings[s]; s++) {
            const char *spelling = units[u].spellings[s];
            if (strlen(spelling) == length && strncasecmp(word, spelling, length) == 0) {
                return units[u].size;
            }
        }
    }
    return 0;
}

/* strtod would follow the locale, and take "inf", "0x1p3" and "1e3". */
static bool read_number(const char **text, double *number)
{
    const char *at = *text;
    int digits = 0;
    for (*number = 0; isdigit((unsigned char)*at); at++, digits++) {
        *number = *number * 10 + (*at - '0');
    }
    if (*at == '.') {
        double scale = 1;
        for (at++; isdigit((unsigned char)*at); at++, digits++) {
            scale /= 10;
            *number += (*at - '0') * scale;
        }
    }
    *text = at;
    return digits > 0 && *at != '.';
}

const char *duration_parse(const char *text, nanos *duration)
{
    text += strspn(text, SPACES);
    if (*text == '-') {
        return "a duration cannot be negative; " EXAMPLES;
    }
    if (strchr(text, ',')) {
        return "a comma is ambiguous in a duration; " EXAMPLES;
    }
    double total = 0;
    bool first = true;
    do {
        double number;
        if (!read_number(&text, &number)) {
            return "it is not a duration; " EXAMPLES;
        }
        text += strspn(text, SPACES);
        size_t length = strcspn(text, SPACES "0123456789.");
        nanos unit = first && *text == '\0' ? SECOND : unit_size(text, length);
        if (unit == 0) {
            return "a unit is missing or unknown (us, ms, s, m, h, d); " EXAMPLES;
        }
        total += number * (double)unit;
        text += length;
        text += strspn(text, SPACES);
        first = false;
    } while (*text != '\0');
    if (total > (double)LONGEST) {
        return "the duration is over ten years; use a shorter one";
    }
    *duration = (nanos)total + (total - (double)(nanos)total >= 0.5);
    return NULL;
}

static void format_pair(struct duration_text *out, nanos duration, nanos small, int per_large,
                        const char letters[2])
{
    long long count = (duration + small / 2) / small;
    if (count % per_large == 0) {
        snprintf(out->text, sizeof out->text, "%lld%c", count / per_large, letters[0]);
    } else {
        snprintf(out->text, sizeof out->text, "%lld%c%lld%c", count / per_large, letters[0],
                 count % per_large, letters[1]);
    }
}

struct duration_text duration_format(nanos duration)
{
    struct duration_text out = {"0s"};
    duration = clock_min(duration, LONGEST);
    if (duration >= DAY) {
        format_pair(&out, duration, HOUR, 24, "dh");
    } else if (duration >= HOUR) {
        format_pair(&out, duration, MINUTE, 60, "hm");
    } else if (duration >= MINUTE) {
        format_pair(&out, duration, SECOND, 60, "ms");
    } else if (duration >= SECOND - MILLISECOND / 2) {
        snprintf(out.text, sizeof out.text, "%.3gs", clock_seconds(duration));
    } else if (duration >= MILLISECOND) {
        snprintf(out.text, sizeof out.text, "%.3gms", clock_seconds(duration) * 1000);
    } else if (duration >= MICROSECOND) {
        snprintf(out.text, sizeof out.text, "%dus", (int)(duration / MICROSECOND));
    }
    return out;
}

#include "sidecar/process/log_line.h"

#include "common/clock.h"

const char *const log_level_names[] = {"debug", "info", "warning", "error", NULL};

/* Each of these appends at `out`, and returns the new end. */

static char *put_digits(char *out, uint64_t number, int least)
{
    char digits[20];
    char *end = digits + sizeof digits, *first = end;
    for (; number > 0 || end - first < least; number /= 10) {
        *--first = (char)('0' + number % 10);
    }
    return mempcpy(out, first, (size_t)(end - first));
}

static char *put_time(char *out)
{
    static struct {
        time_t second;
        size_t size;
        char text[32];
    } latest;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (now.tv_sec != latest.second || latest.size == 0) {
        struct tm utc;
        latest.second = now.tv_sec;
        latest.size =
            strftime(latest.text, sizeof latest.text, "%FT%T.", gmtime_r(&now.tv_sec, &utc));
    }
    out = mempcpy(out, latest.text, latest.size);
    return stpcpy(put_digits(out, (uint64_t)(now.tv_nsec / MILLISECOND), 3), "Z");
}

static bool needs_backslash(char byte)
{
    return byte == '"' || byte == '\\';
}

/* As much as fits before `end`, but never part of a character. Returns the rest. */
static const char *put_backslashed(char **out, const char *end, const char *escaped)
{
    for (; *escaped; escaped++) {
        bool begins_character = (*escaped & 0xc0) != 0x80;
        if (begins_character && end - *out < 4) {
            break;
        }
        if (needs_backslash(*escaped)) {
            *(*out)++ = '\\';
        }
        *(*out)++ = *escaped;
    }
    return escaped;
}

static bool is_plain(struct text text)
{
    for (const char *at = text.data; at < text.data + text.size; at++) {
        if (*at < ' ' || *at > '~' || needs_backslash(*at)) {
            return false;
        }
    }
    return true;
}

/* Quoted and parted by commas. What does not fit in LOG_TEXTS_SIZE_MAX gives way to "...". */
static char *put_texts(char *out, const struct text *texts, size_t count)
{
    const char *end = out + LOG_TEXTS_SIZE_MAX - sizeof "\",\"...\"";
    bool is_cut = false;
    for (size_t i = 0; i < count && !is_cut; i++) {
        out = stpcpy(out, i == 0 ? "\"" : ",\"");
        if (end - out >= (ptrdiff_t)texts[i].size && is_plain(texts[i])) {
            out = mempcpy(out, texts[i].data, texts[i].size);
        } else {
            char escaped[LOG_TEXTS_SIZE_MAX + 4];
            is_cut = *put_backslashed(&out, end, text_escape(texts[i], escaped, sizeof escaped));
        }
        out = is_cut ? stpcpy(out, "...\"") : stpcpy(out, "\"");
    }
    return out;
}

static char *put_value(char *out, const struct log_field *field, bool is_json)
{
    switch (field->kind) {
    case LOG_WORD:
        return is_json ? stpcpy(stpcpy(stpcpy(out, "\""), field->word), "\"")
                       : stpcpy(out, field->word);
    case LOG_NUMBER:
        return put_digits(out, field->number, 1);
    case LOG_MILLISECONDS:
        out = stpcpy(put_digits(out, field->number / MILLISECOND, 1), ".");
        return put_digits(out, field->number % MILLISECOND / MICROSECOND, 3);
    case LOG_TEXT:
        return put_texts(out, field->texts, 1);
    case LOG_TEXTS:
        return is_json ? stpcpy(put_texts(stpcpy(out, "["), field->texts, field->number), "]")
                       : put_texts(out, field->texts, field->number);
    }
    return out;
}

struct text log_line_format(char out[PIPE_BUF], enum log_format format, enum log_level level,
                            const char *message, const struct log_field *fields, size_t count)
{
    char *at = out;
    bool is_json = format == LOG_FORMAT_JSON;
    if (is_json) {
        at = stpcpy(put_time(stpcpy(at, "{\"time\":\"")), "\",\"level\":\"");
        at = stpcpy(stpcpy(at, log_level_names[level]), "\",\"message\":\"");
        put_backslashed(&at, out + PIPE_BUF, message);
        at = stpcpy(at, "\"");
    } else {
        at = stpcpy(stpcpy(put_time(at), " "), log_level_names[level]);
        at = stpcpy(stpcpy(at, ": "), message);
    }
    for (const struct log_field *field = fields; count > 0; count--, field++) {
        at = is_json ? stpcpy(stpcpy(stpcpy(at, ",\""), field->key), "\":")
                     : stpcpy(stpcpy(stpcpy(at, " "), field->key), "=");
        at = put_value(at, field, is_json);
    }
    at = is_json ? stpcpy(at, "}\n") : stpcpy(at, "\n");
    return (struct text){out, (size_t)(at - out)};
}

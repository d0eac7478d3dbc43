/* getopt_long would not do: it takes "--redis-password SECRET" as short for --redis-password-file,
 * and the secret would then be logged as a missing file. No value is ever repeated in a message. */
#include "sidecar/process/flags.h"

#include <ctype.h>
#include <stdarg.h>

#include "common/text.h"
#include "sidecar/process/must.h"

enum {
    HELP_INDENT = 8,
    HELP_WIDTH = 80,
};

struct variable {
    char name[64];
};

bool flags_refuse(const char *format, ...)
{
    char raw[512], message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    fprintf(stderr, "sidelockd: %s\n", text_escape(text_of(raw), message, sizeof message));
    return false;
}

static struct variable variable_of(const struct flag *flag)
{
    struct variable variable;
    snprintf(variable.name, sizeof variable.name, "SIDELOCK_%s", flag->name);
    for (char *at = variable.name; *at; at++) {
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    }
    return variable;
}

static bool is_named(struct text typed, const char *name)
{
    if (typed.size != strlen(name)) {
        return false;
    }
    for (size_t i = 0; i < typed.size; i++) {
        if ((typed.data[i] == '_' ? '-' : tolower((unsigned char)typed.data[i])) != name[i]) {
            return false;
        }
    }
    return true;
}

static struct text trimmed(const char *string)
{
    struct text text = text_of(string + strspn(string, " \t\r\n"));
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}

/* Any user of the machine can read argv. This covers a URL's user and password, and all that
 * follows the start of its options, in whichever client's form they are. */
static void wipe_credentials(char *urls)
{
    char *scheme_end = strstr(urls, "://"), *at = strrchr(urls, '@');
    char *options = strpbrk(urls, "?={");
    options = options ? options : strstr(urls, " -");
    if (at) {
        char *start = scheme_end && scheme_end < at ? scheme_end + 3 : urls;
        memset(start, '*', (size_t)(at - start));
    }
    if (options) {
        memset(options + 1, '*', strlen(options + 1));
    }
}

static void keep_value(const struct flag *flag, const char *given, char **slot)
{
    char *earlier = *slot;
    bool joined = flag->urls && earlier;
    MUST(asprintf(slot, "%s%s%.*s", joined ? earlier : "", joined ? " " : "",
                  TEXT_ARGS(trimmed(given))) >= 0);
    free(earlier);
}

/* Takes the flag at `**argv`, which has this name, and steps past a value that is the next word. */
static bool take_flag(const struct flag *table, struct text name, char ***argv,
                      struct flag_values *values)
{
    const struct flag *flag = table;
    while (flag->name && !is_named(name, flag->name)) {
        flag++;
    }
    if (!flag->name) {
        struct text typed = {**argv, (size_t)(name.data - **argv) + name.size};
        return flags_refuse("there is no flag %.*s; see sidelockd --help", TEXT_ARGS(typed));
    }
    char *value = **argv + (name.data + name.size - **argv);
    if (*value == '=') {
        value++;
    } else if (*value != '\0') {
        return flags_refuse("--%s and its value are one argument; write --%s=VALUE", flag->name,
                            flag->name);
    } else if (!flag->argument) {
        value = NULL;
    } else if ((*argv)[1] && strncmp((*argv)[1], "--", 2) != 0) {
        value = *++*argv;
    } else {
        return flags_refuse("--%s needs a value; write --%s %s", flag->name, flag->name,
                            flag->argument);
    }
    keep_value(flag, value ? value : "true", &values->texts[flag - table]);
    if (value && flag->urls) {
        wipe_credentials(value);
    }
    return true;
}

static enum flags_outcome take_arguments(const struct flag *table, char **argv,
                                         struct flag_values *values)
{
    for (char **word = argv + 1; *word; word++) {
        size_t dashes = strspn(*word, "-");
        struct text name = {*word + dashes, strcspn(*word + dashes, "=: \t\r\n")};
        if (is_named(name, "help") || is_named(name, "h")) {
            return FLAGS_HELP;
        }
        if (is_named(name, "version") || is_named(name, "v")) {
            return FLAGS_VERSION;
        }
        if (dashes == 0 || name.size == 0) {
            flags_refuse("argument %d is not a flag; write --flag=VALUE, and see sidelockd --help",
                         (int)(word - argv));
            return FLAGS_REFUSED;
        }
        if (!take_flag(table, name, &word, values)) {
            return FLAGS_REFUSED;
        }
    }
    return FLAGS_READ;
}

static bool apply(const struct flag *flag, char **given, char **fallback, void *settings)
{
    struct variable variable = variable_of(flag);
    const char *inherited = *given ? NULL : getenv(variable.name);
    if (inherited) {
        keep_value(flag, inherited, given);
    }
    if (*given && **given == '\0' && !flag->takes_empty) {
        free(*given);
        *given = NULL;
    }
    if (!*given && flag->fallback) {
        keep_value(flag, flag->fallback, fallback);
    }
    char *text = *given ? *given : *fallback;
    const char *fault = text ? flag->read(text, (char *)settings + flag->offset) : NULL;
    if (fault && inherited) {
        return flags_refuse("%s: %s", variable.name, fault);
    }
    return !fault || flags_refuse("--%s: %s", flag->name, fault);
}

enum flags_outcome flags_read(const struct flag *table, char **argv, struct flag_values *values,
                              void *settings)
{
    enum flags_outcome outcome = take_arguments(table, argv, values);
    for (size_t i = 0; outcome == FLAGS_READ && table[i].name; i++) {
        if (!apply(&table[i], &values->texts[i], &values->defaults[i], settings)) {
            outcome = FLAGS_REFUSED;
        }
    }
    return outcome;
}

void flags_free(struct flag_values *values)
{
    for (size_t i = 0; i < FLAGS_MAX; i++) {
        free(values->texts[i]);
        free(values->defaults[i]);
    }
}

static void print_wrapped(const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        if (length > HELP_WIDTH - HELP_INDENT) {
            const char *space = memrchr(text, ' ', HELP_WIDTH - HELP_INDENT);
            MUST(space);
            length = (size_t)(space - text);
        }
        printf("%*s%.*s\n", HELP_INDENT, "", (int)length, text);
        text += length + (text[length] == ' ');
    }
}

void flags_print_help(const struct flag *table)
{
    for (const struct flag *flag = table; flag->name; flag++) {
        printf("  --%s%s%s\n", flag->name, flag->argument ? " " : "",
               flag->argument ? flag->argument : "");
        print_wrapped(flag->help);
        if (flag->fallback) {
            printf("%*sDefault: %s\n", HELP_INDENT, "", flag->fallback);
        }
    }
    printf("  --help\n%*sShow this help.\n", HELP_INDENT, "");
    printf("  --version\n%*sShow the version.\n", HELP_INDENT, "");
}

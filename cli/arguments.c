#include "cli/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/output.h"
#include "common/duration.h"
#include "common/socket_path.h"

#define TOKEN_MAX ((UINT64_C(1) << 53) - 1)
#define MAX_HOLD_MIN_MS 100
#define TOP_LIMIT_MAX 100
#define EN_DASH "\xe2\x80\x93"
#define EM_DASH "\xe2\x80\x94"

/* An option with a short form has that letter as its key. */
enum {
    KEY_OPERAND = 1,
    KEY_LONG_ONLY = 256,
    KEY_PERMITS,
    KEY_MIN_HOLD,
    KEY_MAX_HOLD,
    KEY_CRASH_DELAY,
    KEY_ONCE,
    KEY_VALUE,
    KEY_NAME,
    KEY_JSON,
    KEY_WATCH,
    KEY_LIMIT,
    KEY_IF_TOKEN,
    KEY_REDIS,
    KEY_FORGET_OLD_VERSION,
    KEY_SOCKET,
};

static const struct known_option {
    unsigned set; /* 0 for every command */
    int key;
    const char *name;
    const char *value;
    const char *help; /* NULL for another spelling, as flock has it */
} known_options[] = {
    {OPTIONS_RUN, 'n', "nonblock", NULL, "try once, and do not wait"},
    {OPTIONS_RUN, 'n', "nonblocking", NULL, NULL},
    {OPTIONS_RUN, 'n', "nb", NULL, NULL},
    {OPTIONS_RUN, 'w', "wait", "D", "wait at most this long (default: forever)"},
    {OPTIONS_RUN, 'w', "timeout", "D", NULL},
    {OPTIONS_RUN, 'E', "conflict-exit-code", "CODE", "exit with this when busy (default: 75)"},
    {OPTIONS_RUN, 'x', "exclusive", NULL, "be the only holder (the default)"},
    {OPTIONS_RUN, 'e', "exclusive", NULL, NULL},
    {OPTIONS_RUN, 's', "shared", NULL, "overlap with other shared holders"},
    {OPTIONS_RUN, KEY_PERMITS, "permits", "N", "be one of at most N holders"},
    {OPTIONS_RUN, KEY_MIN_HOLD, "min-hold", "D", "keep the lock closed this long after the grant"},
    {OPTIONS_RUN, KEY_MAX_HOLD, "max-hold", "D", "stop the command this long after the grant"},
    {OPTIONS_RUN, KEY_CRASH_DELAY, "crash-delay", "D", "keep it closed this long after a kill"},
    {OPTIONS_RUN, KEY_ONCE, "once", "D",
     "succeed once in the fleet within D; others\nwait, take over if it fails, or exit with 0"},
    {OPTIONS_RUN, KEY_VALUE, "value", "TEXT", "show TEXT with the holder, as its address"},
    {OPTIONS_RUN, 'o', "close", NULL, "let go of what the command leaves running"},
    {OPTIONS_RUN, KEY_NAME, "name", "NAME", "a lock name, which may begin with a dash"},
    {OPTIONS_RUN, 'c', "command", "TEXT", "run TEXT with /bin/sh, in place of -- CMD"},
    {OPTIONS_RUN, 'q', "quiet", NULL, "say nothing about a busy lock or a done job"},
    {OPTIONS_STATUS, KEY_WATCH, "watch", NULL, "show it again every second"},
    {OPTIONS_TOP, KEY_LIMIT, "limit", "N", "names in each list (default: 10)"},
    {OPTIONS_REVOKE, KEY_IF_TOKEN, "if-token", "N", "only from the holder with this token"},
    {OPTIONS_HEALTH, KEY_REDIS, "redis", NULL, "also require that Redis can grant locks"},
    {OPTIONS_PODS, KEY_FORGET_OLD_VERSION, "forget-0.1", NULL,
     "say that the last sidecar of 0.1 has gone"},
    {OPTIONS_JSON, KEY_JSON, "json", NULL, "print JSON, one object a line"},
    {OPTIONS_SOCKET, KEY_SOCKET, "socket", "PATH",
     "default: $SIDELOCK_SOCKET, or\n" SOCKET_DEFAULT},
    {0, 'h', "help", NULL, "show this help"},
    {0, 'V', "version", NULL, "show the version"},
};

enum {
    OPTION_COUNT = sizeof known_options / sizeof *known_options
};

struct parser {
    const struct command *command;
    struct arguments *arguments;
    bool has_separator; /* `--` is among the words */
    bool tries_once, has_wait, exclusive;
};

static bool takes(const struct command *command, const struct known_option *option)
{
    return option->set == 0 || (command->options & option->set);
}

static void show_option(const struct known_option *option)
{
    enum {
        HELP_COLUMN = 33
    };
    int used = option->key < KEY_LONG_ONLY ? printf("  -%c, ", option->key) : printf("      ");
    used += printf("--%s %s", option->name, option->value ? option->value : "");
    for (const char *line = option->help; *line; used = 0) {
        int length = (int)strcspn(line, "\n");
        printf("%*s%.*s\n", HELP_COLUMN - used, "", length, line);
        line += length + (line[length] == '\n');
    }
}

void arguments_show_help(const struct command *command)
{
    printf("Usage: sidelock %s [OPTION]...%s%s\n%s.\n\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        if (takes(command, &known_options[i]) && known_options[i].help) {
            show_option(&known_options[i]);
        }
    }
    printf("\n%s\n", command->notes);
    output_flush();
    exit(EXIT_SUCCESS);
}

void arguments_show_version(void)
{
    puts("sidelock " SIDELOCK_VERSION);
    output_flush();
    exit(EXIT_SUCCESS);
}

__attribute__((format(printf, 2, 3))) static _Noreturn void refuse(const struct parser *parser,
                                                                   const char *format, ...)
{
    char cause[MESSAGE_SIZE / 2];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    output_say("%s (see 'sidelock %s --help')", cause, parser->command->name);
    exit(EXIT_USAGE);
}

static const char *name_of(int key)
{
    const struct known_option *option = known_options;
    while (option->key != key) {
        option++;
    }
    return option->name;
}

static uint64_t read_number(const struct parser *parser, int key, uint64_t least, uint64_t most)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(optarg, &end, 10);
    bool has_digits = end != optarg && !strchr(optarg, '-');
    while (isspace((unsigned char)*end)) {
        end++;
    }
    if (!has_digits || *end || errno || number < least || number > most) {
        refuse(parser, "--%s '%.64s': give a whole number from %" PRIu64 " to %" PRIu64,
               name_of(key), optarg, least, most);
    }
    return number;
}

static int64_t read_milliseconds(const struct parser *parser, int key, int64_t least)
{
    nanos duration;
    const char *fault = duration_parse(optarg, &duration);
    if (fault) {
        refuse(parser, "--%s '%.64s': %s", name_of(key), optarg, fault);
    }
    if (duration < least * MILLISECOND) {
        refuse(parser, "--%s '%.64s': give at least %" PRId64 "ms", name_of(key), optarg, least);
    }
    return (duration + MILLISECOND - 1) / MILLISECOND;
}

static const char *read_value(const struct parser *parser)
{
    const char *fault = value_fault(text_of(optarg));
    if (fault) {
        refuse(parser, "--value: %s", fault);
    }
    return optarg;
}

static void add_operand(struct parser *parser, const char *operand)
{
    struct arguments *arguments = parser->arguments;
    size_t size = strlen(operand);
    if (size > 0 && operand[size - 1] == '\r') {
        output_say("'%.64s' ends with a carriage return, which makes it another name; if it came "
                   "from a file, save that with LF line endings",
                   operand);
    }
    if (arguments->operand_count < parser->command->most) {
        arguments->operands[arguments->operand_count++] = operand;
    } else if (parser->command->options & OPTIONS_RUN) {
        refuse(parser, "too many lock names; give at most %d", NAMES_PER_LEASE_MAX);
    } else {
        refuse(parser, "unexpected argument '%.64s'", operand);
    }
}

/* `run` takes several names, so a word that was meant as something else would become one. */
static void check_meant_as_name(const struct parser *parser, const char *word)
{
    if (text_starts_with(text_of(word), text_of(EN_DASH)) ||
        text_starts_with(text_of(word), text_of(EM_DASH))) {
        refuse(parser,
               "'%.64s' begins with a typographic dash; type - or -- in its place, or use --name",
               word);
    }
    /* flock takes its command with no `--`. Stop before the command's options are read as ours. */
    if (!parser->has_separator && parser->arguments->operand_count > 0) {
        refuse(parser, "put -- between the lock names and the command, as in: "
                       "sidelock run NAME -- CMD");
    }
}

static void apply_run_option(struct parser *parser, int key)
{
    struct arguments *arguments = parser->arguments;
    switch (key) {
    case 'n':
        parser->tries_once = true;
        arguments->wait_ms = 0;
        break;
    case 'w':
        parser->has_wait = true;
        arguments->wait_ms = read_milliseconds(parser, key, 0);
        break;
    case 'E':
        arguments->busy_status = (int)read_number(parser, key, 0, UINT8_MAX);
        break;
    case 's':
        arguments->lock.shared = true;
        break;
    case KEY_PERMITS:
        arguments->lock.permits = (uint32_t)read_number(parser, key, 1, PERMITS_MAX);
        break;
    case KEY_MIN_HOLD:
        arguments->lock.min_hold_ms = read_milliseconds(parser, key, 0);
        break;
    case KEY_MAX_HOLD:
        arguments->lock.max_hold_ms = read_milliseconds(parser, key, MAX_HOLD_MIN_MS);
        break;
    case KEY_CRASH_DELAY:
        arguments->lock.crash_delay_ms = read_milliseconds(parser, key, 0);
        break;
    case KEY_ONCE:
        arguments->lock.once_ms = read_milliseconds(parser, key, 1);
        break;
    case KEY_VALUE:
        arguments->lock.value = read_value(parser);
        break;
    case KEY_NAME:
        add_operand(parser, optarg);
        break;
    case 'c':
        arguments->script = optarg;
        break;
    case 'o':
        arguments->spares_leftovers = true;
        break;
    case 'q':
        arguments->quiet = true;
        break;
    default: /* -x and -e */
        parser->exclusive = true;
    }
}

static void apply_option(struct parser *parser, int key, const char *word)
{
    struct arguments *arguments = parser->arguments;
    switch (key) {
    case 'h':
        arguments_show_help(parser->command);
    case 'V':
        arguments_show_version();
    case '?':
        refuse(parser, "%s does not take '%.64s'", parser->command->name, word);
    case ':':
        refuse(parser, "%.64s needs a value", word);
    case KEY_OPERAND:
        if (parser->command->options & OPTIONS_RUN) {
            check_meant_as_name(parser, optarg);
        }
        add_operand(parser, optarg);
        break;
    case KEY_SOCKET:
        arguments->socket = optarg;
        break;
    case KEY_JSON:
        arguments->json = true;
        break;
    case KEY_WATCH:
        arguments->watch = true;
        break;
    case KEY_REDIS:
        arguments->redis = true;
        break;
    case KEY_FORGET_OLD_VERSION:
        arguments->forget_old_version = true;
        break;
    case KEY_LIMIT:
        arguments->limit = (uint32_t)read_number(parser, key, 1, TOP_LIMIT_MAX);
        break;
    case KEY_IF_TOKEN:
        arguments->if_token = read_number(parser, key, 1, TOKEN_MAX);
        break;
    default:
        apply_run_option(parser, key);
    }
}

void arguments_tidy(char *word)
{
    char *at = word;
    for (; *at != '\0' && *at != '=' && *at != '\r'; at++) {
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    }
    if (strcmp(at, "\r") == 0) {
        *at = '\0';
    }
}

/* Leaves optind after `--`, or at the end. */
static void read_options(struct parser *parser, int argc, char **argv)
{
    struct option longs[OPTION_COUNT + 1] = {0};
    char shorts[2 * OPTION_COUNT + 3] = "-:"; /* operands in their place; no messages */
    size_t long_count = 0;
    for (const struct known_option *each = known_options; each < known_options + OPTION_COUNT;
         each++) {
        if (!takes(parser->command, each)) {
            continue;
        }
        int has_value = each->value ? required_argument : no_argument;
        longs[long_count++] = (struct option){each->name, has_value, NULL, each->key};
        if (each->key < KEY_LONG_ONLY) {
            sprintf(strchr(shorts, '\0'), "%c%s", each->key, each->value ? ":" : "");
        }
    }
    for (;;) {
        char *word = argv[optind];
        if (word && strncmp(word, "--", 2) == 0) {
            arguments_tidy(word);
        }
        int key = getopt_long(argc, argv, shorts, longs, NULL);
        if (key == -1) {
            return;
        }
        apply_option(parser, key, word);
    }
}

static void check_run(const struct parser *parser)
{
    const struct arguments *arguments = parser->arguments;
    if (arguments->operand_count == 0) {
        refuse(parser, "a lock name is missing, as in: sidelock run NAME -- CMD");
    }
    if (!arguments->script && !arguments->program[0]) {
        refuse(parser, "the command is missing, as in: sidelock run NAME -- CMD");
    }
    if (arguments->script && arguments->program[0]) {
        refuse(parser, "give the command either with -c or after --, not both");
    }
    if (parser->tries_once && parser->has_wait) {
        refuse(parser, "-n does not wait and -w does; give one of them");
    }
    if (parser->exclusive + arguments->lock.shared + (arguments->lock.permits > 0) > 1) {
        refuse(parser, "a lock has one mode; give one of -x, -s and --permits");
    }
    if (arguments->lock.once_ms > 0 &&
        (arguments->operand_count > 1 || arguments->lock.shared || arguments->lock.permits > 0)) {
        refuse(parser, "--once is for one exclusive name; give it without -s and --permits, and "
                       "with one name");
    }
}

void arguments_parse(const struct command *command, int argc, char **argv,
                     struct arguments *arguments)
{
    *arguments = (struct arguments){
        .wait_ms = SIDELOCK_FOREVER, .busy_status = EXIT_BUSY, .lock = SIDELOCK_LOCK_OPTIONS_INIT};
    struct parser parser = {.command = command, .arguments = arguments};
    for (int i = 1; i < argc; i++) {
        parser.has_separator |= strcmp(argv[i], "--") == 0;
    }
    read_options(&parser, argc, argv);
    if (command->options & OPTIONS_RUN) {
        arguments->program = argv + optind;
        check_run(&parser);
        return;
    }
    while (optind < argc) {
        add_operand(&parser, argv[optind++]);
    }
    if (arguments->operand_count < command->fewest) {
        refuse(&parser, "%s needs a %s", command->name, command->operands);
    }
}

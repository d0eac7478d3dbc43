/* Runs real sidecars through seeded faults on virtual time, and checks the promises at every step.
 * See USAGE. */
#include "sidecar/process/must.h"
#include "tests/simulation/faults/faults.h"
#include "tests/simulation/redis/script.h"
#include "tests/simulation/run.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#define USAGE                                                                                      \
    "usage: simulation [OPTION...] FIRST_SEED COUNT   many runs, with a tally of what happened\n"  \
    "       simulation [OPTION...] --trace SEED       one run, with every event\n"                 \
    "  --whole            follow every storm with a calm, which is slower\n"                       \
    "  --jobs             give every fleet values and jobs with once, not one in five\n"           \
    "  --keep-going       report every seed that fails, not only the first\n"                      \
    "  --find RULE        succeed at the first violation of this rule, and fail without one\n"

enum {
    SEEDS_FOR_EVERYTHING = 1000,
};

struct command {
    struct options options;
    uint64_t first, count;
    bool keep_going;
    const char *sought;
};

/* What a child leaves for its parent, also when a sanitizer or the product's own check ends it. */
struct progress {
    uint64_t seed;
    struct tally tally;
    char broken_rule[RULE_SIZE];
};

/* False if something never happened. */
static bool print_tally(const struct tally *tally)
{
    bool complete = true;
#define X(name)                                                                                    \
    printf("%-18s %" PRIu64 "\n", #name, tally->name);                                             \
    complete &= tally->name > 0;
    TALLIES(X)
#undef X
    for (enum fault fault = 0; fault < FAULT_WEATHER; fault++) {
        printf("%-18s %" PRIu64 "\n", fault_name(fault), tally->faults[fault]);
        complete &= tally->faults[fault] > 0;
    }
    return complete;
}

static void run_seeds(const struct command *command, struct progress *progress)
{
    struct scripts *scripts = scripts_new();
    for (; progress->seed < command->first + command->count; progress->seed++) {
        simulate(progress->seed, &command->options, scripts, &progress->tally);
    }
    scripts_free(scripts);
}

/* False if a seed failed, which is then the one in `progress`. */
static bool run_in_child(const struct command *command, struct progress *progress)
{
    progress->broken_rule[0] = '\0';
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        violation_keep_rule(progress->broken_rule);
        run_seeds(command, progress);
        exit(EXIT_SUCCESS);
    }
    int status;
    MUST(child > 0 && waitpid(child, &status, 0) == child);
    return status == 0;
}

static int run_watched(const struct command *command)
{
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(progress != MAP_FAILED);
    uint64_t failures = 0;
    for (progress->seed = command->first; !run_in_child(command, progress); progress->seed++) {
        printf("Replay it with the same options and --trace %" PRIu64 "\n", progress->seed);
        if (command->sought && strcmp(command->sought, progress->broken_rule) == 0) {
            return EXIT_SUCCESS;
        }
        if (!command->sought && !command->keep_going) {
            return EXIT_FAILURE;
        }
        failures++;
    }
    if (command->sought) {
        printf("No seed broke the rule of %s.\n", command->sought);
        return EXIT_FAILURE;
    }
    const struct options *options = &command->options;
    bool is_restricted = options->topologies || options->runs || options->faults;
    if (!print_tally(&progress->tally) && command->count >= SEEDS_FOR_EVERYTHING &&
        !is_restricted) {
        puts("Something above never happened, so it was not tested.");
        return EXIT_FAILURE;
    }
    printf("%" PRIu64 " of %" PRIu64 " seeds kept the promises.\n", command->count - failures,
           command->count);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* --- The command line --- */

/* An option that takes names with commas between them. */
struct choice {
    const char *option;
    const char *const *names;
    unsigned count;
    uint64_t *mask;
};

static bool read_choice(const struct choice *choice, char *list)
{
    for (const char *name; (name = strsep(&list, ","));) {
        unsigned i = 0;
        while (i < choice->count && strcmp(name, choice->names[i]) != 0) {
            i++;
        }
        if (i == choice->count) {
            fprintf(stderr, "simulation: --%s has no \"%s\"\n", choice->option, name);
            return false;
        }
        *choice->mask |= UINT64_C(1) << i;
    }
    return true;
}

static bool read_number(const char *word, uint64_t *number)
{
    char *end;
    *number = strtoull(word, &end, 10);
    return end != word && *end == '\0';
}

static bool read_command(struct command *command, const struct choice choices[3], int count,
                         char **words)
{
    const struct option known[] = {
        {choices[0].option, required_argument, NULL, 0},
        {choices[1].option, required_argument, NULL, 1},
        {choices[2].option, required_argument, NULL, 2},
        {"trace", no_argument, NULL, 't'},
        {"whole", no_argument, NULL, 'w'},
        {"jobs", no_argument, NULL, 'j'},
        {"keep-going", no_argument, NULL, 'k'},
        {"find", required_argument, NULL, 'f'},
        {0},
    };
    for (int option; (option = getopt_long(count, words, "", known, NULL)) != -1;) {
        command->options.tracing |= option == 't';
        command->options.whole |= option == 'w';
        command->options.jobs |= option == 'j';
        command->keep_going |= option == 'k';
        command->sought = option == 'f' ? optarg : command->sought;
        if (option == '?' || (option < 3 && !read_choice(&choices[option], optarg))) {
            return false;
        }
    }
    bool one = command->options.tracing;
    return count - optind == (one ? 1 : 2) && read_number(words[optind], &command->first) &&
           read_number(one ? "1" : words[optind + 1], &command->count);
}

static void print_usage(const struct choice choices[3])
{
    fputs(USAGE, stderr);
    for (const struct choice *choice = choices; choice < choices + 3; choice++) {
        fprintf(stderr, "  --%s A,B   only these, of:", choice->option);
        for (unsigned i = 0; i < choice->count; i++) {
            fprintf(stderr, "%s%s", i % 8 == 0 ? "\n        " : " ", choice->names[i]);
        }
        fputc('\n', stderr);
    }
}

int main(int count, char **words)
{
    const char *fault_names[FAULTS];
    for (enum fault fault = 0; fault < FAULTS; fault++) {
        fault_names[fault] = fault_name(fault);
    }
    struct command command = {0};
    const struct choice choices[] = {
        {"topologies", topology_names, TOPOLOGIES, &command.options.topologies},
        {"runs", run_names, RUNS, &command.options.runs},
        {"faults", fault_names, FAULTS, &command.options.faults},
    };
    setlinebuf(stdout);
    if (!read_command(&command, choices, count, words)) {
        print_usage(choices);
        return EX_USAGE;
    }
    if (command.options.tracing) {
        run_seeds(&command, &(struct progress){.seed = command.first});
        return EXIT_SUCCESS;
    }
    return run_watched(&command);
}

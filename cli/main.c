/* sidelock: finds the command, and hands it its arguments. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"

#define REPORTS (OPTIONS_SOCKET | OPTIONS_JSON)

static const struct command commands[] = {
    {"run", "NAME... -- CMD [ARG]...", 1, NAMES_PER_LEASE_MAX, OPTIONS_SOCKET | OPTIONS_RUN,
     "Run a command while holding a lock",
     "Several names are taken all or none. D is like 250ms, 1.5s or 1m30s.\n"
     "CMD gets SIDELOCK_NAME and SIDELOCK_FENCING_TOKEN. If the lock is lost, CMD and\n"
     "all that it started get TERM and then KILL before anybody else is granted it.\n"
     "Exits as CMD does, or with 75 busy, 69 unavailable, 74 lost, 64 usage.",
     .act = command_run},
    {"status", "", 0, 0, REPORTS | OPTIONS_STATUS,
     "Show this sidecar's leases and waiters, and its Redis",
     "For the locks of the whole fleet, use 'sidelock list'.", .ask = command_status},
    {"top", "", 0, 0, REPORTS | OPTIONS_TOP,
     "Show this sidecar's most contended and longest-held names",
     "It adds up the waits and leases that go on, and those that ended in the last\n"
     "five to ten minutes.",
     .ask = command_top},
    {"inspect", "NAME", 1, 1, REPORTS, "Show who holds a lock, anywhere in the fleet",
     "Exits with 0 whether the lock is held or free.", .ask = command_inspect},
    {"list", "[PREFIX]", 0, 1, REPORTS, "Show the held locks of the whole fleet",
     "With PREFIX, only names that begin with that text. It is not a pattern.",
     .ask = command_list},
    {"watch", "NAME", 1, 1, REPORTS, "Print a lock's holders now, and whenever they change",
     "It goes on until it is interrupted, also while Redis or the sidecar is away.",
     .ask = command_watch},
    {"revoke", "NAME", 1, 1, REPORTS | OPTIONS_REVOKE, "Take a lock away from its holders",
     "They are told at once, and the lock is free when they have stopped, or within\n"
     "a TTL. It also clears a --min-hold or a --crash-delay, and lets a job with\n"
     "--once run again.\n"
     "Exits with 1 if there was nobody to take it from.",
     .ask = command_revoke},
    {"pods", "", 0, 0, REPORTS | OPTIONS_PODS, "Show the sidecars that use this Redis",
     "After a restart or failover of Redis, grants wait for the pods that are awaited.\n"
     "Where version 0.1 has run they wait for the whole --settle, until --forget-0.1.",
     .ask = command_pods},
    {"health", "", 0, 0, OPTIONS_SOCKET | OPTIONS_HEALTH, "Check that the sidecar answers",
     "Exits with 0 if so, and otherwise with 69.", .ask = command_health},
    {"doctor", "", 0, 0, REPORTS, "Examine Redis, and say which promises hold on it",
     "Exits with 1 if locks cannot work. Warnings leave the status at 0.", .ask = command_doctor},
    {"install", "DIR", 1, 1, 0, "Copy this program to DIR/sidelock",
     "It is a static program, so the copy runs in any image that mounts DIR.",
     .act = command_install},
};

enum {
    COMMAND_COUNT = sizeof commands / sizeof *commands
};

static _Noreturn void show_commands(FILE *out, int status)
{
    fputs("Usage: sidelock COMMAND [OPTION]... [ARGUMENT]...\n"
          "Locks that a whole fleet shares, through the sidelockd beside this process.\n\n",
          out);
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
    }
    fputs("\nFor example: sidelock run -w 30s migrations -- ./migrate\n\n"
          "'sidelock COMMAND --help' shows a command's options; --version the version.\n",
          out);
    output_flush();
    exit(status);
}

static const struct command *find_command(char *word)
{
    arguments_tidy(word);
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(word, commands[i].name) == 0) {
            return &commands[i];
        }
    }
    output_say("'%.64s' is not a command; begin with one of these", word);
    show_commands(stderr, EXIT_USAGE);
}

static bool is_request(const char *word, const char *name, const char *short_form)
{
    return strcmp(word, short_form) == 0 ||
           strcmp(word + (strncmp(word, "--", 2) == 0 ? 2 : 0), name) == 0;
}

/* Moves the command's name to argv[1], as --socket may come before it. */
static const struct command *choose_command(int argc, char **argv)
{
    int at = 1;
    while (at < argc && text_starts_with(text_of(argv[at]), text_of("--socket"))) {
        at += strchr(argv[at], '=') ? 1 : 2;
    }
    if (at >= argc) {
        show_commands(stderr, EXIT_USAGE);
    }
    char *word = argv[at];
    arguments_tidy(word);
    if (is_request(word, "version", "-v")) {
        arguments_show_version();
    }
    if (is_request(word, "help", "-h")) {
        if (at + 1 < argc) {
            arguments_show_help(find_command(argv[at + 1]));
        }
        show_commands(stdout, EXIT_SUCCESS);
    }
    memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof *argv);
    argv[1] = word;
    return find_command(word);
}

/* If stdout or stderr was closed, a socket would get its number, and our text would go there. */
static void occupy_standard_descriptors(void)
{
    int descriptor;
    do {
        descriptor = open("/", O_PATH | O_CLOEXEC);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0) {
        close(descriptor);
    }
}

static void end_by_signal(int number)
{
    _exit(EXIT_SIGNAL_BASE + number);
}

static int ask_sidecar(const struct command *command, const struct arguments *arguments)
{
    if (getpid() == 1) { /* which gets only the signals that it handles */
        signal(SIGINT, end_by_signal);
        signal(SIGTERM, end_by_signal);
    }
    sidelock *handle;
    sidelock_result result = sidelock_open(&handle, arguments->socket);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    int status = command->ask(handle, arguments);
    sidelock_close(handle);
    return status;
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    const struct command *command = choose_command(argc, argv);
    struct arguments arguments;
    arguments_parse(command, argc - 1, argv + 1, &arguments);
    int status = command->ask ? ask_sidecar(command, &arguments) : command->act(&arguments);
    output_flush();
    return status;
}

/* The commands. Each returns the program's exit status. */
#ifndef SIDELOCK_CLI_COMMANDS_H
#define SIDELOCK_CLI_COMMANDS_H

#include "cli/arguments.h"

int command_run(const struct arguments *arguments);
int command_install(const struct arguments *arguments);

int command_status(sidelock *handle, const struct arguments *arguments);
int command_top(sidelock *handle, const struct arguments *arguments);
int command_health(sidelock *handle, const struct arguments *arguments);
int command_doctor(sidelock *handle, const struct arguments *arguments);

int command_pods(sidelock *handle, const struct arguments *arguments);
int command_inspect(sidelock *handle, const struct arguments *arguments);
int command_list(sidelock *handle, const struct arguments *arguments);
int command_watch(sidelock *handle, const struct arguments *arguments);
int command_revoke(sidelock *handle, const struct arguments *arguments);

#endif

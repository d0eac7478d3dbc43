/* What reports call a `run`: "run:backup.sh[4711]", or "run:python3 report.py[4711]". */
#ifndef SIDELOCK_CLI_RUN_LABEL_H
#define SIDELOCK_CLI_RUN_LABEL_H

#include "cli/run/run.h"

/* The whole fleet can read it, and arguments may hold secrets. So it has only the names of files.
 */
void label_describe(const struct run *run, char label[LABEL_SIZE_MAX]);

#endif

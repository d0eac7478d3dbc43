/* Reports as JSON. Each function prints one object on one line of stdout, in ASCII. */
#ifndef SIDELOCK_CLI_JSON_H
#define SIDELOCK_CLI_JSON_H

#include "client/sidelock.h"

void json_print_status(const sidelock_status_report *status);
void json_print_lock(const sidelock_lock_report *lock);
void json_print_list(const sidelock_list_report *list);
void json_print_pods(const sidelock_pods_report *report);
void json_print_diagnosis(const sidelock_diagnosis *diagnosis);
void json_print_revoked(const char *name, uint32_t count);

/* Stands in a stream of reports for the time when there is none. */
void json_print_unavailable(const char *cause);

#endif

/* Reports as JSON. Each is one object on one line of stdout, in ASCII. */
#ifndef SIDELOCK_CLI_JSON_H
#define SIDELOCK_CLI_JSON_H

#include "client/sidelock.h"

/* A status or a list is printed as it comes: its beginning, each entry, and the end. One that is
 * not complete is left unclosed, so that no parser takes it for the whole. */
void json_begin_status(const sidelock_status_report *status);
void json_add_lease(const sidelock_lease_report *lease, bool is_first);
void json_begin_list(void);
void json_add_lock(const sidelock_lock_report *lock, bool is_first);
void json_end_listing(bool is_complete);

void json_print_lock(const sidelock_lock_report *lock);
void json_print_top(const sidelock_top_report *report);
void json_print_pods(const sidelock_pods_report *report);
void json_print_diagnosis(const sidelock_diagnosis *diagnosis);
void json_print_revoked(const char *name, uint32_t count);

/* Stands in a stream of reports for the time when there is none. */
void json_print_unavailable(const char *cause);

#endif

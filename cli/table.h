/* Columns of escaped text, aligned by their width on a terminal. A long table is printed as it is
 * filled, so a column may widen on the way down. */
#ifndef SIDELOCK_CLI_TABLE_H
#define SIDELOCK_CLI_TABLE_H

#include <stddef.h>

enum {
    TABLE_COLUMNS_MAX = 12
};

struct table {
    size_t column_count;
    int widths[TABLE_COLUMNS_MAX];
    char **cells; /* row after row */
    size_t cell_count, capacity, size;
};

/* `headings` ends with NULL. */
struct table table_new(const char *const *headings);

/* Fills the next cell; a full row starts another. An empty cell shows as "-". */
void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints the rest of the table on stdout, and frees it. */
void table_finish(struct table *table);

#endif

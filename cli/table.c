#include "cli/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "cli/output.h"

enum {
    GAP = 2,
    /* A wider cell pushes only its own row along, so that one long name cannot pad every row. */
    ALIGNED_WIDTH_MAX = 128,
    HELD_BACK_SIZE_MAX = 1024 * 1024,
    CELL_OVERHEAD = 32, /* its pointer, and what malloc adds */
};

/* Not wcwidth: that needs a locale, which a bare image does not have. */
static int width_of(const char *cell)
{
    int width = 0;
    for (const uint8_t *at = (const uint8_t *)cell; *at;) {
        int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate(at, -1, &code);
        width += size > 0 ? utf8proc_charwidth(code) : 1;
        at += size > 0 ? size : 1;
    }
    return width;
}

static void print_rows(struct table *table)
{
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;
        const char *cell = *table->cells[i] ? table->cells[i] : "-";
        if (column + 1 == table->column_count) {
            puts(cell);
        } else {
            int padding = table->widths[column] - width_of(cell);
            printf("%s%*s", cell, GAP + (padding > 0 ? padding : 0), "");
        }
        free(table->cells[i]);
    }
    table->cell_count = table->size = 0;
}

struct table table_new(const char *const *headings)
{
    struct table table = {0};
    do {
        table.column_count++;
    } while (headings[table.column_count]);
    for (size_t i = 0; i < table.column_count; i++) {
        table_add(&table, "%s", headings[i]);
    }
    return table;
}

void table_add(struct table *table, const char *format, ...)
{
    if (table->cell_count == table->capacity) {
        table->capacity = 2 * table->capacity + TABLE_COLUMNS_MAX;
        table->cells = output_need(reallocarray(table->cells, table->capacity, sizeof(char *)));
    }
    va_list values;
    va_start(values, format);
    char *cell = output_format(format, values);
    va_end(values);

    int width = width_of(cell);
    int *widest = &table->widths[table->cell_count % table->column_count];
    if (width > *widest && width <= ALIGNED_WIDTH_MAX) {
        *widest = width;
    }
    table->cells[table->cell_count++] = cell;
    table->size += strlen(cell) + CELL_OVERHEAD;
    if (table->size >= HELD_BACK_SIZE_MAX && table->cell_count % table->column_count == 0) {
        print_rows(table);
    }
}

void table_finish(struct table *table)
{
    print_rows(table);
    free(table->cells);
    *table = (struct table){0};
}

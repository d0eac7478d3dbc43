/* cmocka, after the headers that it needs. */
#ifndef SIDELOCK_TESTS_UNIT_H
#define SIDELOCK_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define assert_contains(text, part) assert_non_null(strstr((text) ? (text) : "", part))

#endif

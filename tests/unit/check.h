/* unit/check.h: cmocka with the headers it needs, and checks that print our error messages. */
#ifndef NPUC_TESTS_CHECK_H
#define NPUC_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/status.h"

/* Fails the test, showing the message in `err`, unless `status` is NPUC_OK. */
#define assert_ok(status, err) check_ok(status, err, __FILE__, __LINE__)
/* Fails the test, showing both texts, unless `part` occurs in `text`. */
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

void check_ok(npuc_status status, const npuc_error *err, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);

#endif

#include "unit/check.h"

#include <string.h>

void check_ok(npuc_status status, const npuc_error *err, const char *file, int line)
{
    if (status == NPUC_OK)
        return;
    print_error("unexpected failure: %s\n", err->message);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part) != NULL)
        return;
    print_error("\"%s\" does not contain \"%s\"\n", text, part);
    _fail(file, line);
}

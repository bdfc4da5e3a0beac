/* prebuild_views.h: the table and the JUnit XML of a prebuild. Both are made from its JSON report alone. */
#ifndef NPUC_CLI_PREBUILD_VIEWS_H
#define NPUC_CLI_PREBUILD_VIEWS_H

#include "formats/json.h"

void cli_prebuild_write_table(const cJSON *report, npuc_buffer *text);
void cli_prebuild_write_junit(const cJSON *report, npuc_buffer *xml);

#endif

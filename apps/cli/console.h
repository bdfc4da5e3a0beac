/* console.h: messages and progress on stderr, and users' text on stdout. */
#ifndef NPUC_CLI_CONSOLE_H
#define NPUC_CLI_CONSOLE_H

#include "formats/json.h"

typedef struct cli_console {
    bool is_terminal;
    bool shows_progress; /* a line of progress is on the screen */
} cli_console;

/* Progress is shown only on a terminal. */
npuc_log cli_console_open(cli_console *console);

/* Erases the line of progress. Call it before printing a result. */
void cli_clear_progress(const npuc_log *log);

void cli_print_error(const npuc_log *log, const npuc_error *err);

/* Prints text that came from a file, without control characters, padded to `width`. */
void cli_print_text(const char *text, int width);

NPUC_MUST_USE npuc_status cli_print_json(const cJSON *root, npuc_error *err);

#endif

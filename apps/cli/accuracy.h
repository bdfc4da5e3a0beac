/* accuracy.h: counting how often two folders of results name the labelled class. */
#ifndef NPUC_CLI_ACCURACY_H
#define NPUC_CLI_ACCURACY_H

#include "cli.h"
#include "formats/labels.h"
#include "formats/npy.h"

enum {
    CLI_BASELINE,
    CLI_OTHER,
    CLI_SIDE_COUNT
};

typedef struct cli_accuracy {
    const char *path;
    npuc_labels labels; /* in the order of the results */
    size_t sample_count;
    size_t top1[CLI_SIDE_COUNT], top5[CLI_SIDE_COUNT];
} cli_accuracy;

/* Reads --labels for the result files `names`, which are in natural order. */
NPUC_MUST_USE npuc_status cli_accuracy_open(cli_arguments *arguments, const npuc_names *names,
                                            cli_accuracy *out_accuracy, npuc_error *err);

/* Call it for each file in turn. Of the files that `npuc run` writes, only first outputs count. */
NPUC_MUST_USE npuc_status cli_accuracy_add(cli_accuracy *accuracy, const char *name,
                                           const npuc_array scores[CLI_SIDE_COUNT], npuc_error *err);

/* Fails unless there was one sample for each label. */
NPUC_MUST_USE npuc_status cli_accuracy_check(const cli_accuracy *accuracy, npuc_error *err);
void cli_accuracy_print(const cli_accuracy *accuracy);

#endif

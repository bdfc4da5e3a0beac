/* against.h: npuc verify --against, which compares a board's dump with the simulator, bit for bit. */
#ifndef NPUC_CLI_AGAINST_H
#define NPUC_CLI_AGAINST_H

#include "cli.h"
#include "pipeline/job.h"

/* Fails with NPUC_GATE_MISSED if a layer differs, and otherwise if the folder is not a whole dump of the job.
 */
NPUC_MUST_USE npuc_status cli_verify_against(cli_arguments *arguments, npuc_job *job, const char *folder,
                                             npuc_error *err);

#endif

/* pipeline/schedule_report.h: the report's `schedule`, and the summary's table of it (docs/scheduling.md). */
#ifndef NPUC_PIPELINE_SCHEDULE_REPORT_H
#define NPUC_PIPELINE_SCHEDULE_REPORT_H

#include "formats/json.h"
#include "pipeline/lowering.h"

/* Adds nothing if the lowering has no NPU stream. */
void npuc_schedule_report_write(const npuc_job *job, const npuc_lowering *lowering, npuc_json_place report);

/* Appends nothing if the report has no schedule. */
void npuc_schedule_summary_write(const cJSON *report, npuc_buffer *text);

#endif

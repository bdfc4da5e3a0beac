/* pipeline/report_calls.h: the report's list of CPU calls, by which time can be shown for each layer. */
#ifndef NPUC_PIPELINE_REPORT_CALLS_H
#define NPUC_PIPELINE_REPORT_CALLS_H

#include "formats/json.h"
#include "pipeline/lowering.h"

/* One entry for each call, in order, named after the source node that has most of its work. */
void npuc_report_cpu_calls(const npuc_graph *graph, const npuc_lowering *lowering, npuc_json_place list);

#endif

#include "log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/vitis_output.h"

/* One write for each line, so that the lines of threads do not mix. */
static void write_line(const char *label, const char *text)
{
    npuc_buffer line = {0};
    npuc_buffer_printf(&line, "%s", label);
    npuc_buffer_append_printable(&line, text);
    npuc_buffer_printf(&line, "\n");
    fputs(npuc_buffer_text(&line), stderr);
    npuc_buffer_release(&line);
}

void ep_log(const ep_settings *settings, ep_log_level level, const char *format, ...)
{
    static const char *const labels[] = {"npuc: error: ", "npuc: warning: ", "npuc: note: ", "npuc: info: "};
    if (level > settings->log_level)
        return;
    char text[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    write_line(labels[level], text);
}

static void relay(void *user, npuc_severity severity, const char *text)
{
    if (severity == NPUC_VERBATIM)
        write_line("", text);
    else if (severity != NPUC_PROGRESS)
        ep_log(user, severity == NPUC_WARNING ? EP_LOG_WARNING : EP_LOG_NOTE, "%s", text);
}

npuc_log ep_log_of_compiler(ep_settings *settings)
{
    return (npuc_log){relay, settings};
}

static void add_count(npuc_buffer *line, const char *device, uint64_t count)
{
    if (count > 0)
        npuc_buffer_printf(line, "%6s%6" PRIu64 " ", device, count);
}

/* The devices are those of vitisai_ep_report.json, and ONNX Runtime's own nodes count as CPU too. */
static void write_vitis_ai_counts(const cJSON *report, size_t left_count, bool runs_on_npu)
{
    uint64_t offloaded = npuc_json_count(report, "operators.offloaded");
    uint64_t subgraphs = npuc_json_count(report, "partition.offloaded");
    npuc_buffer operators = {0}, parts = {0};
    add_count(&operators, "CPU", left_count + npuc_vitis_count(report, "CPU"));
    add_count(&operators, "NPU", offloaded);
    add_count(&operators, "VITIS_EP_CPU", npuc_vitis_count(report, "VITIS_EP_CPU"));
    add_count(&parts, "NPU", subgraphs);
    npuc_buffer_printf(&parts, "Actually running on NPU %6" PRIu64, runs_on_npu ? subgraphs : 0);
    write_line("[Vitis AI EP] No. of Operators :", npuc_buffer_text(&operators));
    write_line("[Vitis AI EP] No. of Subgraphs :", npuc_buffer_text(&parts));
    npuc_buffer_release(&operators);
    npuc_buffer_release(&parts);
}

static void log_cache(const ep_settings *settings, const cJSON *report)
{
    const char *status = npuc_json_text(report, "cache.status"),
               *reason = npuc_json_text(report, "cache.reason");
    const char *folder = npuc_json_text(report, "cache.path");
    if (folder[0] != '\0')
        ep_log(settings, EP_LOG_INFO, "cache %s in %s%s%s", status, folder, reason[0] != '\0' ? ": " : "",
               reason);
}

void ep_log_placement(const ep_settings *settings, const cJSON *report, size_t left_count, const char *device)
{
    log_cache(settings, report);
    bool has_npu_code = npuc_json_count(report, "check.streams") > 0;
    bool is_vitis_ai =
        settings->is_vitis_ai || strcmp(npuc_json_text(report, "partition.label"), "VAIML") == 0;
    if (is_vitis_ai && settings->log_level >= EP_LOG_INFO)
        write_vitis_ai_counts(report, left_count, device != NULL);

    uint64_t subgraphs = npuc_json_count(report, "partition.offloaded");
    uint64_t total = npuc_json_count(report, "operators.total") + left_count;
    if (subgraphs == 0) {
        ep_log(settings, EP_LOG_INFO, "all %" PRIu64 " operators run on the CPU", total);
        return;
    }
    ep_log(settings, EP_LOG_NOTE,
           "%" PRIu64 " of %" PRIu64 " operators are in %" PRIu64
           " subgraph(s) for the NPU of %s, which %s%s",
           npuc_json_count(report, "operators.offloaded"), total, subgraphs, npuc_json_text(report, "target"),
           !has_npu_code    ? "is only planned for: CPU code runs them"
           : device == NULL ? "is simulated on this machine"
                            : "runs them on the ",
           device != NULL ? device : "");
}

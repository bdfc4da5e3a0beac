#include "prebuild_views.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "prebuild_job.h"

static bool has_status(const cJSON *job, const char *status)
{
    return strcmp(npuc_json_text(job, "status"), status) == 0;
}

static void write_figures(const cJSON *job, npuc_buffer *text)
{
    if (npuc_json_at(job, "memory") == NULL) {
        npuc_buffer_printf(text, "%-10s %9s %10s %10s %11s", "-", "-", "-", "-", "-");
        return;
    }
    char latency[32] = "-";
    if (npuc_json_count(job, "estimate.npu_cycles") > 0)
        snprintf(latency, sizeof latency, "%.3f", npuc_json_number(job, "estimate.latency_ms"));
    /* Rounded down, so that 100% means all. */
    npuc_buffer_printf(text, "%-10s %8.1f%% %10s %10s %11s", npuc_json_text(job, "cache.status"),
                       floor(npuc_json_number(job, "offloaded_percent") * 10) / 10,
                       npuc_format_size(npuc_json_count(job, "memory.sram_bytes")).text,
                       npuc_format_size(npuc_json_count(job, "memory.flash_bytes")).text, latency);
}

/* No line starts with a user's text, because CI servers take some beginnings for commands. */
static void write_problems(const cJSON *job, npuc_buffer *text)
{
    NPUC_EACH_JSON (problem, npuc_json_at(job, "problems")) {
        npuc_buffer_printf(text, "  %s: ", npuc_json_text(problem, "gate")[0] != '\0' ? "gate" : "error");
        npuc_buffer_append_printable(text, npuc_json_text(problem, "message"));
        if (npuc_json_text(problem, "hint")[0] != '\0') {
            npuc_buffer_printf(text, "\n    hint: ");
            npuc_buffer_append_printable(text, npuc_json_text(problem, "hint"));
        }
        npuc_buffer_printf(text, "\n");
    }
}

static void write_totals(const cJSON *summary, npuc_buffer *text)
{
    npuc_buffer_printf(text,
                       "\n%" PRIu64 " job(s) in %.1f s: %" PRIu64 " passed, %" PRIu64
                       " missed a gate, %" PRIu64 " failed\n",
                       npuc_json_count(summary, "jobs"), npuc_json_number(summary, "seconds"),
                       npuc_json_count(summary, "passed"), npuc_json_count(summary, "gate_missed"),
                       npuc_json_count(summary, "failed"));
    npuc_buffer_printf(text, "Cache: %" PRIu64 " hit(s), %" PRIu64 " remote hit(s), %" PRIu64 " compiled\n",
                       npuc_json_count(summary, "hits"), npuc_json_count(summary, "remote_hits"),
                       npuc_json_count(summary, "compiled"));
    if (npuc_json_at(summary, "remote") != NULL)
        npuc_buffer_printf(
            text, "Remote cache: %" PRIu64 " upload(s), %" PRIu64 " rejected, %" PRIu64 " error(s)\n",
            npuc_json_count(summary, "remote.uploads"), npuc_json_count(summary, "remote.rejected"),
            npuc_json_count(summary, "remote.errors"));
}

void cli_prebuild_write_table(const cJSON *report, npuc_buffer *text)
{
    size_t width = strlen("target");
    NPUC_EACH_JSON (job, npuc_json_at(report, "jobs"))
        width = strlen(npuc_json_text(job, "target")) > width ? strlen(npuc_json_text(job, "target")) : width;
    npuc_buffer_printf(text, "%-11s %-10s %9s %10s %10s %11s  %-*s  model\n", "result", "cache", "offloaded",
                       "SRAM", "flash", "est. NPU ms", (int)width, "target");
    NPUC_EACH_JSON (job, npuc_json_at(report, "jobs")) {
        const char *target = npuc_json_text(job, "target");
        npuc_buffer_printf(text, "%-11s ", npuc_json_text(job, "status"));
        write_figures(job, text);
        npuc_buffer_printf(text, "  ");
        npuc_buffer_append_printable(text, target);
        npuc_buffer_printf(text, "%*s  ", (int)(width - strlen(target)), "");
        npuc_buffer_append_printable(text, npuc_json_text(job, "name"));
        npuc_buffer_printf(text, "\n");
        write_problems(job, text);
    }
    write_totals(npuc_json_at(report, "summary"), text);
}

/* For an attribute or an element. XML has no way to write most control characters, U+FFFE or U+FFFF. */
static void write_escaped(npuc_buffer *xml, const char *text)
{
    npuc_buffer printable = {0};
    npuc_buffer_append_printable(&printable, text);
    for (const char *c = npuc_buffer_text(&printable); *c != '\0'; c++) {
        if (npuc_starts_with(c, "\xEF\xBF\xBE") || npuc_starts_with(c, "\xEF\xBF\xBF")) {
            npuc_buffer_printf(xml, "&#xFFFD;");
            c += 2;
        } else if (strchr("&<>\"", *c) != NULL) {
            npuc_buffer_printf(xml, "&%s;", *c == '&' ? "amp" : *c == '<' ? "lt" : *c == '>' ? "gt" : "quot");
        } else {
            npuc_buffer_append(xml, c, 1);
        }
    }
    xml->failed |= printable.failed;
    npuc_buffer_release(&printable);
}

static void write_attribute(npuc_buffer *xml, const char *name, const char *value)
{
    npuc_buffer_printf(xml, " %s=\"", name);
    write_escaped(xml, value);
    npuc_buffer_printf(xml, "\"");
}

static void write_line(npuc_buffer *xml, const char *label, const char *text)
{
    if (text[0] == '\0')
        return;
    npuc_buffer_printf(xml, "%s", label);
    write_escaped(xml, text);
    npuc_buffer_printf(xml, "\n");
}

/* A missed gate is a failure, and a job that could not be done an error. Readers show one for each case. */
static void write_verdict(const cJSON *job, npuc_buffer *xml)
{
    const cJSON *problems = npuc_json_at(job, "problems"), *first = npuc_json_first(problems);
    bool is_error = has_status(job, CLI_FAILED);
    const char *element = is_error ? "error" : "failure";
    npuc_buffer_printf(xml, "      <%s", element);
    write_attribute(xml, "type", is_error ? CLI_FAILED : npuc_json_text(first, "gate"));
    write_attribute(xml, "message", npuc_json_text(first, "message"));
    npuc_buffer_printf(xml, ">");
    NPUC_EACH_JSON (problem, problems) {
        write_line(xml, "", npuc_json_text(problem, "message"));
        write_line(xml, "  hint: ", npuc_json_text(problem, "hint"));
    }
    npuc_buffer_printf(xml, "</%s>\n", element);
}

static void write_case(const cJSON *job, npuc_buffer *xml)
{
    npuc_buffer_printf(xml, "    <testcase");
    write_attribute(xml, "classname", npuc_json_text(job, "target"));
    write_attribute(xml, "name", npuc_json_text(job, "name"));
    npuc_buffer_printf(xml, " time=\"%.3f\">\n", npuc_json_number(job, "seconds"));
    if (!has_status(job, CLI_PASSED))
        write_verdict(job, xml);
    npuc_buffer_printf(xml, "      <system-out>");
    write_line(xml, "cache: ", npuc_json_text(job, "cache.status"));
    write_line(xml, "reason: ", npuc_json_text(job, "cache.reason"));
    write_line(xml, "artifact: ", npuc_json_text(job, "cache.artifact"));
    NPUC_EACH_JSON (warning, npuc_json_at(job, "warnings"))
        write_line(xml, "warning: ", warning->valuestring);
    npuc_buffer_printf(xml, "</system-out>\n    </testcase>\n");
}

static void open_suite(const cJSON *summary, const char *start, const char *name, npuc_buffer *xml)
{
    npuc_buffer_printf(xml, "%s", start);
    write_attribute(xml, "name", name);
    npuc_buffer_printf(
        xml, " tests=\"%" PRIu64 "\" failures=\"%" PRIu64 "\" errors=\"%" PRIu64 "\" time=\"%.3f\">\n",
        npuc_json_count(summary, "jobs"), npuc_json_count(summary, "gate_missed"),
        npuc_json_count(summary, "failed"), npuc_json_number(summary, "seconds"));
}

void cli_prebuild_write_junit(const cJSON *report, npuc_buffer *xml)
{
    const cJSON *summary = npuc_json_at(report, "summary");
    npuc_buffer_printf(xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    open_suite(summary, "<testsuites", "npuc prebuild", xml);
    open_suite(summary, "  <testsuite", npuc_json_text(report, "manifest"), xml);
    NPUC_EACH_JSON (job, npuc_json_at(report, "jobs"))
        write_case(job, xml);
    npuc_buffer_printf(xml, "  </testsuite>\n</testsuites>\n");
}

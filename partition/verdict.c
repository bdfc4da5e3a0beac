#include "partition/verdict.h"

#include <stdarg.h>
#include <stdio.h>

static const char *const rule_names[NPUC_RULE_COUNT] = {
    [NPUC_RULE_NONE] = "none",
    [NPUC_RULE_OPERATOR] = "operator",
    [NPUC_RULE_NOT_QUANTIZED] = "not-quantized",
    [NPUC_RULE_DATA_TYPE] = "data-type",
    [NPUC_RULE_QUANTIZATION] = "quantization",
    [NPUC_RULE_WEIGHTS] = "weights",
    [NPUC_RULE_BIAS] = "bias",
    [NPUC_RULE_SHAPE] = "shape",
    [NPUC_RULE_LAYOUT] = "layout",
    [NPUC_RULE_WINDOW] = "window",
    [NPUC_RULE_STRIDE] = "stride",
    [NPUC_RULE_PADDING] = "padding",
    [NPUC_RULE_ACCURACY] = "accuracy",
    [NPUC_RULE_NO_NPU] = "no-npu",
    [NPUC_RULE_FLOAT_BOUNDARY] = "float-boundary",
    [NPUC_RULE_ON_CPU] = "on-cpu",
    [NPUC_RULE_NO_WORK] = "no-work",
    [NPUC_RULE_THRESHOLD] = "threshold",
    [NPUC_RULE_MAX_PARTITIONS] = "max-partitions",
    [NPUC_RULE_COMPILE_ERROR] = "compile-error",
    [NPUC_RULE_BLOCKLIST] = "blocklist",
    [NPUC_RULE_SUBGRAPH_LIST] = "subgraph-list",
    [NPUC_RULE_SUBGRAPH_SIZE] = "subgraph-size",
};

const char *npuc_rule_name(npuc_rule rule)
{
    return rule_names[rule];
}

npuc_verdict npuc_accept(void)
{
    return (npuc_verdict){NPUC_RULE_NONE};
}

npuc_verdict npuc_reject(npuc_rule rule, const char *cure, const char *format, ...)
{
    npuc_verdict verdict = {.rule = rule, .cure = cure};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict.message, sizeof verdict.message, format, arguments);
    va_end(arguments);
    return verdict;
}

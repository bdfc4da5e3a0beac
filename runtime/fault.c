#include "runtime/fault.h"

#include <inttypes.h>

#include "base/status.h"
#include "ethos-u/config.h"

#define COPY_AGAIN "copy the file again, or compile the model again"

static const char *npu_name(uint64_t config_word)
{
    const npuc_ethos_config *config = npuc_ethos_config_by_word((uint32_t)config_word);
    return config != NULL ? config->name : config_word == 0 ? "no NPU" : "an unknown NPU";
}

npuc_status npuc_fault_explain(npuc_fault fault, npuc_error *err)
{
    switch (fault.kind) {
    case NPUC_FAULT_NONE:
        return NPUC_OK;
    case NPUC_FAULT_FOREIGN:
        npuc_error_set(err, NPUC_BAD_ARTIFACT, "not a compiled npuc model");
        return npuc_error_hint(err, "make one with `npuc compile MODEL -o FILE.npuc`");
    case NPUC_FAULT_TRUNCATED:
        npuc_error_set(err, NPUC_BAD_ARTIFACT, "truncated: it has %" PRIu64 " bytes, and needs %" PRIu64,
                       fault.found, fault.wanted);
        return npuc_error_hint(err, COPY_AGAIN);
    case NPUC_FAULT_OVERLONG:
        npuc_error_set(err, NPUC_BAD_ARTIFACT,
                       "damaged: it has %" PRIu64 " bytes, but was written with %" PRIu64, fault.found,
                       fault.wanted);
        return npuc_error_hint(err, COPY_AGAIN);
    case NPUC_FAULT_NEWER:
        npuc_error_set(err, NPUC_BAD_ARTIFACT,
                       "written by a newer npuc: it has format version %" PRIu64
                       ", and this one reads up to %" PRIu64,
                       fault.found, fault.wanted);
        return npuc_error_hint(err, "update npuc, or compile the model again with this version");
    case NPUC_FAULT_CHECKSUM:
        npuc_error_set(err, NPUC_BAD_ARTIFACT, "damaged: its contents do not match its checksum");
        return npuc_error_hint(err, COPY_AGAIN);
    case NPUC_FAULT_INVALID:
        npuc_error_set(err, NPUC_BAD_ARTIFACT, "damaged: %s is not valid (record %" PRIu64 ")", fault.what,
                       fault.found);
        return npuc_error_hint(err, COPY_AGAIN);
    case NPUC_FAULT_MISALIGNED:
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "%s is not aligned to %" PRIu64 " bytes", fault.what,
                         fault.wanted);
    case NPUC_FAULT_TOO_SMALL:
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "%s has %" PRIu64 " bytes, and needs %" PRIu64, fault.what,
                         fault.found, fault.wanted);
    case NPUC_FAULT_WRONG_CPU:
        npuc_error_set(err, NPUC_WRONG_DEVICE, "its CPU code is for %s, and this machine is %s",
                       npuc_cpu_level_name((npuc_cpu_level)fault.wanted),
                       npuc_cpu_level_name((npuc_cpu_level)fault.found));
        return npuc_error_hint(err,
                               "compile the model on this machine with --cpu host, or anywhere with --cpu %s",
                               npuc_cpu_level_name((npuc_cpu_level)fault.found));
    case NPUC_FAULT_WRONG_NPU:
        npuc_error_set(err, NPUC_WRONG_DEVICE,
                       "its NPU code is for %s (configuration 0x%08" PRIX64 "), and the device is %s",
                       npu_name(fault.wanted), fault.wanted, npu_name(fault.found));
        return npuc_error_hint(err, "compile the model again with the device's --target");
    case NPUC_FAULT_DEVICE:
        break;
    }
    return npuc_fail(err, NPUC_BAD_STREAM, "the NPU failed in subgraph '%s'", fault.what);
}

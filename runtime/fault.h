/* runtime/fault.h: puts the freestanding core's refusals into words. */
#ifndef NPUC_RUNTIME_FAULT_H
#define NPUC_RUNTIME_FAULT_H

#include "runtime/core/artifact.h"

/* NPUC_OK for NPUC_FAULT_NONE. Any other fault fills `err`. */
NPUC_MUST_USE npuc_status npuc_fault_explain(npuc_fault fault, npuc_error *err);

#endif

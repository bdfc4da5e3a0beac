/* backend-cpu/codegen/specialise.h: turns a kernel's bitcode and its parameters into an ELF object, with
 * LLVM. The object depends on nothing else. If LLVM itself gives up, the process ends with a message. */
#ifndef NPUC_CODEGEN_SPECIALISE_H
#define NPUC_CODEGEN_SPECIALISE_H

#include "backend-cpu/codegen/library.h"
#include "base/buffer.h"

/* The object's one global symbol. */
#define NPUC_ENTRY_SYMBOL "npuc_entry"

/* What one thread keeps from one kernel to the next, all of one CPU level. A zeroed one is ready to use. */
typedef struct npuc_specialiser {
    struct LLVMOpaqueTargetMachine *machine;
} npuc_specialiser;

/* Call once, before any thread specialises. */
void npuc_specialise_start(npuc_cpu_level level);

/* Appends the object to `out_object`. If `listing_path` is not NULL, the optimised IR is written there. */
NPUC_MUST_USE npuc_status npuc_specialise(npuc_specialiser *specialiser, const npuc_library_file *kernel,
                                          npuc_bytes params, const char *listing_path,
                                          npuc_buffer *out_object, npuc_error *err);

#endif

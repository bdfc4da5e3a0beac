/* backend-npu/simplify.h: removes work that only makes private tensors. No bit of any other tensor changes.
 */
#ifndef NPUC_BACKEND_NPU_SIMPLIFY_H
#define NPUC_BACKEND_NPU_SIMPLIFY_H

#include "backend-npu/program.h"
#include "partition/storage.h"

/* Whether nothing outside the program reads or writes the tensor. */
bool npuc_npu_is_private(const npuc_storage *storage, const npuc_npu_tensor *tensor);

/* Drops operations whose results nothing reads, and copies whose two tensors can be one. Lookups become the
 * last stage of the operations that compute their input. Afterwards several nodes may write parts of one
 * tensor, and some tensors are in no map. `arena` is the program's. */
NPUC_MUST_USE npuc_status npuc_npu_simplify(npuc_arena *arena, const npuc_storage *storage,
                                            npuc_npu_program *program, npuc_error *err);

#endif

/* backend-npu/schedule/order.h: chooses the order of a program's operations, for the least memory at its
 * peak.
 */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_ORDER_H
#define NPUC_BACKEND_NPU_SCHEDULE_ORDER_H

#include "backend-npu/program.h"
#include "partition/storage.h"

/* Every operation still follows all that wrote its operands' tensors before it. The order stays as it is
 * unless another is better. */
NPUC_MUST_USE npuc_status npuc_npu_order(const npuc_storage *storage, npuc_npu_program *program,
                                         npuc_error *err);

#endif

#include "backend-npu/schedule/order.h"

npuc_status npuc_npu_order(const npuc_storage *storage, npuc_npu_program *program, npuc_error *err)
{
    (void)storage, (void)program, (void)err;
    return NPUC_OK;
}

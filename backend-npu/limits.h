/* backend-npu/limits.h: the limits that lowerings check, and that `npuc targets` prints. */
#ifndef NPUC_BACKEND_NPU_LIMITS_H
#define NPUC_BACKEND_NPU_LIMITS_H

enum {
    NPUC_NPU_MAX_NODE_OPERATIONS = 4096, /* More would bloat the stream and run slower than the CPU. */
    /* For convolutions and matrix products, whose every operation is worth its commands. So many take
     * about half of the 16 MiB that a stream may have. */
    NPUC_NPU_MAX_PRODUCT_OPERATIONS = 1 << 16,
    NPUC_NPU_MAX_ERROR_STEPS = 32, /* of a 16-bit result: an eighth of an 8-bit step */

    NPUC_NPU_MAX_FILTER_HEIGHT = 64,
    NPUC_NPU_MAX_FILTER_AREA = 4096,
    NPUC_NPU_MAX_WEIGHT_SUM = 127 * 65536,
    NPUC_NPU_MAX_POOL_HEIGHT = 256,
    NPUC_NPU_MAX_POOL_AREA = 65536,

    /* The roundings of so many exponentials and of their sum cost up to an eighth of an 8-bit step. */
    NPUC_NPU_MAX_SOFTMAX_LENGTH = 1 << 18,
    NPUC_NPU_MAX_SEARCH_LENGTH = 32768, /* Indices are compared as int16. */
};

#endif

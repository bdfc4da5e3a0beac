/* npuc/tensor.h: element types and static shapes. Tensors are dense, row-major and little-endian. */
#ifndef NPUC_TENSOR_H
#define NPUC_TENSOR_H

#include <stdint.h>

#define NPUC_MAX_RANK 8

/* Artifacts store these numbers, so they never change. */
typedef enum npuc_dtype {
    NPUC_F32 = 0,
    NPUC_F64 = 1,
    NPUC_F16 = 2,
    NPUC_BF16 = 3,
    NPUC_I4 = 4, /* the 4-bit types take one byte for each element */
    NPUC_U4 = 5,
    NPUC_I8 = 6,
    NPUC_U8 = 7,
    NPUC_I16 = 8,
    NPUC_U16 = 9,
    NPUC_I32 = 10,
    NPUC_U32 = 11,
    NPUC_I64 = 12,
    NPUC_U64 = 13,
    NPUC_BOOL = 14,
    NPUC_I2 = 15, /* so do the 2-bit types */
    NPUC_U2 = 16,
} npuc_dtype;

typedef struct npuc_type {
    npuc_dtype dtype;
    int32_t rank;
    int64_t dims[NPUC_MAX_RANK];
} npuc_type;

#endif

/* frontend/onnx_operators.h: lists the ONNX operators that npuc reads. docs/operators.md is made from it. */
#ifndef NPUC_FRONTEND_ONNX_OPERATORS_LIST_H
#define NPUC_FRONTEND_ONNX_OPERATORS_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* The texts are static. Names in a list are separated by spaces. */
typedef struct npuc_onnx_operator_info {
    const char *domain; /* "" for ONNX's own */
    const char *name;
    const char *inputs; /* "B?" may be left out; "X*" comes once or more */
    const char *attributes;
} npuc_onnx_operator_info;

/* By domain, and then by name. False after the last. */
bool npuc_onnx_operator_at(size_t index, npuc_onnx_operator_info *out_info);

#endif

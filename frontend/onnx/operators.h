/* frontend/onnx/operators.h: the table of the ONNX operators that npuc reads. */
#ifndef NPUC_FRONTEND_ONNX_OPERATORS_H
#define NPUC_FRONTEND_ONNX_OPERATORS_H

#include "frontend/onnx/scope.h"

enum {
    NPUC_ONNX_NEWEST_OPSET = 26
};

/* Builds the IR for one node whose signature has been checked, and returns its first output. */
typedef npuc_node *npuc_onnx_importer(npuc_onnx_call *call);

/* One row covers every opset. Lists of names are separated by spaces. */
typedef struct npuc_onnx_operator {
    const char *name;
    const char *inputs; /* "B?" may be left out; "X*" comes once or more */
    const char *attributes;
    npuc_onnx_importer *import;
    int variant;            /* tells apart the operators that share an importer */
    const char *float_form; /* the plain operator that a quantized or custom one stands for */
} npuc_onnx_operator;

/* NULL if there is no such operator. Either string may be NULL, as in a file. */
const npuc_onnx_operator *npuc_onnx_find_operator(const char *domain, const char *name);

/* The float form, or else the operator's own name. */
const char *npuc_onnx_plain_name(const npuc_onnx_operator *known);

/* Names all the unknown operators of a graph in one message. Does not look into branches. */
NPUC_MUST_USE npuc_status npuc_onnx_require_known_operators(const npuc_onnx_scope *scope,
                                                            const Onnx__GraphProto *graph);

/* Whether the node has an output, the inputs that the row requires and only attributes that it lists. */
bool npuc_onnx_check_signature(npuc_onnx_call *call, const npuc_onnx_operator *known);

#endif

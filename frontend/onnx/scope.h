/* frontend/onnx/scope.h: the named values of one ONNX graph while it is imported. A branch of an If has a
 * scope of its own, and sees those around it. Failures go to the builder. */
#ifndef NPUC_FRONTEND_ONNX_SCOPE_H
#define NPUC_FRONTEND_ONNX_SCOPE_H

#include "frontend/onnx/call.h"

typedef struct npuc_onnx_value {
    npuc_node
        *node; /* NULL until an initializer is first read, and for an output that npuc does not compute */
    const Onnx__TensorProto *initializer;
    const Onnx__SparseTensorProto *sparse_initializer;
    const Onnx__NodeProto *producer;
    uint32_t source;      /* the producer's source node, or NPUC_NO_SOURCE */
    uint32_t last_reader; /* of a DequantizeLinear's result, or NPUC_NO_SOURCE */
    bool is_model_output;
} npuc_onnx_value;

/* The size of an axis that varies is `count` for each `capacity` of its static size. */
typedef struct npuc_onnx_extent {
    npuc_node *count; /* an int64 without axes; NULL if every size is static */
    int64_t capacity;
    int axis;
    bool is_lost; /* the value comes from one with an extent, in a way that has no rule */
} npuc_onnx_extent;

/* What all scopes of one import share. The outermost holds it. */
typedef struct npuc_onnx_shared {
    NPUC_LIST(npuc_onnx_extent) extents; /* by node id; a node beyond the end is static */
    npuc_node *settled;                  /* the last node whose extent has been worked out */
    size_t function_nodes;               /* imported so far from the bodies of functions */
} npuc_onnx_shared;

typedef struct npuc_onnx_scope {
    npuc_builder *builder;
    const npuc_onnx *model;
    npuc_arena *scratch; /* lasts for one import */
    struct npuc_onnx_scope *outer;
    npuc_name_table values;
    npuc_name_table model_outputs; /* empty in a branch */
    const struct npuc_onnx_frame
        *frame; /* set in a function's body, which does not see the scopes around it */
    npuc_onnx_shared shared;
} npuc_onnx_scope;

npuc_onnx_shared *npuc_onnx_scope_shared(npuc_onnx_scope *scope);

/* Gives a value, which may be another scope's, a name in this one; a failure as for npuc_onnx_scope_define.
 */
bool npuc_onnx_scope_bind(npuc_onnx_scope *scope, const char *name, npuc_onnx_value *value);

/* Zeroed memory in the scratch arena. */
void *npuc_onnx_scope_alloc(npuc_onnx_scope *scope, size_t count, size_t item_size);

/* A new value without a source; it is a failure if this scope has the name already. */
npuc_onnx_value *npuc_onnx_scope_define(npuc_onnx_scope *scope, const char *name);
void npuc_onnx_scope_define_initializers(npuc_onnx_scope *scope, const Onnx__GraphProto *graph);

/* The value of that name here or in a scope around, or NULL. */
npuc_onnx_value *npuc_onnx_scope_find(const npuc_onnx_scope *scope, const char *name);

/* A value that has a node; it is a failure if there is none. */
npuc_onnx_value *npuc_onnx_scope_read(npuc_onnx_scope *scope, const char *name);

/* Imports a node of a known operator or of a function of the model's, and defines its outputs. */
void npuc_onnx_import_node(npuc_onnx_scope *scope, const Onnx__NodeProto *proto);

/* Imports the initializers and nodes of a graph. */
void npuc_onnx_import_nodes(npuc_onnx_scope *scope, const Onnx__GraphProto *graph);

/* Imports a graph that has no inputs in place of the call's node, and sets the call's outputs to its own. */
void npuc_onnx_inline_graph(npuc_onnx_call *call, const Onnx__GraphProto *graph);

#endif

/* backend-cpu/wide/expression.h: a few nodes as float32 arithmetic on one shape, the domain. Every rounding
 * of the nodes is an operation here, and a node becomes the same operations whatever it is fused with.
 *
 * A value is an index. Like the IR's builder, an expression remembers that it has met something that it
 * cannot hold, so that is checked once at the end. */
#ifndef NPUC_BACKEND_CPU_WIDE_EXPRESSION_H
#define NPUC_BACKEND_CPU_WIDE_EXPRESSION_H

#include "backend-cpu/wide/strided.h"

enum {
    NPUC_MAX_MEMBERS = 32,
    NPUC_VALUE_OF_PRODUCT = 0
};

typedef struct npuc_value {
    npuc_formula_op op;
    int operand_count, operands[3];
    int tensor;                 /* of a load */
    float scalar;               /* of a scalar */
    npuc_formula_ending ending; /* of a reduction, which is NPUC_FORMULA_GIVEN with an operand */
} npuc_value;

typedef struct npuc_expression_tensor {
    npuc_strided at;    /* with the domain's axes */
    const float *reals; /* the elements, if they are stored in no node */
} npuc_expression_tensor;

typedef struct npuc_expression {
    npuc_arena *arena;
    bool is_refused, is_out_of_memory;
    npuc_type domain;
    unsigned reduced_axes;

    npuc_value values[NPUC_FORMULA_MAX_VALUES];
    npuc_expression_tensor tensors[NPUC_FORMULA_MAX_TENSORS];
    struct {
        const npuc_node *node;
        int value;
    } known[NPUC_MAX_MEMBERS + NPUC_FORMULA_MAX_TENSORS];
    int value_count, tensor_count, known_count;

    const npuc_node *root; /* the node that is stored, and is to be added last */
    int result;            /* its value, in the form that a kernel stores */
} npuc_expression;

/* expression.c: values. Each function returns the new one. */
int npuc_expression_refuse(npuc_expression *e);
int npuc_expression_scalar(npuc_expression *e, float scalar);
int npuc_expression_unary(npuc_expression *e, npuc_formula_op op, int a);
int npuc_expression_binary(npuc_expression *e, npuc_formula_op op, int a, int b);
int npuc_expression_with_scalar(npuc_expression *e, npuc_formula_op op, int a, float b);
int npuc_expression_select(npuc_expression *e, int condition, int a, int b);
int npuc_expression_reduce(npuc_expression *e, npuc_formula_ending ending, int a);
int npuc_expression_load(npuc_expression *e, const npuc_strided *tensor);

/* One number, or one for each position along an axis of the domain, times `factor`. */
int npuc_expression_along(npuc_expression *e, int axis, const float *reals, int64_t count, float factor);

/* A constant operand as real numbers, over `divisor`. */
int npuc_expression_constant(npuc_expression *e, const npuc_use *use, float divisor);

/* An operand as real numbers: computed if its node has been added, and otherwise loaded. */
int npuc_expression_operand(npuc_expression *e, const npuc_use *use);

/* Rounds real numbers to the node's grid or type, and makes them its value. */
void npuc_expression_define(npuc_expression *e, const npuc_node *node, int reals);

/* The same for numbers that are already in steps of the node's grid. */
void npuc_expression_define_steps(npuc_expression *e, const npuc_node *node, int steps);

/* operators.c: adds a node after those of its operands that are to be computed. */
void npuc_expression_add_node(npuc_expression *e, const npuc_node *node);

/* Whether float32 holds every value of the type. */
bool npuc_fits_float(npuc_dtype dtype);

/* The axes longer than 1 that a reduction or softmax runs along. */
unsigned npuc_reduced_axes(const npuc_node *node);

#endif

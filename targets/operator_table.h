/* targets/operator_table.h: the ONNX operators that a planning target runs, and in which types.
 * A table lives in the arena that it was read into. Messages name no place; the loader adds it. */
#ifndef NPUC_TARGETS_OPERATOR_TABLE_H
#define NPUC_TARGETS_OPERATOR_TABLE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/type.h"

/* Some of NPUC_BF16, NPUC_F16, NPUC_I8 and NPUC_I16, each as `1 << dtype`. */
typedef unsigned npuc_dtype_set;

/* Where a fact comes from: the vendor's manual, or reasoning from its examples. */
typedef enum npuc_basis {
    NPUC_BASIS_DOCUMENTED,
    NPUC_BASIS_INFERRED,
    NPUC_BASIS_COUNT
} npuc_basis;

typedef struct npuc_operator_row {
    const char *name;
    npuc_dtype_set types[NPUC_BASIS_COUNT]; /* no type is in both */
} npuc_operator_row;

typedef NPUC_LIST(npuc_operator_row) npuc_operator_table; /* sorted by name */

/* "documented" and "inferred"; NULL ends the list. */
extern const char *const npuc_basis_names[NPUC_BASIS_COUNT + 1];

/* Gives the operators these types on this basis; or, with a NULL basis, takes the types from them. Operators
 * and types are words between single spaces. NULL types stands for all. */
NPUC_MUST_USE npuc_status npuc_operator_table_edit(npuc_arena *arena, npuc_operator_table *table,
                                                   const char *operators, const char *types,
                                                   const char *basis, npuc_error *err);

/* The types in which the operator runs, on either basis; none if it has no row. */
npuc_dtype_set npuc_operator_table_types(const npuc_operator_table *table, const char *name);

/* Appends <operators> elements that say the same, in a form that depends only on the table's contents. */
void npuc_operator_table_print(const npuc_operator_table *table, npuc_buffer *text);

/* "bf16 int8". Use as `npuc_dtype_set_format(types).text` within one expression. */
typedef struct npuc_dtype_set_text {
    char text[32];
} npuc_dtype_set_text;

npuc_dtype_set_text npuc_dtype_set_format(npuc_dtype_set types);

#endif

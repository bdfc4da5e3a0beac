/* backend-npu/rules.h: the operators that the back end lowers, with their limits. Lowering finds its way by
 * this table, and the limits are the constants that it checks, so a listing of it cannot go out of date. */
#ifndef NPUC_BACKEND_NPU_RULES_H
#define NPUC_BACKEND_NPU_RULES_H

#include "ir/graph.h"

enum {
    NPUC_NPU_MAX_RULE_LIMITS = 4
};

typedef struct npuc_npu_limit {
    const char *key;  /* for tools; NULL ends a list */
    const char *text; /* follows "at most" and the number */
    int64_t most;
} npuc_npu_limit;

struct npuc_npu_lowering;

typedef struct npuc_npu_rule {
    npuc_op op;
    bool (*applies)(const npuc_node *node); /* NULL: to every such node that no earlier rule takes */
    void (*lower)(struct npuc_npu_lowering *lowering);
    const char *operators; /* ONNX's names, between spaces; NULL if the rule is not listed */
    const char *condition;
    npuc_npu_limit limits[NPUC_NPU_MAX_RULE_LIMITS + 1];
} npuc_npu_rule;

/* A rule without `lower` ends them. */
extern const npuc_npu_rule npuc_npu_rules[];

/* What holds for every operator. */
extern const npuc_npu_rule npuc_npu_common_rule;

#endif

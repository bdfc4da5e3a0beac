/* unit/passes/equivalence.h: compares a graph with its rewritten clone, layer by layer, as `verify` does. */
#ifndef NPUC_TESTS_PASSES_EQUIVALENCE_H
#define NPUC_TESTS_PASSES_EQUIVALENCE_H

#include "ir/passes/passes.h"

typedef struct difference {
    int64_t integers, unequal_integers;
    double max_steps;      /* among integers */
    double max_real_error; /* among floats, as a share of the largest magnitude in the tensor, or of 1 */
} difference;

/* Runs both graphs on random inputs. Each output, and each value that `rewritten` has as an origin, is
 * compared and then substituted, so that a difference of one step is not amplified by later layers. */
NPUC_MUST_USE npuc_status compare_graphs(const npuc_graph *original, const npuc_graph *rewritten,
                                         uint64_t seed, difference *out_difference, npuc_error *err);

/* Fails if a node that rounds a result of its own has no origin, nor does the data movement that follows it;
 * or if no node carries the sources of some arithmetic on the model's inputs. */
NPUC_MUST_USE npuc_status check_bookkeeping(const npuc_graph *original, const npuc_graph *rewritten,
                                            npuc_error *err);

/* `passes` ends with NULL. */
NPUC_MUST_USE npuc_status run_passes(const npuc_pass *const *passes, npuc_graph *graph, npuc_error *err);

/* A number from 0 to `count` - 1, and one from -1 to 1. */
int64_t random_below(uint64_t *state, int64_t count);
double random_real(uint64_t *state);

/* Integers of up to 16 bits span their type, wider ones stay small, and floats lie between -2 and 2. */
void fill_randomly(uint64_t *state, const npuc_type *type, void *data);

#endif

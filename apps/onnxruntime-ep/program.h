/* program.h: what stands behind one fused node. Each run finds the variant for its input shapes, or compiles
 * it. Any threads may run a program at once. */
#ifndef NPUC_EP_PROGRAM_H
#define NPUC_EP_PROGRAM_H

#include "source.h"

typedef struct ep_program ep_program;

/* Takes over `first`, which may be NULL, even if it fails. Borrows `source`; if that is NULL, no other shape
 * can be compiled. */
NPUC_MUST_USE npuc_status ep_program_create(const OrtGraph *graph, const OrtNode *fused_node,
                                            ep_variant *first, ep_source *source, ep_program **out_program,
                                            npuc_error *err);

/* A program begins with its callbacks, so ONNX Runtime's pointer to them is one to the program. */
OrtNodeComputeInfo *ep_program_callbacks(ep_program *program);
void ep_program_destroy(OrtNodeComputeInfo *callbacks);

/* Lives as long as the program. */
const ep_ports *ep_program_ports(const ep_program *program);

#endif

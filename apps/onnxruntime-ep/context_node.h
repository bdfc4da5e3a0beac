/* context_node.h: reads and writes the EPContext nodes of ONNX Runtime's precompiled models. */
#ifndef NPUC_EP_CONTEXT_NODE_H
#define NPUC_EP_CONTEXT_NODE_H

#include "variant.h"

NPUC_MUST_USE npuc_status ep_context_node_is_ours(const OrtNode *node, bool *out_is_ours, npuc_error *err);

/* `model_path` is ONNX Runtime's, and locates a bundle that is in a file of its own. */
NPUC_MUST_USE npuc_status ep_context_node_load(const ep_settings *settings, const char *model_path,
                                               const OrtNode *node, ep_variant **out_variant,
                                               npuc_error *err);

/* Makes the node that will replace `fused_node`, and writes the bundle's file if it is not to be embedded. */
NPUC_MUST_USE npuc_status ep_context_node_create(const ep_settings *settings, const char *model_path,
                                                 const OrtNode *fused_node, const ep_ports *ports,
                                                 npuc_bytes bundle, OrtNode **out_node, npuc_error *err);

#endif

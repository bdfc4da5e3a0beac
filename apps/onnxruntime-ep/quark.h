/* quark.h: declares AMD Quark's operators, without which ONNX Runtime refuses to load a model that has them.
 * Vitis AI's provider brings them too, so scripts do not. They have no kernels: npuc compiles them. */
#ifndef NPUC_EP_QUARK_H
#define NPUC_EP_QUARK_H

#include "ort.h"

enum {
    EP_QUARK_DOMAIN_COUNT = 2
};

/* The array starts zeroed. The caller releases its domains, whether or not this succeeds. */
NPUC_MUST_USE npuc_status ep_quark_create_domains(OrtCustomOpDomain *out_domains[EP_QUARK_DOMAIN_COUNT],
                                                  npuc_error *err);

#endif

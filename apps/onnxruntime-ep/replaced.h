/* replaced.h: finds weights that the session's options replace, by AddInitializer or AddExternalInitializers.
 * npuc compiles the file's values, so it must not take such a model. */
#ifndef NPUC_EP_REPLACED_H
#define NPUC_EP_REPLACED_H

#include "ort.h"

/* Fails with NPUC_UNSUPPORTED if the options replace an initializer of one of these names. */
NPUC_MUST_USE npuc_status ep_require_not_replaced(const OrtSessionOptions *options, const npuc_names *names,
                                                  npuc_error *err);

#endif

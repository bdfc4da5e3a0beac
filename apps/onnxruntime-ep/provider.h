/* provider.h: the provider of one session, which claims ONNX Runtime's nodes and compiles them. */
#ifndef NPUC_EP_PROVIDER_H
#define NPUC_EP_PROVIDER_H

#include "ort.h"

/* Borrows `name`. NULL when memory runs out. A bad option is no failure yet. */
OrtEp *ep_provider_create(const char *name, const OrtSessionOptions *session_options);
void ep_provider_destroy(OrtEp *callbacks);

#endif

/* npuc/compiler.h: compiles a model, through the cache, into something that npuc/runtime.h runs.
 *
 * Calls on different objects are safe from any threads, and so is sharing options that no thread changes.
 * A call that fails fills `err` and leaves its outputs unchanged. */
#ifndef NPUC_COMPILER_H
#define NPUC_COMPILER_H

#include <npuc/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct npuc_options npuc_options;
typedef struct npuc_compilation npuc_compilation;

/* Such as "0.1.0". */
NPUC_API const char *npuc_version(void);

/* NULL when memory runs out. Destroy accepts NULL. */
NPUC_API npuc_options *npuc_options_create(void);
NPUC_API void npuc_options_destroy(npuc_options *options);

/* Names and values are those of `npuc compile`'s flags, without the dashes in front: ("target", "imx93").
 * '_' may stand for '-'. A switch takes "true" or "false". A repeatable option is added to; others are
 * replaced. */
NPUC_API NPUC_MUST_USE npuc_status npuc_options_set(npuc_options *options, const char *name,
                                                    const char *value, npuc_error *err);

/* Where warnings and notes go, among them one for each layer that falls back to the CPU. */
NPUC_API void npuc_options_set_log(npuc_options *options, npuc_log log);

/* `options` may be NULL for the defaults. With several "cpu" options each variant is cached, and the first is
 * returned. Fails with NPUC_GATE_MISSED if "min-offload", "sram" or "require-cache-hit" is not met. */
NPUC_API NPUC_MUST_USE npuc_status npuc_compile(const char *model_path, const npuc_options *options,
                                                npuc_compilation **out_compilation, npuc_error *err);

/* Accepts NULL. */
NPUC_API void npuc_compilation_destroy(npuc_compilation *compilation);

/* These live as long as the compilation. The report is JSON, and the summary is for people. */
NPUC_API const npuc_model *npuc_compilation_model(const npuc_compilation *compilation);
NPUC_API const char *npuc_compilation_report(const npuc_compilation *compilation);
NPUC_API const char *npuc_compilation_summary(const npuc_compilation *compilation);

/* Writes the .npuc file, whole or not at all. */
NPUC_API NPUC_MUST_USE npuc_status npuc_compilation_save(const npuc_compilation *compilation,
                                                         const char *path, npuc_error *err);

#ifdef __cplusplus
}
#endif

#endif

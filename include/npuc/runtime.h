/* npuc/runtime.h: loads a compiled model (.npuc) and runs it.
 *
 * A model never changes once it is open, so threads may share it. All that a run writes lives in a context,
 * which one thread at a time may use; make a context for each concurrent run. Close a model after its
 * contexts. A call that fails fills `err` and leaves its outputs unchanged.
 *
 * A .npuc file holds machine code. Damage is detected, but forgery is not: trust one as you would a library.
 */
#ifndef NPUC_RUNTIME_H
#define NPUC_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>

#include <npuc/status.h>
#include <npuc/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPUC_MAX_THREADS 256

typedef struct npuc_model npuc_model;
typedef struct npuc_context npuc_context;

typedef struct npuc_tensor_info {
    const char *name;
    npuc_type type;
    size_t size_bytes;
    float scale; /* real = scale * (value - zero_point); 0 if the tensor has no single known scale */
    int32_t zero_point;
} npuc_tensor_info;

/* Opening checks the whole file, but not that this machine can run it: creating a context does that. */
NPUC_API NPUC_MUST_USE npuc_status npuc_model_open_file(const char *path, npuc_model **out_model,
                                                        npuc_error *err);

/* `data` must stay unchanged until the model is closed. It is copied unless it is aligned to 64 bytes. */
NPUC_API NPUC_MUST_USE npuc_status npuc_model_open_memory(const void *data, size_t size_bytes,
                                                          npuc_model **out_model, npuc_error *err);

/* Accepts NULL. */
NPUC_API void npuc_model_close(npuc_model *model);

/* What these return lives as long as the model. An index out of range gives NULL. */
NPUC_API size_t npuc_model_input_count(const npuc_model *model);
NPUC_API size_t npuc_model_output_count(const npuc_model *model);
NPUC_API const npuc_tensor_info *npuc_model_input(const npuc_model *model, size_t index);
NPUC_API const npuc_tensor_info *npuc_model_output(const npuc_model *model, size_t index);
NPUC_API const char *npuc_model_target(const npuc_model *model);

/* The axis of an output whose size depends on the data, as that of NonMaxSuppression does; or else -1. The
 * model describes such an output at its capacity, and npuc_context_output_info as a run left it. */
NPUC_API int npuc_model_output_varying_axis(const npuc_model *model, size_t index);

/* The CPU that the model's code is for, such as "avx2"; NULL if it has no code, and so runs on any. */
NPUC_API const char *npuc_model_cpu(const npuc_model *model);

/* `thread_count` includes the calling thread; 0 means one for each CPU that this thread may use. Results do
 * not depend on it. Fails with NPUC_WRONG_DEVICE if the model's code is for another CPU. */
NPUC_API NPUC_MUST_USE npuc_status npuc_context_create(const npuc_model *model, unsigned thread_count,
                                                       npuc_context **out_context, npuc_error *err);

/* Accepts NULL. */
NPUC_API void npuc_context_destroy(npuc_context *context);

/* Whether the model has NPU steps, and this context runs them on the simulator. */
NPUC_API bool npuc_context_is_simulated(const npuc_context *context);

typedef struct npuc_input {
    const void *data;
    size_t size_bytes;
} npuc_input;

typedef struct npuc_output {
    void *data;
    size_t size_bytes;
} npuc_output;

/* Copies the inputs in, runs, and copies the outputs out. The buffers are in the model's order, may have any
 * alignment, and must have exactly the tensors' sizes. */
NPUC_API NPUC_MUST_USE npuc_status npuc_context_run(npuc_context *context, const npuc_input *inputs,
                                                    size_t input_count, const npuc_output *outputs,
                                                    size_t output_count, npuc_error *err);

/* Running without copies: fill every input, run in place, and read the outputs. The addresses never change.
 * Tensors share memory, so a run destroys the inputs, and filling an input destroys the outputs.
 * An index out of range gives NULL. */
NPUC_API void *npuc_context_input(npuc_context *context, size_t index);
NPUC_API const void *npuc_context_output(const npuc_context *context, size_t index);
NPUC_API NPUC_MUST_USE npuc_status npuc_context_run_in_place(npuc_context *context, npuc_error *err);

/* An output as the last run left it, however it was run: its elements are the first `size_bytes` of its
 * buffer, dense in this shape. The address never changes. An index out of range gives NULL. */
NPUC_API const npuc_tensor_info *npuc_context_output_info(const npuc_context *context, size_t index);

#ifdef __cplusplus
}
#endif

#endif

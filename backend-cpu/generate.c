#include "backend-cpu/generate.h"

#include <string.h>

#include "backend-cpu/helper.h"
#include "backend-cpu/protocol.h"
#include "base/buffer.h"

static npuc_codegen_header make_header(npuc_cpu_level level, size_t kernel_count, uint64_t body_bytes)
{
    npuc_codegen_header header = {
        .level = level, .kernel_count = (uint32_t)kernel_count, .body_bytes = body_bytes};
    memcpy(header.revision, npuc_source_revision, sizeof header.revision);
    return header;
}

static void write_request(npuc_buffer *request, npuc_cpu_level level, const npuc_kernel_spec *kernels,
                          size_t kernel_count)
{
    npuc_codegen_header header = make_header(level, kernel_count, 0);
    npuc_buffer_append(request, &header, sizeof header);
    for (size_t i = 0; i < kernel_count; i++) {
        npuc_codegen_kernel sizes = {(uint32_t)strlen(kernels[i].name) + 1, (uint32_t)kernels[i].params_size};
        npuc_buffer_append(request, &sizes, sizeof sizes);
        npuc_buffer_append(request, kernels[i].name, sizes.name_bytes);
        npuc_buffer_append(request, kernels[i].params, sizes.params_bytes);
    }
    if (!request->failed)
        npuc_store_u64(request->data + offsetof(npuc_codegen_header, body_bytes),
                       request->size - sizeof header);
}

/* The response is aligned, because it comes from an arena. */
static bool read_response(npuc_bytes response, npuc_cpu_level level, size_t kernel_count,
                          npuc_cpu_image *out_image)
{
    size_t code_at = sizeof(npuc_codegen_header) + kernel_count * sizeof(uint32_t);
    npuc_codegen_header wanted = make_header(level, kernel_count, response.size - sizeof wanted);
    if (response.size < code_at || memcmp(response.data, &wanted, sizeof wanted) != 0)
        return false;
    npuc_cpu_image image = {{response.data + code_at, response.size - code_at},
                            (const uint32_t *)(response.data + sizeof wanted)};
    for (size_t i = 0; i < kernel_count; i++)
        if (image.entries[i] >= image.code.size)
            return false;
    *out_image = image;
    return true;
}

static npuc_status explain_failure(const char *path, const npuc_helper_result *result, npuc_error *err)
{
    const char *messages = (const char *)result->messages.data;
    int length = (int)strcspn(messages, "\n");
    if (result->signal != 0)
        npuc_error_set(err, NPUC_INTERNAL, "%s: the code generator was killed by signal %d%s%.*s", path,
                       result->signal, length > 0 ? ": " : "", length, messages);
    else if (length > 0)
        npuc_error_set(err, NPUC_INTERNAL, "%s: the code generator failed: %.*s", path, length, messages);
    else
        npuc_error_set(err, NPUC_INTERNAL, "%s: the code generator ended without a valid answer", path);
    return npuc_error_hint(
        err, "check that it belongs to this npuc and has enough memory; if so, please report this "
             "fault with the model");
}

npuc_status npuc_cpu_generate(npuc_arena *arena, npuc_cpu_level level, const npuc_kernel_spec *kernels,
                              size_t kernel_count, npuc_cpu_image *out_image, npuc_error *err)
{
    if (kernel_count == 0) {
        *out_image = (npuc_cpu_image){0};
        return NPUC_OK;
    }
    const char *path;
    NPUC_TRY(npuc_helper_find(arena, &path, err));

    npuc_buffer request = {0};
    write_request(&request, level, kernels, kernel_count);
    npuc_helper_result result;
    npuc_status status = npuc_buffer_status(&request, err);
    if (status == NPUC_OK)
        status = npuc_helper_run(arena, path, npuc_buffer_bytes(&request), &result, err);
    npuc_buffer_release(&request);
    if (status != NPUC_OK)
        return status;
    return read_response(result.output, level, kernel_count, out_image) ? NPUC_OK
                                                                        : explain_failure(path, &result, err);
}

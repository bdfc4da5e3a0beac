/* The self-test's known answer. It is this machine's, so what could differ on the board is refused. */
#include <math.h>
#include <string.h>

#include "pipeline/bundle/bundle.h"
#include "pipeline/variants.h"
#include "runtime/device.h"
#include "runtime/model.h"

/* Of all CPU levels, only x86-64 rounds a product before it adds it. */
static npuc_status refuse_unfused_products(npuc_job *job, npuc_error *err)
{
    if (npuc_cpu_level_host() != NPUC_CPU_X86_64)
        return NPUC_OK;
    NPUC_TRY(npuc_job_prepare(job, err));
    NPUC_EACH_NODE (node, job->graph) {
        bool is_product =
            node->op == NPUC_OP_CONV || node->op == NPUC_OP_CONV_TRANSPOSE || node->op == NPUC_OP_MATMUL;
        if (!is_product || !npuc_dtype_is_float(node->type.dtype) || npuc_node_has_grids(node))
            continue;
        npuc_error_set(err, NPUC_UNSUPPORTED,
                       "the model has float products, and without AVX2 and FMA this machine rounds them "
                       "otherwise than the board");
        return npuc_error_hint(err, "export on another machine, or leave out --self-test");
    }
    return NPUC_OK;
}

static npuc_status refuse_nan(const npuc_tensor_info *output, const void *elements, npuc_error *err)
{
    npuc_dtype dtype = output->type.dtype;
    for (int64_t i = 0, count = npuc_dtype_is_float(dtype) ? npuc_type_elements(&output->type) : 0; i < count;
         i++) {
        if (!isnan(npuc_element_real(elements, dtype, i)))
            continue;
        npuc_error_set(err, NPUC_UNSUPPORTED, "output '%s' holds a NaN, whose bits depend on the CPU",
                       output->name);
        return npuc_error_hint(err, "give a sample that suits the model with --input");
    }
    return NPUC_OK;
}

static void record(npuc_bundle_port *port, const void *elements, size_t size_bytes, npuc_buffer *out)
{
    port->test_offset = out->size;
    port->test_bytes = size_bytes;
    npuc_buffer_append(out, elements, size_bytes);
}

static npuc_status run(npuc_bundle *bundle, npuc_context *context, npuc_buffer *out, npuc_error *err)
{
    for (size_t i = 0; i < bundle->inputs.count; i++) {
        npuc_bundle_port *port = &bundle->inputs.items[i];
        memcpy(npuc_context_input(context, i), bundle->request->test_inputs[i], port->info.size_bytes);
        record(port, bundle->request->test_inputs[i], port->info.size_bytes, out);
    }
    NPUC_TRY(npuc_context_run_in_place(context, err));
    for (size_t i = 0; i < bundle->outputs.count; i++) {
        npuc_bundle_port *port = &bundle->outputs.items[i];
        const npuc_tensor_info *found = npuc_context_output_info(context, i);
        NPUC_TRY(refuse_nan(found, npuc_context_output(context, i), err));
        record(port, npuc_context_output(context, i), found->size_bytes, out);
        if (port->varying_axis >= 0)
            port->test_extent = found->type.dims[port->varying_axis];
    }
    return npuc_buffer_status(out, err);
}

static npuc_status run_model(npuc_bundle *bundle, const npuc_model *model, npuc_bytes *out_contents,
                             npuc_error *err)
{
    npuc_context *context;
    NPUC_TRY(npuc_context_create_on(model, 1, &(npuc_device_choice){"simulator"}, &context, err));
    npuc_buffer contents = {0};
    npuc_status status = run(bundle, context, &contents, err);
    npuc_bytes bytes = npuc_buffer_bytes(&contents);
    *out_contents = (npuc_bytes){npuc_arena_copy(&bundle->arena, bytes.data, bytes.size), bytes.size};
    npuc_buffer_release(&contents);
    npuc_context_destroy(context);
    return status == NPUC_OK && out_contents->data == NULL ? npuc_out_of_memory(err) : status;
}

npuc_status npuc_bundle_find_answer(npuc_bundle *bundle, npuc_bytes *out_contents, npuc_error *err)
{
    const npuc_bundle_request *request = bundle->request;
    if (npuc_model_cpu(request->stored->model) == NULL)
        return run_model(bundle, request->stored->model, out_contents, err);
    if (request->job == NULL) {
        npuc_error_set(err, NPUC_UNSUPPORTED,
                       "the answer comes from a run on this machine, but the file has only Cortex-M code");
        return npuc_error_hint(err, "export from the source model, or leave out --self-test");
    }
    NPUC_TRY(refuse_unfused_products(request->job, err));
    npuc_compilation *for_host;
    NPUC_TRY(npuc_job_compile_again(request->job, npuc_cpu_level_host(), &for_host, err));
    npuc_status status = run_model(bundle, for_host->stored.model, out_contents, err);
    npuc_compilation_destroy(for_host);
    return status;
}

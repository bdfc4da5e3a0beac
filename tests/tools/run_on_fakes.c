/* run_on_fakes MODEL.npuc SRAM_BYTES [KIND...]: runs a model on random bytes through the drivers of those
 * fake kernels, or of all, and fails unless each gives the simulator's bits and leaves nothing open. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "base/type.h"
#include "runtime/device.h"
#include "runtime/model.h"
#include "unit/runtime/fake_kernel.h"

static void fill_inputs(const npuc_model *model, npuc_context *context)
{
    uint64_t state = 1;
    for (size_t i = 0; i < npuc_model_input_count(model); i++) {
        const npuc_type *type = &npuc_model_input(model, i)->type;
        const npuc_dtype_info *info = npuc_dtype_describe(type->dtype);
        double low = info->is_float ? -2 : (double)info->min, high = info->is_float ? 2 : (double)info->max;
        for (int64_t j = 0, count = npuc_type_elements(type); j < count; j++)
            npuc_element_set_real(npuc_context_input(context, i), type->dtype, j,
                                  low + (high - low) * npuc_random_unit(&state));
    }
}

static npuc_status collect_outputs(const char *path, const npuc_device_choice *choice, npuc_buffer *outputs,
                                   npuc_error *err)
{
    npuc_model *model;
    npuc_context *context = NULL;
    NPUC_TRY(npuc_model_open_file(path, &model, err));
    npuc_status status = npuc_context_create_on(model, 1, choice, &context, err);
    if (status == NPUC_OK) {
        fill_inputs(model, context);
        status = npuc_context_run_in_place(context, err);
    }
    for (size_t i = 0; status == NPUC_OK && i < npuc_model_output_count(model); i++)
        npuc_buffer_append(outputs, npuc_context_output(context, i),
                           npuc_context_output_info(context, i)->size_bytes);
    npuc_context_destroy(context);
    npuc_model_close(model);
    return status;
}

static bool check(const char *path, fake_kind kind, uint32_t sram_bytes, const npuc_buffer *wanted)
{
    fake_kernel *kernel = fake_kernel_create(kind);
    kernel->sram_bytes = sram_bytes;
    kernel->interrupts = true;
    npuc_buffer found = {0};
    npuc_error err;
    bool ok = collect_outputs(path, &(npuc_device_choice){"auto", &kernel->system}, &found, &err) == NPUC_OK;
    if (!ok)
        printf("%s: %s; %s %s\n", fake_kind_names[kind], err.message, err.hint, kernel->last_fault.message);
    int job_count = kernel->job_count, left_count = fake_kernel_destroy(kernel);
    if (ok) {
        ok =
            found.data != NULL && wanted->data != NULL && memcmp(found.data, wanted->data, wanted->size) == 0;
        printf("%s: %d job(s), %s bits, %d left open\n", fake_kind_names[kind], job_count,
               ok ? "same" : "other", left_count);
    }
    npuc_buffer_release(&found);
    return ok && job_count > 0 && left_count == 0;
}

int main(int argc, char **argv)
{
    npuc_buffer wanted = {0};
    npuc_error err = {.message = "usage: run_on_fakes MODEL.npuc SRAM_BYTES [KIND...]"};
    if (argc < 3 || collect_outputs(argv[1], &(npuc_device_choice){"simulator"}, &wanted, &err) != NPUC_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 2;
    }
    bool ok = true;
    for (int kind = 0; kind < FAKE_KIND_COUNT; kind++) {
        bool is_wanted = argc == 3;
        for (int i = 3; i < argc; i++)
            is_wanted |= strcmp(argv[i], fake_kind_names[kind]) == 0;
        if (is_wanted)
            ok &= check(argv[1], (fake_kind)kind, (uint32_t)strtoul(argv[2], NULL, 10), &wanted);
    }
    npuc_buffer_release(&wanted);
    return !ok;
}

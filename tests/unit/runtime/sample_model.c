#include "unit/runtime/sample_model.h"

#include <stdlib.h>
#include <string.h>

#include "backend-cpu/generate.h"
#include "ir/eval/kernels/params.h"
#include "runtime/core/checksum.h"
#include "runtime/core/format.h"
#include "unit/check.h"

/* The arena holds x, y and the outputs, in that order. */
enum {
    Y_AT = SAMPLE_BYTES,
    COPY_AT = 2 * SAMPLE_BYTES,
    TAG_AT = 3 * SAMPLE_BYTES,
};

static void add_dma(npuc_buffer *commands, uint32_t from_region, uint32_t from, uint32_t to_region,
                    uint32_t to, uint32_t size)
{
    const uint32_t words[] = {npuc_ethos_command_word(NPUC_ETHOS_DMA0_SRC_REGION, from_region),
                              npuc_ethos_command_word(NPUC_ETHOS_DMA0_DST_REGION, to_region),
                              NPUC_ETHOS_DMA0_SRC,
                              from,
                              NPUC_ETHOS_DMA0_DST,
                              to,
                              NPUC_ETHOS_DMA0_LEN,
                              size,
                              NPUC_ETHOS_OP_DMA_START,
                              NPUC_ETHOS_OP_DMA_WAIT};
    npuc_buffer_append(commands, words, sizeof words);
}

static npuc_step make_npu_step(npuc_arena *arena, const npuc_ethos_config *config)
{
    npuc_buffer commands = {0}, payload = {0};
    add_dma(&commands, 1, Y_AT, 2, 0, SAMPLE_BYTES);
    add_dma(&commands, 2, 0, 1, COPY_AT, SAMPLE_BYTES);
    add_dma(&commands, 0, 0, 1, TAG_AT, SAMPLE_TAG_BYTES);
    uint32_t stop = npuc_ethos_command_word(NPUC_ETHOS_OP_STOP, NPUC_ETHOS_STOP_MASK);
    npuc_buffer_append(&commands, &stop, sizeof stop);

    npuc_error err;
    assert_ok(
        npuc_ethos_payload_write(&(npuc_ethos_stream){config, npuc_buffer_bytes(&commands)}, &payload, &err),
        &err);
    npuc_step step = {
        NPUC_STEP_NPU, "npu_par_0", {npuc_arena_copy(arena, payload.data, payload.size), payload.size}};
    npuc_buffer_release(&commands);
    npuc_buffer_release(&payload);
    return step;
}

static npuc_step make_cpu_step(npuc_arena *arena, npuc_cpu_level level,
                               npuc_artifact_description *description)
{
    float *addends = NPUC_NEW(arena, float, SAMPLE_ELEMENTS);
    for (int i = 0; i < SAMPLE_ELEMENTS; i++)
        addends[i] = 1000.0f * (float)i;
    description->cpu_constants = (npuc_bytes){(const uint8_t *)addends, SAMPLE_BYTES};

    static const npuc_binary_params params = {
        {.rank = 2, .dims = {1, SAMPLE_ELEMENTS}, .strides = {{1, 1}, {1, 1}, {1, 1}}},
        NPUC_F32,
        NPUC_BINARY_ADD};
    npuc_cpu_image image;
    npuc_error err;
    assert_ok(npuc_cpu_generate(arena, level, &(npuc_kernel_spec){"binary", &params, sizeof params}, 1,
                                &image, &err),
              &err);
    description->code = image.code;
    return (npuc_step){NPUC_STEP_CPU,
                       "binary",
                       .entry = image.entries[0],
                       .work_items = SAMPLE_ELEMENTS,
                       .min_items_per_task = 2,
                       .arg_count = 3,
                       .args = {{NPUC_SPACE_ARENA, 0}, {NPUC_SPACE_CONSTANTS, 0}, {NPUC_SPACE_ARENA, Y_AT}}};
}

sample_model *sample_model_create(npuc_arena *arena, npuc_cpu_level level)
{
    const npuc_ethos_config *config = npuc_ethos_config_by_name("ethos-u65-256");
    const npuc_type vector = {NPUC_F32, 2, {1, SAMPLE_ELEMENTS}};
    sample_model *sample = NPUC_NEW(arena, sample_model, 1);
    sample->input = (npuc_artifact_tensor){{"x", vector}, 0};
    sample->layer = (npuc_artifact_tensor){{"y", vector}, Y_AT, .tag = 7};
    sample->outputs[0] = (npuc_artifact_tensor){{"copy", vector}, COPY_AT};
    sample->outputs[1] = (npuc_artifact_tensor){
        {"tag", {NPUC_I8, 1, {SAMPLE_TAG_BYTES}}, .scale = 0.5f, .zero_point = -3}, TAG_AT};
    sample->description = (npuc_artifact_description){
        .info = {"sample-target", config->word, npuc_ethos_reference_timing(config), .cpu_level = level,
                 .arena_bytes = TAG_AT + SAMPLE_TAG_BYTES, .fast_bytes = SAMPLE_BYTES, .scratch_bytes = 100},
        .tensors = {{&sample->input, 1}, {sample->outputs, 2}, {&sample->layer, 1}},
        .steps = sample->steps,
        .step_count = 2,
        .npu_constants = {(const uint8_t *)SAMPLE_TAG, SAMPLE_TAG_BYTES},
        .report = {(const uint8_t *)"a report", 8},
    };
    sample->steps[0] = make_cpu_step(arena, level, &sample->description);
    sample->steps[1] = make_npu_step(arena, config);
    return sample;
}

npuc_bytes sample_model_write(const sample_model *sample)
{
    npuc_arena arena = {0};
    npuc_artifact_parts parts;
    npuc_error err;
    assert_ok(npuc_artifact_write(&arena, &sample->description, &parts, &err), &err);
    void *file;
    assert_int_equal(posix_memalign(&file, NPUC_ARTIFACT_ALIGNMENT, parts.size_bytes), 0);
    for (size_t i = 0, offset = 0; i < parts.count; offset += parts.items[i++].size)
        memcpy((uint8_t *)file + offset, parts.items[i].data, parts.items[i].size);
    npuc_arena_release(&arena);
    return (npuc_bytes){file, parts.size_bytes};
}

void sample_model_reseal(npuc_bytes file)
{
    npuc_bytes covered = {file.data + NPUC_CHECKSUMMED_FROM, file.size - NPUC_CHECKSUMMED_FROM};
    ((npuc_stored_header *)file.data)->checksum = npuc_checksum(&covered, 1);
}

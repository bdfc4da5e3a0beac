/* Runs "ethos-u" operators of Vela's .tflite files on the simulator.
 *
 *     simulate_vela [FILE OPERATOR INPUTS OUTPUTS]...
 *
 * INPUTS holds one or more samples, each the operator's inputs back to back; OUTPUTS is written likewise.
 * Each job prints one line: "ok", "unsupported: <why>" or "failed: <why>". A job also fails if the static
 * checker objects to the stream, or if the portable routines differ from the host's on the first sample. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "ethos-u/check.h"
#include "ethos-u/simulator.h"
#include "pipeline/tflite.h"

typedef struct job {
    npuc_arena arena;
    npuc_file file, inputs;
    npuc_buffer outputs, portable_outputs;
    const npuc_ethos_tflite *model;
    npuc_ethos_simulator_setup setup;
    uint8_t *regions[NPUC_ETHOS_REGION_COUNT];
    uint32_t noise;
} job;

/* A result that depends on memory that nobody wrote then shows as a difference. */
static void fill_with_noise(job *j, uint8_t *bytes, size_t size)
{
    uint32_t state = j->noise;
    for (size_t i = 0; i < size; i++) {
        state = state * 1664525 + 1013904223;
        bytes[i] = (uint8_t)(state >> 24);
    }
    j->noise = state;
}

static size_t sample_bytes(const npuc_ethos_tflite *model)
{
    size_t size = 0;
    for (size_t i = 0; i < model->input_count; i++)
        size += npuc_type_bytes(&model->inputs[i].type);
    return size;
}

static npuc_status run_sample(job *j, const npuc_ethos_simulator *simulator, uint8_t *scratch,
                              const uint8_t *sample, npuc_buffer *out, npuc_error *err)
{
    const npuc_ethos_tflite *model = j->model;
    fill_with_noise(j, scratch, npuc_ethos_simulator_scratch_bytes(simulator));
    for (int region = 1; region <= 2; region++)
        fill_with_noise(j, j->regions[region], j->setup.region_bytes[region]);
    for (size_t i = 0; i < model->input_count; i++) {
        size_t size = npuc_type_bytes(&model->inputs[i].type);
        memcpy(j->regions[1] + model->inputs[i].arena_offset, sample, size);
        sample += size;
    }
    NPUC_TRY(npuc_ethos_simulator_run(simulator, j->regions, scratch, err));
    for (size_t i = 0; i < model->output_count; i++)
        npuc_buffer_append(out, j->regions[1] + model->outputs[i].arena_offset,
                           npuc_type_bytes(&model->outputs[i].type));
    return npuc_buffer_status(out, err);
}

static npuc_status run_samples(job *j, bool portable, size_t count, npuc_buffer *out, npuc_error *err)
{
    npuc_ethos_simulator *simulator = NULL;
    j->setup.portable = portable;
    NPUC_TRY(npuc_ethos_simulator_create(&j->setup, &simulator, err));
    uint8_t *scratch = malloc(npuc_ethos_simulator_scratch_bytes(simulator));
    npuc_status status = scratch == NULL ? npuc_out_of_memory(err) : NPUC_OK;
    for (size_t i = 0; i < count && status == NPUC_OK; i++)
        status =
            run_sample(j, simulator, scratch, j->inputs.bytes.data + i * sample_bytes(j->model), out, err);
    free(scratch);
    npuc_ethos_simulator_destroy(simulator);
    return status;
}

static npuc_status check_stream(job *j, npuc_error *err)
{
    const npuc_ethos_tflite *model = j->model;
    npuc_ethos_memory memory;
    NPUC_TRY(npuc_tflite_memory(&j->arena, model, &memory, err));
    npuc_ethos_violations violations = {0};
    if (npuc_ethos_check(&j->arena, &j->setup.stream, &memory, &violations, err) != NPUC_OK)
        return NPUC_INTERNAL;
    if (violations.count > 0)
        return npuc_fail(err, NPUC_BAD_STREAM, "checker: word %zu: %s: %s", violations.items[0].word,
                         npuc_ethos_rule_name(violations.items[0].rule), violations.items[0].message);
    return NPUC_OK;
}

static npuc_status load(job *j, const char *path, size_t index, npuc_error *err)
{
    npuc_ethos_tflite_contents contents = {0};
    NPUC_TRY(npuc_file_open(path, &j->file, err));
    NPUC_TRY(npuc_ethos_tflite_list(&j->arena, j->file.bytes, &contents, err));
    if (index >= contents.npu_operators.count)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "the file has no ethos-u operator %zu", index);
    j->model = &contents.npu_operators.items[index];
    j->setup.constants = j->model->constants;
    j->setup.region_bytes[1] = j->model->arena_bytes;
    j->setup.region_bytes[2] = j->model->fast_bytes;
    /* Each region is its own block of the exact size, so that a sanitizer sees any access outside it. */
    for (int region = 1; region <= 2; region++) {
        size_t size = j->setup.region_bytes[region];
        j->regions[region] = size > 0 ? malloc(size) : NULL;
        if (size > 0 && j->regions[region] == NULL)
            return npuc_out_of_memory(err);
    }
    return npuc_ethos_payload_parse(j->model->payload, &j->setup.stream, err);
}

static npuc_status run_job(job *j, char **arguments, npuc_error *err)
{
    NPUC_TRY(load(j, arguments[0], strtoul(arguments[1], NULL, 10), err));
    NPUC_TRY(npuc_file_open(arguments[2], &j->inputs, err));
    size_t size = sample_bytes(j->model);
    if (size == 0 || j->inputs.bytes.size == 0 || j->inputs.bytes.size % size != 0)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "the inputs are no whole samples of %zu bytes", size);

    NPUC_TRY(check_stream(j, err));
    NPUC_TRY(run_samples(j, false, j->inputs.bytes.size / size, &j->outputs, err));
    NPUC_TRY(run_samples(j, true, 1, &j->portable_outputs, err));
    if (memcmp(j->outputs.data, j->portable_outputs.data, j->portable_outputs.size) != 0)
        return npuc_fail(err, NPUC_INTERNAL, "a second run, with the portable routines, gave other results");
    return npuc_file_write(arguments[3], npuc_buffer_bytes(&j->outputs), err);
}

static void release(job *j)
{
    for (int region = 0; region < NPUC_ETHOS_REGION_COUNT; region++)
        free(j->regions[region]);
    npuc_buffer_release(&j->outputs);
    npuc_buffer_release(&j->portable_outputs);
    npuc_file_close(&j->file);
    npuc_file_close(&j->inputs);
    npuc_arena_release(&j->arena);
}

int main(int argc, char **argv)
{
    if (argc % 4 != 1) {
        fputs("usage: simulate_vela [FILE OPERATOR INPUTS OUTPUTS]...\n", stderr);
        return 2;
    }
    for (int i = 1; i < argc; i += 4) {
        job j = {.noise = (uint32_t)i};
        npuc_error err;
        npuc_status status = run_job(&j, argv + i, &err);
        if (status == NPUC_OK)
            puts("ok");
        else
            printf("%s: %s\n", status == NPUC_UNSUPPORTED ? "unsupported" : "failed", err.message);
        release(&j);
    }
    return 0;
}

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/model.h"
#include "unit/check.h"
#include "unit/runtime/sample_model.h"

typedef struct fixture {
    npuc_arena arena;
    sample_model *sample;
    npuc_bytes file;
    npuc_model *model;
    npuc_context *context;
    npuc_error err;
} fixture;

static int set_up(void **state)
{
    fixture *f = *state = calloc(1, sizeof *f);
    if (f == NULL)
        return -1;
    f->sample = sample_model_create(&f->arena, npuc_cpu_level_host());
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    npuc_context_destroy(f->context);
    npuc_model_close(f->model);
    free((void *)f->file.data);
    npuc_arena_release(&f->arena);
    free(f);
    return 0;
}

static void open_sample(fixture *f)
{
    f->file = sample_model_write(f->sample);
    assert_ok(npuc_model_open_memory(f->file.data, f->file.size, &f->model, &f->err), &f->err);
}

static void start_sample(fixture *f)
{
    open_sample(f);
    assert_ok(npuc_context_create(f->model, 0, &f->context, &f->err), &f->err);
}

/* Makes no assertion, because cmocka's are for the main thread only. */
static bool runs_right(npuc_context *context, float seed)
{
    float x[SAMPLE_ELEMENTS], copy[SAMPLE_ELEMENTS];
    char tag[SAMPLE_TAG_BYTES];
    for (int i = 0; i < SAMPLE_ELEMENTS; i++)
        x[i] = seed + (float)i;
    npuc_output outputs[] = {{copy, sizeof copy}, {tag, sizeof tag}};
    npuc_error err;
    bool right = npuc_context_run(context, &(npuc_input){x, sizeof x}, 1, outputs, 2, &err) == NPUC_OK;
    for (int i = 0; i < SAMPLE_ELEMENTS; i++)
        right = right && copy[i] == seed + 1001.0f * (float)i;
    return right && memcmp(tag, SAMPLE_TAG, sizeof tag) == 0;
}

static void test_describes_the_model(void **state)
{
    fixture *f = *state;
    start_sample(f);
    assert_string_equal(npuc_model_target(f->model), "sample-target");
    assert_string_equal(npuc_model_cpu(f->model), npuc_cpu_level_name(npuc_cpu_level_host()));
    assert_int_equal(npuc_model_input_count(f->model), 1);
    assert_int_equal(npuc_model_output_count(f->model), 2);
    assert_int_equal(npuc_model_input(f->model, 0)->size_bytes, SAMPLE_BYTES);
    const npuc_tensor_info *tag = npuc_model_output(f->model, 1);
    assert_string_equal(tag->name, "tag");
    assert_true(tag->type.dtype == NPUC_I8 && tag->scale == 0.5f && tag->zero_point == -3);
    assert_null(npuc_model_input(f->model, 1));
    assert_null(npuc_model_output(f->model, 2));
    assert_true(npuc_context_is_simulated(f->context));
}

static void test_runs_from_a_file_and_from_unaligned_memory(void **state)
{
    fixture *f = *state;
    f->file = sample_model_write(f->sample);
    char path[] = "/tmp/npuc-api-test-XXXXXX";
    close(mkstemp(path));
    assert_ok(npuc_file_write(path, f->file, &f->err), &f->err);
    uint8_t *unaligned = NPUC_NEW(&f->arena, uint8_t, f->file.size + 1) + 1;
    memcpy(unaligned, f->file.data, f->file.size);

    npuc_model *models[2];
    assert_ok(npuc_model_open_file(path, &models[0], &f->err), &f->err);
    assert_ok(npuc_model_open_memory(unaligned, f->file.size, &models[1], &f->err), &f->err);
    unlink(path);
    for (size_t i = 0; i < NPUC_COUNT(models); i++) {
        npuc_context *context;
        assert_ok(npuc_context_create(models[i], 1, &context, &f->err), &f->err);
        assert_true(runs_right(context, 5));
        npuc_context_destroy(context);
        npuc_model_close(models[i]);
    }
    assert_int_equal(npuc_model_open_file(path, &f->model, &f->err), NPUC_IO_ERROR);
    assert_contains(f->err.message, path);
}

static void test_runs_in_place(void **state)
{
    fixture *f = *state;
    start_sample(f);
    float *x = npuc_context_input(f->context, 0);
    for (int i = 0; i < SAMPLE_ELEMENTS; i++)
        x[i] = 0.5f;
    assert_ok(npuc_context_run_in_place(f->context, &f->err), &f->err);
    assert_true(((const float *)npuc_context_output(f->context, 0))[3] == 3000.5f);
    assert_true(((const float *)(npuc_context_arena(f->context) + f->sample->layer.offset))[2] == 2000.5f);
    assert_null(npuc_context_input(f->context, 1));
    assert_null(npuc_context_output(f->context, 2));
}

static void test_refuses_wrong_buffers(void **state)
{
    fixture *f = *state;
    start_sample(f);
    float data[SAMPLE_ELEMENTS] = {0};
    npuc_input input = {data, SAMPLE_BYTES - 1};
    npuc_output outputs[] = {{data, SAMPLE_BYTES}, {NULL, SAMPLE_TAG_BYTES}};
    assert_int_equal(npuc_context_run(f->context, &input, 1, outputs, 1, &f->err), NPUC_BAD_ARGUMENT);
    assert_string_equal(f->err.message,
                        "the model has 1 inputs and 2 outputs, but there are buffers for 1 and 1");
    assert_int_equal(npuc_context_run(f->context, &input, 1, outputs, 2, &f->err), NPUC_BAD_ARGUMENT);
    assert_string_equal(f->err.message,
                        "input 'x' is float32[1,64], which takes 256 bytes, but its buffer has 255");
    input.size_bytes++;
    assert_int_equal(npuc_context_run(f->context, &input, 1, outputs, 2, &f->err), NPUC_BAD_ARGUMENT);
    assert_string_equal(f->err.message, "the buffer of output 'tag' is NULL");
}

static void test_thread_limit(void **state)
{
    fixture *f = *state;
    open_sample(f);
    assert_int_equal(npuc_context_create(f->model, NPUC_MAX_THREADS + 1, &f->context, &f->err),
                     NPUC_BAD_ARGUMENT);
    assert_ok(npuc_context_create(f->model, NPUC_MAX_THREADS, &f->context, &f->err), &f->err);
    assert_true(runs_right(f->context, 1));
}

static void assert_refused(fixture *f, const void *data, size_t size, const char *message)
{
    assert_int_equal(npuc_model_open_memory(data, size, &f->model, &f->err), NPUC_BAD_ARTIFACT);
    assert_contains(f->err.message, message);
    assert_true(f->model == NULL && f->err.hint[0] != '\0');
}

static void test_explains_bad_files(void **state)
{
    fixture *f = *state;
    static const char pointer[] = "version https://git-lfs.github.com/spec/v1\n";
    assert_refused(f, pointer, sizeof pointer, "a Git LFS pointer");
    assert_refused(f, "\x08\x0a onnx", 7, "not a compiled npuc model");
    assert_refused(f, NULL, 0, "truncated: it has 0 bytes");
    f->file = sample_model_write(f->sample);
    uint8_t *data = (uint8_t *)f->file.data;
    assert_refused(f, data, 100, "truncated: it has 100 bytes, and needs ");
    data[f->file.size - 1]++;
    assert_refused(f, data, f->file.size, "damaged: its contents do not match its checksum");
    data[16] = 9;
    assert_refused(f, data, f->file.size, "newer npuc: it has format version 9, and this one reads up to 2");
}

static void test_another_cpu_opens_but_does_not_run(void **state)
{
    fixture *f = *state;
    f->sample = sample_model_create(&f->arena, NPUC_CPU_CORTEX_M55);
    open_sample(f);
    assert_string_equal(npuc_model_cpu(f->model), "cortex-m55");
    assert_int_equal(npuc_context_create(f->model, 1, &f->context, &f->err), NPUC_WRONG_DEVICE);
    assert_contains(f->err.message, "its CPU code is for cortex-m55, and this machine is ");
    assert_contains(f->err.hint, "--cpu host");
}

static void test_without_code_any_cpu_will_do(void **state)
{
    fixture *f = *state;
    npuc_artifact_description *description = &f->sample->description;
    description->info.cpu_level = NPUC_CPU_CORTEX_M55;
    description->code = (npuc_bytes){0};
    description->steps++;
    description->step_count--;
    start_sample(f);
    assert_null(npuc_model_cpu(f->model));
    assert_ok(npuc_context_run_in_place(f->context, &f->err), &f->err);
    assert_memory_equal(npuc_context_output(f->context, 1), SAMPLE_TAG, SAMPLE_TAG_BYTES);
}

static void test_without_streams_nothing_is_simulated(void **state)
{
    fixture *f = *state;
    f->sample->description.step_count = 1;
    start_sample(f);
    assert_false(npuc_context_is_simulated(f->context));
}

static void test_refuses_a_stream_for_another_npu(void **state)
{
    fixture *f = *state;
    f->sample->description.info.npu_config_word = npuc_ethos_config_by_name("ethos-u55-128")->word;
    start_sample(f);
    assert_int_equal(npuc_context_run_in_place(f->context, &f->err), NPUC_WRONG_DEVICE);
    assert_contains(f->err.message, "subgraph 'npu_par_0': its NPU code is for ethos-u65-256");
    assert_contains(f->err.message, "the device is ethos-u55-128");
}

static void test_refuses_a_stream_that_leaves_its_memory(void **state)
{
    fixture *f = *state;
    f->sample->description.info.fast_bytes--;
    start_sample(f);
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_int_equal(npuc_context_run_in_place(f->context, &f->err), NPUC_BAD_STREAM);
        assert_contains(f->err.message, "subgraph 'npu_par_0': ");
    }
}

static void test_no_page_is_writable_and_executable(void **state)
{
    start_sample(*state);
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    for (char line[4096]; maps != NULL && fgets(line, sizeof line, maps) != NULL;)
        assert_null(strstr(line, " rwx"));
    if (maps != NULL)
        fclose(maps);
}

typedef struct runner {
    pthread_t thread;
    const npuc_model *model;
    unsigned number;
    int right_runs;
} runner;

enum {
    RUNS = 500
};

static void *run_many(void *argument)
{
    runner *self = argument;
    npuc_context *context;
    npuc_error err;
    if (npuc_context_create(self->model, self->number % 4 + 1, &context, &err) != NPUC_OK)
        return NULL;
    for (unsigned i = 0; i < RUNS; i++)
        self->right_runs += runs_right(context, (float)(self->number * RUNS + i));
    npuc_context_destroy(context);
    return NULL;
}

static void test_threads_share_a_model(void **state)
{
    fixture *f = *state;
    open_sample(f);
    runner runners[8];
    for (unsigned i = 0; i < NPUC_COUNT(runners); i++) {
        runners[i] = (runner){.model = f->model, .number = i};
        assert_int_equal(pthread_create(&runners[i].thread, NULL, run_many, &runners[i]), 0);
    }
    for (size_t i = 0; i < NPUC_COUNT(runners); i++)
        pthread_join(runners[i].thread, NULL);
    for (size_t i = 0; i < NPUC_COUNT(runners); i++)
        assert_int_equal(runners[i].right_runs, RUNS);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_describes_the_model),
        TEST(test_runs_from_a_file_and_from_unaligned_memory),
        TEST(test_runs_in_place),
        TEST(test_refuses_wrong_buffers),
        TEST(test_thread_limit),
        TEST(test_explains_bad_files),
        TEST(test_another_cpu_opens_but_does_not_run),
        TEST(test_without_code_any_cpu_will_do),
        TEST(test_without_streams_nothing_is_simulated),
        TEST(test_refuses_a_stream_for_another_npu),
        TEST(test_refuses_a_stream_that_leaves_its_memory),
        TEST(test_no_page_is_writable_and_executable),
        TEST(test_threads_share_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

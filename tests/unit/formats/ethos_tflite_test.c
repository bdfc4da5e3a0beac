/* The container's limits and its behaviour on damaged files. LiteRT's schema and Vela are its witnesses in
 * tests/ethos_u/test_container.py. */
#include "formats/ethos_tflite.h"

#include <string.h>

#include "unit/check.h"

static const npuc_ethos_tflite_tensor tensors[] = {
    {"image", {NPUC_I8, 4, {1, 4, 4, 3}}, 0.5f, -3, 0},
    {"", {NPUC_I32, 0}, 0, 0, 48},
    {"scores", {NPUC_I16, 2, {1, 8}}, 0.25f, 0, 48},
};
static const npuc_ethos_tflite sample = {
    .payload = {(const uint8_t *)"COP1....", 8},
    .constants = {(const uint8_t *)"weights", 7},
    .arena_bytes = 64,
    .fast_bytes = 32,
    .inputs = tensors,
    .input_count = 2,
    .outputs = tensors + 2,
    .output_count = 1,
};

static npuc_buffer write_sample(void)
{
    npuc_buffer file = {0};
    npuc_error err;
    assert_ok(npuc_ethos_tflite_write(&sample, &file, &err), &err);
    return file;
}

static void reads_what_it_wrote(void **state)
{
    (void)state;
    npuc_buffer file = write_sample();
    npuc_arena arena = {0};
    npuc_ethos_tflite model;
    npuc_error err;
    assert_ok(npuc_ethos_tflite_read(&arena, npuc_buffer_bytes(&file), &model, &err), &err);
    assert_int_equal(model.constants.size, 7);
    assert_memory_equal(model.payload.data, "COP1....", 8);
    assert_int_equal(model.arena_bytes, 64);
    assert_int_equal(model.fast_bytes, 32);
    assert_int_equal(model.input_count, 2);
    assert_int_equal(model.output_count, 1);
    for (size_t i = 0; i < NPUC_COUNT(tensors); i++) {
        const npuc_ethos_tflite_tensor *found = i < 2 ? &model.inputs[i] : model.outputs;
        assert_string_equal(found->name, tensors[i].name);
        assert_true(npuc_type_equal(&found->type, &tensors[i].type) && found->scale == tensors[i].scale);
        assert_int_equal(found->zero_point, tensors[i].zero_point);
        assert_int_equal(found->arena_offset, tensors[i].arena_offset);
    }
    npuc_arena_release(&arena);
    npuc_buffer_release(&file);
}

static void refuses_what_the_format_cannot_hold(void **state)
{
    (void)state;
    static const struct {
        npuc_ethos_tflite_tensor output;
        size_t arena_bytes;
        const char *want;
    } cases[] = {
        {{"y", {NPUC_I8, 1, {16}}, .arena_offset = 49}, 64, "tensor 'y': needs 16 bytes at offset 49"},
        {{"y", {NPUC_U4, 1, {16}}}, 64, "cannot hold uint4"},
        {{"y", {NPUC_I8, 1, {16}}}, (size_t)1 << 31, "smaller than 2 GiB"},
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        npuc_ethos_tflite model = sample;
        npuc_buffer file = {0};
        npuc_error err;
        model.outputs = &cases[i].output;
        model.arena_bytes = cases[i].arena_bytes;
        assert_int_not_equal(npuc_ethos_tflite_write(&model, &file, &err), NPUC_OK);
        assert_contains(err.message, cases[i].want);
        npuc_buffer_release(&file);
    }
}

static void every_truncation_is_noticed(void **state)
{
    (void)state;
    npuc_buffer file = write_sample();
    for (size_t size = 0; size < file.size; size++) {
        npuc_arena arena = {0};
        npuc_ethos_tflite model;
        npuc_error err;
        npuc_bytes part = {npuc_arena_copy(&arena, file.data, size), size};
        assert_int_equal(npuc_ethos_tflite_read(&arena, part, &model, &err), NPUC_BAD_MODEL);
        assert_contains(err.message, size < 8 ? "not a TFLite file" : "damaged TFLite file");
        npuc_arena_release(&arena);
    }
    npuc_buffer_release(&file);
}

static void check_promises(const npuc_ethos_tflite *model, npuc_bytes file)
{
    assert_true(model->payload.data + model->payload.size <= file.data + file.size);
    for (size_t i = 0; i < model->input_count + model->output_count; i++) {
        const npuc_ethos_tflite_tensor *tensor =
            i < model->input_count ? &model->inputs[i] : &model->outputs[i - model->input_count];
        assert_true(npuc_type_is_valid(&tensor->type) && strlen(tensor->name) < file.size);
        assert_true(tensor->arena_offset + npuc_type_bytes(&tensor->type) <= model->arena_bytes);
    }
}

static void a_changed_byte_is_refused_or_harmless(void **state)
{
    (void)state;
    static const uint8_t changes[] = {0x01, 0x04, 0x10, 0x80, 0xFF};
    npuc_buffer file = write_sample();
    for (size_t i = 0; i < file.size * NPUC_COUNT(changes); i++) {
        npuc_arena arena = {0};
        npuc_ethos_tflite model;
        npuc_error err;
        uint8_t *copy = npuc_arena_copy(&arena, file.data, file.size);
        copy[i % file.size] ^= changes[i / file.size];
        if (npuc_ethos_tflite_read(&arena, (npuc_bytes){copy, file.size}, &model, &err) == NPUC_OK)
            check_promises(&model, (npuc_bytes){copy, file.size});
        npuc_arena_release(&arena);
    }
    npuc_buffer_release(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_it_wrote),
        cmocka_unit_test(refuses_what_the_format_cannot_hold),
        cmocka_unit_test(every_truncation_is_noticed),
        cmocka_unit_test(a_changed_byte_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

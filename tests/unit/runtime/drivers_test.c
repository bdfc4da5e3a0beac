/* Choosing a device, and all that can go wrong with one, on the fake kernels. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fake_kernel.h"
#include "runtime/device.h"
#include "sample_model.h"
#include "unit/check.h"

typedef struct board {
    fake_kernel *kernel;
    npuc_model *model;
    npuc_context *context;
    npuc_error err;
} board;

typedef struct fixture {
    npuc_bytes file;
    uint32_t config_word, fast_bytes;
} fixture;

static int make_sample(void **state)
{
    static fixture made;
    npuc_arena arena = {0};
    sample_model *sample = sample_model_create(&arena, npuc_cpu_level_host());
    made = (fixture){sample_model_write(sample), sample->description.info.npu_config_word,
                     (uint32_t)sample->description.info.fast_bytes};
    npuc_arena_release(&arena);
    *state = &made;
    return 0;
}

static int free_sample(void **state)
{
    free((void *)((fixture *)*state)->file.data);
    return 0;
}

static board boot(void **state, fake_kind kind)
{
    const fixture *sample = *state;
    board b = {fake_kernel_create(kind)};
    b.kernel->config_word = sample->config_word;
    assert_ok(npuc_model_open_memory(sample->file.data, sample->file.size, &b.model, &b.err), &b.err);
    return b;
}

static npuc_status attach(board *b, const char *name)
{
    return npuc_context_create_on(b->model, 1, &(npuc_device_choice){name, &b->kernel->system}, &b->context,
                                  &b->err);
}

static void shut_down(board *b)
{
    npuc_context_destroy(b->context);
    npuc_model_close(b->model);
    assert_int_equal(fake_kernel_destroy(b->kernel), 0);
}

static npuc_status run_and_check(board *b, float x)
{
    float *input = npuc_context_input(b->context, 0);
    for (int i = 0; i < SAMPLE_ELEMENTS; i++)
        input[i] = x;
    NPUC_TRY(npuc_context_run_in_place(b->context, &b->err));
    const float *output = npuc_context_output(b->context, 0);
    bool is_right = memcmp(npuc_context_output(b->context, 1), SAMPLE_TAG, SAMPLE_TAG_BYTES) == 0;
    for (int i = 0; i < SAMPLE_ELEMENTS; i++)
        is_right &= output[i] == x + 1000.0f * (float)i;
    return is_right ? NPUC_OK : npuc_fail(&b->err, NPUC_INTERNAL, "wrong results");
}

static void refuses(board *b, const char *name, npuc_status status, const char *message, const char *hint)
{
    assert_int_equal(attach(b, name), status);
    assert_contains(b->err.message, message);
    assert_contains(b->err.hint, hint);
}

static void keep_note(void *user, npuc_severity severity, const char *text)
{
    (void)severity;
    npuc_buffer_printf(user, "%s", text);
}

static void assert_note(const board *b, const char *part)
{
    npuc_buffer note = {0};
    npuc_context_announce(b->context, &(npuc_log){keep_note, &note});
    assert_contains(npuc_buffer_text(&note), part);
    npuc_buffer_release(&note);
}

static void runs_in_the_devices_buffer_through_signals(void **state)
{
    for (fake_kind kind = 0; kind < FAKE_KIND_COUNT; kind++) {
        board b = boot(state, kind);
        b.kernel->interrupts = true;
        assert_ok(attach(&b, NULL), &b.err);
        assert_false(npuc_context_is_simulated(b.context));
        assert_note(&b, kind <= FAKE_NXP_SECOND ? " at /dev/ethosu0" : " at /dev/accel/accel0");
        bool is_shared = false;
        for (const fake_object *o = b.kernel->objects; o < b.kernel->objects + FAKE_MAX_OBJECTS; o++)
            is_shared |= (uintptr_t)npuc_context_input(b.context, 0) - (uintptr_t)o->for_cpu < o->size;
        assert_true(is_shared);
        /* More runs than there are descriptors. */
        for (int i = 0; i < 300; i++)
            assert_ok(run_and_check(&b, (float)i), &b.err);
        assert_int_equal(b.kernel->job_count, 300);
        shut_down(&b);
    }
}

static void simulates_only_without_an_npu_or_when_told_to(void **state)
{
    for (int has_npu = 0; has_npu < 2; has_npu++) {
        board b = boot(state, FAKE_ACCEL_LATER);
        b.kernel->has_no_npu = !has_npu;
        refuses(&b, "npu", NPUC_BAD_ARGUMENT, "NPUC_NPU is 'npu'", "auto, simulator, hardware");
        refuses(&b, "/dev/ethosu0", NPUC_WRONG_DEVICE, "no such file", "NPUC_NPU=simulator");
        if (!has_npu)
            refuses(&b, "hardware", NPUC_WRONG_DEVICE, "there is no Ethos-U", "has the driver");
        assert_ok(attach(&b, has_npu ? "simulator" : ""), &b.err);
        assert_true(npuc_context_is_simulated(b.context));
        assert_note(&b, "is simulated");
        assert_ok(run_and_check(&b, 1), &b.err);
        assert_int_equal(b.kernel->job_count, 0);
        shut_down(&b);
    }
}

static void passes_over_another_makers_node(void **state)
{
    for (int variant = 0; variant < 4; variant++) {
        board b = boot(state, FAKE_ACCEL_LATER);
        b.kernel->has_foreign_node = true;
        b.kernel->has_no_sysfs = variant & 1;
        b.kernel->has_no_npu = variant & 2;
        b.kernel->open_error = variant == 2 ? EACCES : 0;
        refuses(&b, "/dev/accel/accel0", NPUC_WRONG_DEVICE, "not an Ethos-U", "");
        assert_ok(attach(&b, "auto"), &b.err);
        assert_note(&b, b.kernel->has_no_npu ? "is simulated" : "/dev/accel/accel1");
        shut_down(&b);
    }
}

static void a_mismatch_or_a_closed_node_is_an_error(void **state)
{
    const fixture *sample = *state;
    for (fake_kind kind = 0; kind < FAKE_KIND_COUNT; kind++) {
        board b = boot(state, kind);
        b.kernel->open_error = EACCES;
        refuses(&b, "auto", NPUC_IO_ERROR, "Permission denied", "udev");
        b.kernel->open_error = 0;
        b.kernel->config_word = 0x10006009;
        refuses(&b, "auto", NPUC_WRONG_DEVICE, "is ethos-u65-512", "--target");
        if (kind > FAKE_NXP_SECOND) {
            b.kernel->config_word = 0x20000018;
            refuses(&b, "auto", NPUC_WRONG_DEVICE, "is ethos-u85", "--target cpu");
            b.kernel->config_word = sample->config_word;
            b.kernel->sram_bytes = sample->fast_bytes - 1;
            refuses(&b, "auto", NPUC_WRONG_DEVICE, "bytes of SRAM", "--sram ");
            b.kernel->sram_bytes++;
            assert_ok(attach(&b, "/dev/accel/accel0"), &b.err);
            assert_ok(run_and_check(&b, 1), &b.err);
        }
        shut_down(&b);
    }
}

static void a_fault_fails_one_run_and_a_hang_ends_the_context(void **state)
{
    for (fake_kind kind = 0; kind < FAKE_KIND_COUNT; kind++) {
        board b = boot(state, kind);
        assert_ok(attach(&b, "hardware"), &b.err);
        assert_ok(run_and_check(&b, 1), &b.err);
        b.kernel->faults = true;
        assert_int_equal(run_and_check(&b, 1), NPUC_BAD_STREAM);
        assert_contains(b.err.hint, "--safe-schedule");
        b.kernel->faults = false;
        assert_ok(run_and_check(&b, 2), &b.err);
        b.kernel->hangs = true;
        assert_int_equal(run_and_check(&b, 3), NPUC_IO_ERROR);
        assert_contains(b.err.message, "did not finish");
        b.kernel->hangs = false;
        assert_int_equal(run_and_check(&b, 4), NPUC_IO_ERROR);
        assert_contains(b.err.hint, "create another");
        shut_down(&b);
    }
}

static void any_call_may_fail_and_nothing_leaks(void **state)
{
    for (fake_kind kind = 0; kind < FAKE_KIND_COUNT; kind++) {
        npuc_status status = NPUC_IO_ERROR;
        for (int call = 1; status != NPUC_OK; call++) {
            board b = boot(state, kind);
            b.kernel->calls_until_error = call;
            status = attach(&b, "auto");
            if (status == NPUC_OK)
                status = run_and_check(&b, 1);
            assert_int_equal(status == NPUC_OK, b.kernel->calls_until_error > 0);
            assert_int_not_equal(status, NPUC_INTERNAL);
            b.kernel->calls_until_error = 0;
            shut_down(&b);
        }
    }
}

static void *work(void *user)
{
    board *b = user;
    npuc_status status = attach(b, "hardware");
    for (int i = 0; status == NPUC_OK && i < 50; i++)
        status = run_and_check(b, (float)((uintptr_t)b % 4096 + (unsigned)i));
    npuc_context_destroy(b->context);
    return status == NPUC_OK ? b : NULL;
}

static void concurrent_contexts_share_the_constants_and_free_their_arenas(void **state)
{
    for (fake_kind kind = 0; kind < FAKE_KIND_COUNT; kind++) {
        board b = boot(state, kind), copies[] = {b, b, b, b};
        pthread_t threads[NPUC_COUNT(copies)];
        for (size_t i = 0; i < NPUC_COUNT(copies); i++)
            assert_int_equal(pthread_create(&threads[i], NULL, work, &copies[i]), 0);
        for (size_t i = 0; i < NPUC_COUNT(copies); i++) {
            void *result;
            pthread_join(threads[i], &result);
            assert_ptr_equal(result, &copies[i]);
        }
        int buffer_count = 0;
        for (uint64_t i = 0; i < FAKE_MAX_OBJECTS; i++)
            buffer_count += fake_object_find(b.kernel, i, FAKE_BUFFER) != NULL;
        assert_int_equal(buffer_count, 1);
        shut_down(&b);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_in_the_devices_buffer_through_signals),
        cmocka_unit_test(simulates_only_without_an_npu_or_when_told_to),
        cmocka_unit_test(passes_over_another_makers_node),
        cmocka_unit_test(a_mismatch_or_a_closed_node_is_an_error),
        cmocka_unit_test(a_fault_fails_one_run_and_a_hang_ends_the_context),
        cmocka_unit_test(any_call_may_fail_and_nothing_leaks),
        cmocka_unit_test(concurrent_contexts_share_the_constants_and_free_their_arenas),
    };
    return cmocka_run_group_tests(tests, make_sample, free_sample);
}

/* The fake kernels do refuse: each case is an accepted job with one thing changed. */
#include <errno.h>
#include <string.h>

#include "ethos-u/registers.h"
#include "fake_kernel.h"
#include "unit/check.h"

#define SET(name, value) (NPUC_ETHOS_##name | (uint32_t)(value) << 16)
#define STOP SET(OP_STOP, 0xFFFF)
/* 4096 bytes from the arena to SRAM, in 11 words. */
#define COPY                                                                                    \
    SET(DMA0_SRC_REGION, 1), SET(DMA0_DST_REGION, 2), SET(DMA0_SRC, 0), 0, SET(DMA0_DST, 0), 0, \
        SET(DMA0_LEN, 0), 4096, SET(OP_DMA_START, 0), SET(OP_DMA_WAIT, 0), STOP

static int call(fake_kernel *kernel, int fd, uint32_t request, uint32_t *words)
{
    return kernel->system.ioctl(&kernel->system, fd, request, words);
}

static int call_with_pointer(fake_kernel *kernel, int fd, uint32_t request, uint32_t *words, int at,
                             const void *to)
{
    npuc_store_u64(words + at, (uintptr_t)to);
    return call(kernel, fd, request, words);
}

static void mainline_refuses_bad_streams(void **state)
{
    (void)state;
    static const struct {
        uint32_t size, words[13];
        int result;
    } cases[] = {
        {44, {COPY}, 0},
        {40, {COPY}, -EINVAL},                  /* no stop */
        {48, {COPY, STOP}, -EINVAL},            /* padding after it */
        {28, {COPY}, -EINVAL},                  /* half a command */
        {48, {SET(OP_IRQ, 0), COPY}, -EINVAL},  /* an operation that is not allowed */
        {48, {SET(OP_CONV, 0), COPY}, -EINVAL}, /* registers that were never set */
        {8, {SET(OP_DMA_START, 0), STOP}, -EINVAL},
    };
    fake_kernel *kernel = fake_kernel_create(FAKE_ACCEL_LATER);
    int fd = kernel->system.open(&kernel->system, "/dev/accel/accel0");
    for (size_t i = 0; i < NPUC_COUNT(cases); i++)
        assert_int_equal(
            call_with_pointer(kernel, fd, 0xC0186444, (uint32_t[6]){cases[i].size}, 2, cases[i].words),
            cases[i].result);
    assert_int_equal(fake_kernel_destroy(kernel), 2); /* the descriptor and the one stream */
}

static void mainline_refuses_bad_jobs(void **state)
{
    (void)state;
    fake_kernel *kernel = fake_kernel_create(FAKE_ACCEL_LATER);
    int fd = kernel->system.open(&kernel->system, "/dev/accel/accel0");
    uint32_t commands[] = {COPY}, fits[6] = {sizeof commands}, overruns[6] = {sizeof commands},
             buffer[4] = {4096};
    assert_int_equal(call_with_pointer(kernel, fd, 0xC0186444, fits, 2, commands), 0);
    commands[3] = 16;
    assert_int_equal(call_with_pointer(kernel, fd, 0xC0186444, overruns, 2, commands), 0);
    assert_int_equal(call(kernel, fd, 0xC0106441, buffer), 0);
    assert_int_equal(call(kernel, fd, 0xC0106441, (uint32_t[4]){0}), -EINVAL);
    const uint32_t stream = fits[4], arena = buffer[3];
    const struct {
        uint32_t job[10];
        int result;
    } cases[] = {
        {{stream, 4096, 0, arena}, 0},
        {{stream, 4095, 0, arena}, -EINVAL},
        {{stream, kernel->sram_bytes + 1, 0, arena}, -EINVAL},
        {{stream, 4096, 0, arena, arena}, -EINVAL}, /* SRAM twice over */
        {{stream, 4096, arena, arena}, -EINVAL},    /* a buffer for a region that is not used */
        {{stream, 4096}, -ENOENT},
        {{overruns[4], 4096, 0, arena}, -EOVERFLOW},
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++)
        assert_int_equal(call_with_pointer(kernel, fd, 0xC0106445, (uint32_t[4]){0, 0, 1}, 0, cases[i].job),
                         cases[i].result);
    kernel->objects[arena].is_pending = true;
    assert_int_equal(call(kernel, fd, 0xC0106442, (uint32_t[4]){arena, 0, 1000}),
                     -ETIME); /* not a duration */
    fake_kernel_destroy(kernel);
}

static uint32_t upload(fake_kernel *kernel, int device, const void *data, uint32_t size, uint32_t window)
{
    int fd = call(kernel, device, 0x80040110, &size);
    assert_int_equal(call(kernel, fd, 0x80080111, (uint32_t[]){1, size}), -EINVAL);
    assert_int_equal(call(kernel, fd, 0x80080111, (uint32_t[]){0, window}), 0);
    memcpy(kernel->objects[fd].for_cpu, data, size);
    return (uint32_t)fd;
}

static void nxps_firmware_refuses_bad_jobs(void **state)
{
    (void)state;
    static const uint8_t zeros[4096];
    static const struct {
        uint32_t config, window, type, input_count, fast_bytes, status;
    } cases[] = {
        {0x10003008, 76, 1, 2, 393216, 0}, {0x00001807, 76, 1, 2, 393216, 1},
        {0x10003008, 0, 1, 2, 393216, 1},  {0x10003008, 76, 0, 2, 393216, 1},
        {0x10003008, 76, 1, 1, 393216, 1}, {0x10003008, 76, 1, 2, 393217, 1},
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        fake_kernel *kernel = fake_kernel_create(FAKE_NXP_FIRST);
        int device = kernel->system.open(&kernel->system, "/dev/ethosu0");
        const uint32_t payload[] = {0x31504F43, 0x00100001, cases[i].config, 0x10060000, 5,
                                    5,          5,          2 | 11 << 16,    COPY};
        const uint32_t layout[11] = {0, 0, 0, sizeof zeros, cases[i].fast_bytes};
        uint32_t request[108] = {
            cases[i].input_count, upload(kernel, device, zeros, sizeof zeros, sizeof zeros),
            upload(kernel, device, layout, sizeof layout, sizeof layout), [34] = cases[i].type};
        int network = call(kernel, device, 0x80080120,
                           (uint32_t[]){1, upload(kernel, device, payload, sizeof payload, cases[i].window)});
        assert_int_equal(call(kernel, network, 0x81B00130, request), 0); /* the other interface's */
        int inference = call(kernel, network, 0x80A00130, request);
        assert_int_equal(kernel->system.poll(&kernel->system, inference, 1), 1);
        uint32_t status[12] = {9};
        assert_int_equal(call(kernel, inference, 0x80300131, status), 0);
        assert_int_equal(status[0], cases[i].status);
        request[1] = (uint32_t)network;
        assert_int_equal(call(kernel, network, 0x80A00130, request), -EINVAL);
        fake_kernel_destroy(kernel);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mainline_refuses_bad_streams),
        cmocka_unit_test(mainline_refuses_bad_jobs),
        cmocka_unit_test(nxps_firmware_refuses_bad_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

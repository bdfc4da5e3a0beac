/* Random operations crowd a small memory. The static checker, which compares accesses byte by byte, is the
 * witness that the writer's waits and BLOCKDEP are enough, and that nothing less would be. */
#include "backend-npu/commands.h"

#include "ethos-u/check.h"
#include "ethos-u/cycles.h"
#include "unit/check.h"

enum {
    REGION_BYTES = 16 << 10,
    OPERATIONS = 24,
    ROUNDS = 40,
};

typedef struct program {
    uint32_t random;
    npuc_npu_writer writer;
    npuc_ethos_command commands[OPERATIONS];
} program;

static int pick(program *p, int count)
{
    p->random = p->random * 1664525 + 1013904223;
    return (int)((p->random >> 8) % (uint32_t)count);
}

/* Part of a tensor of at most 5 KiB, which may wrap around. Inputs and outputs may overlap. */
static npuc_ethos_feature_map random_map(program *p, int height, int width, int depth)
{
    npuc_ethos_feature_map map = {
        .region = 1, .element_bytes = 1, .height = height, .width = width, .depth = depth};
    map.layout = pick(p, 2) ? NPUC_ETHOS_NHWC : NPUC_ETHOS_NHCWB16;
    map.width0 = width;
    map.height0 = map.height1 = pick(p, 3) ? height : 1 + pick(p, height);
    map.stride_x = map.layout == NPUC_ETHOS_NHWC ? 64 : 16;
    map.stride_c = map.layout == NPUC_ETHOS_NHWC ? 16 : 16 * 8;
    map.stride_y = 64 * 8;
    map.base[0] = pick(p, 16) * map.stride_y + pick(p, 2) * 2 * map.stride_c;
    map.base[2] = map.height0 < height ? pick(p, 16) * map.stride_y : 0;
    return map;
}

static npuc_ethos_kernel random_kernel(program *p)
{
    static const npuc_ethos_code codes[] = {NPUC_ETHOS_OP_CONV, NPUC_ETHOS_OP_POOL,
                                            NPUC_ETHOS_OP_ELEMENTWISE};
    npuc_ethos_kernel kernel = {.code = codes[pick(p, 3)], .cores = 1};
    bool is_sum = kernel.code == NPUC_ETHOS_OP_ELEMENTWISE, is_conv = kernel.code == NPUC_ETHOS_OP_CONV;
    int height = 1 + pick(p, 8), width = 1 + pick(p, 8), depth = 8 << pick(p, 3),
        taps = is_sum ? 1 : 1 + pick(p, 3);
    kernel.mode = is_sum ? NPUC_ETHOS_ADD : 0;
    kernel.window = (npuc_ethos_window){taps, 1, 1, 1, 1, 1, .part_kernel_first = is_conv && pick(p, 2)};
    kernel.ifm = random_map(p, height + taps - 1, width, is_conv ? 8 << pick(p, 4) : depth);
    kernel.ofm = random_map(p, height, width, depth);
    kernel.reads_ifm2 = kernel.operands.is_binary = is_sum;
    if (is_sum)
        kernel.ifm2 = random_map(p, height, width, depth);
    if (is_conv) {
        kernel.weights[0] = (npuc_ethos_range){2, 1024 * pick(p, 3), 512};
        kernel.scales[0] = (npuc_ethos_range){2, 1024 * pick(p, 3) + 512, 320};
    }
    kernel.activation.index_bytes = 1;
    kernel.block = (npuc_ethos_block){2 << pick(p, 3), 4 << pick(p, 2), 16};
    kernel.ifm2_start_bank = 6;
    kernel.ifm_end_bank = kernel.accumulator_start_bank = 10;
    return kernel;
}

static npuc_ethos_stream write_program(program *p)
{
    const npuc_ethos_config *config = p->writer.config;
    if (config->product == NPUC_ETHOS_U65)
        npuc_npu_write_command(&p->writer, NPUC_ETHOS_PARALLEL_MODE, 0);
    for (npuc_ethos_command *command = p->commands; command < p->commands + OPERATIONS; command++) {
        if (pick(p, 5) < 3) {
            command->kernel = random_kernel(p);
            command->code = command->kernel.code;
            npuc_npu_issue_kernel(&p->writer, &command->kernel);
        } else {
            int64_t size = 16 << pick(p, 7);
            command->code = NPUC_ETHOS_OP_DMA_START;
            command->dma = (npuc_ethos_dma){{pick(p, 3), 256 * pick(p, 32), size},
                                            {1 + pick(p, 2), 256 * pick(p, 16), size}};
            npuc_npu_issue_dma(&p->writer, &command->dma);
        }
    }
    npuc_npu_write_command(&p->writer, NPUC_ETHOS_OP_STOP, NPUC_ETHOS_STOP_MASK);
    return (npuc_ethos_stream){config, npuc_buffer_bytes(&p->writer.words)};
}

/* The violations of the rules between operations; with `word`, only of that rule at that word. */
static int hazards_in(const npuc_ethos_stream *stream, npuc_ethos_rule rule, size_t word)
{
    static const npuc_ethos_range all[] = {{1, 0, REGION_BYTES}, {2, 0, REGION_BYTES}};
    static const npuc_ethos_memory memory = {{REGION_BYTES, REGION_BYTES, REGION_BYTES}, all, 2};
    npuc_arena arena = {0};
    npuc_ethos_violations found;
    npuc_error err;
    assert_ok(npuc_ethos_check(&arena, stream, &memory, &found, &err), &err);
    int count = 0;
    for (const npuc_ethos_violation *it = found.items; it < found.items + found.count; it++) {
        assert_true(it->rule >= NPUC_ETHOS_RULE_BLOCK && it->rule != NPUC_ETHOS_RULE_BOUNDS);
        count += word > 0 ? it->rule == rule && it->word == word : it->rule >= NPUC_ETHOS_RULE_DMA_WAIT;
    }
    npuc_arena_release(&arena);
    return count;
}

static void assert_same_addresses(const npuc_ethos_feature_map *got, const npuc_ethos_feature_map *want)
{
    assert_int_equal(got->region, want->region);
    for (int y = 0; y < want->height; y++)
        assert_int_equal(npuc_ethos_address(got, y, want->width - 1, want->depth - 1),
                         npuc_ethos_address(want, y, want->width - 1, want->depth - 1));
}

static npuc_ethos_command next_command(npuc_ethos_decoder *decoder)
{
    npuc_ethos_command command;
    npuc_error err;
    assert_ok(npuc_ethos_decode_next(decoder, &command, &err), &err);
    return command;
}

static bool is_wait(npuc_ethos_code code)
{
    return code == NPUC_ETHOS_OP_DMA_WAIT || code == NPUC_ETHOS_OP_KERNEL_WAIT;
}

static program start_program(int round, bool is_serial)
{
    return (program){(uint32_t)round,
                     {npuc_ethos_config_by_name(round % 2 ? "ethos-u55-128" : "ethos-u65-256"), is_serial}};
}

static void registers_that_are_left_out_change_no_address(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        program p = start_program(round, false);
        npuc_ethos_stream stream = write_program(&p);
        npuc_ethos_decoder decoder;
        npuc_ethos_decoder_start(&decoder, &stream);
        for (const npuc_ethos_command *want = p.commands; want < p.commands + OPERATIONS;) {
            npuc_ethos_command got = next_command(&decoder);
            if (npuc_ethos_is_kernel(got.code)) {
                assert_same_addresses(&got.kernel.ifm, &want->kernel.ifm);
                assert_same_addresses(&got.kernel.ifm2, &want->kernel.ifm2);
                assert_same_addresses(&got.kernel.ofm, &want->kernel.ofm);
            }
            want += !is_wait(got.code);
        }
        npuc_buffer_release(&p.writer.words);
    }
}

/* Lets one more operation stay in flight at a wait, or raises a BLOCKDEP, and requires a violation. */
static int loosen_each(const npuc_ethos_stream *stream, uint32_t *words)
{
    int loosened = 0;
    size_t dependency_word = 0;
    bool follows_kernel = false; /* that no wait has ended */
    npuc_ethos_decoder decoder;
    npuc_ethos_decoder_start(&decoder, stream);
    for (npuc_ethos_command command; (command = next_command(&decoder)).code != NPUC_ETHOS_OP_STOP;) {
        bool is_kernel = npuc_ethos_is_kernel(command.code);
        for (size_t at = command.first_word; at < command.word; at += words[at] & NPUC_ETHOS_HAS_DATA ? 2 : 1)
            dependency_word = (words[at] & 0xFFFF) == NPUC_ETHOS_BLOCKDEP ? at : dependency_word;
        if (is_wait(command.code) ||
            (is_kernel && follows_kernel && command.kernel.block_dependency < NPUC_ETHOS_MAX_BLOCKDEP)) {
            size_t at = is_kernel ? dependency_word : command.word;
            words[at] += 1 << 16;
            assert_true(hazards_in(stream, NPUC_ETHOS_RULE_BLOCKDEP, is_kernel ? command.word : 0) > 0);
            words[at] -= 1 << 16;
            loosened++;
        }
        if (is_kernel || (command.code == NPUC_ETHOS_OP_KERNEL_WAIT && command.wait_count == 0))
            follows_kernel = is_kernel;
    }
    return loosened;
}

static void every_guard_is_enough_and_needed(void **state)
{
    (void)state;
    int loosened = 0;
    for (int round = 0; round < ROUNDS; round++) {
        program p = start_program(round, false);
        npuc_ethos_stream stream = write_program(&p);
        assert_int_equal(hazards_in(&stream, 0, 0), 0);
        loosened += loosen_each(&stream, (uint32_t *)p.writer.words.data);
        npuc_buffer_release(&p.writer.words);
    }
    assert_true(loosened > 4 * ROUNDS);
}

static void a_serial_stream_overlaps_nothing(void **state)
{
    (void)state;
    for (int round = 0; round < 4; round++) {
        program p = start_program(round, true);
        npuc_ethos_stream stream = write_program(&p);
        npuc_ethos_timing timing = npuc_ethos_reference_timing(stream.config);
        npuc_ethos_estimate estimate;
        npuc_error err;
        assert_ok(npuc_ethos_estimate_stream(&stream, &timing, &estimate, &err), &err);
        int64_t alone = 0;
        for (const npuc_ethos_command *it = p.commands; it < p.commands + OPERATIONS; it++)
            alone += npuc_ethos_is_kernel(it->code)
                         ? npuc_ethos_kernel_cost(stream.config, &timing, &it->kernel).cycles
                         : npuc_ethos_dma_cost(&timing, &it->dma).cycles;
        assert_int_equal(hazards_in(&stream, 0, 0), 0);
        assert_true(estimate.total.cycles >= alone);
        npuc_buffer_release(&p.writer.words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registers_that_are_left_out_change_no_address),
        cmocka_unit_test(every_guard_is_enough_and_needed),
        cmocka_unit_test(a_serial_stream_overlaps_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

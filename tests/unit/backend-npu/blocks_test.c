/* The short search for a block, against trying every block that fits. */
#include <math.h>

#include "backend-npu/blocks.h"
#include "ethos-u/blocks.h"
#include "unit/check.h"

static const struct layer {
    npuc_ethos_code code;
    int height, width, inputs, outputs, taps, stride, element_bytes;
} layers[] = {
    {NPUC_ETHOS_OP_CONV, 112, 112, 3, 32, 3, 2, 1},
    {NPUC_ETHOS_OP_CONV, 14, 14, 256, 256, 3, 1, 1},
    {NPUC_ETHOS_OP_CONV, 5, 56, 24, 144, 1, 1, 1},
    {NPUC_ETHOS_OP_CONV, 1, 1, 1280, 1000, 1, 1, 1},
    {NPUC_ETHOS_OP_CONV, 17, 13, 40, 24, 11, 3, 2},
    {NPUC_ETHOS_OP_DEPTHWISE, 28, 28, 96, 96, 3, 2, 1},
    {NPUC_ETHOS_OP_POOL, 1, 1, 64, 64, 25, 1, 1},
    {NPUC_ETHOS_OP_ELEMENTWISE, 56, 56, 24, 24, 1, 1, 1},
    {NPUC_ETHOS_OP_ELEMENTWISE, 1, 900, 80, 80, 1, 1, 4},
};

static npuc_ethos_feature_map bricks(int height, int width, int depth, int element_bytes)
{
    return (npuc_ethos_feature_map){
        1, NPUC_ETHOS_NHCWB16, element_bytes, .height = height, .width = width, .depth = depth};
}

static npuc_ethos_kernel kernel_of(const npuc_ethos_config *config, const struct layer *it)
{
    npuc_ethos_kernel kernel = {.code = it->code, .cores = config->cores};
    kernel.window = (npuc_ethos_window){
        it->taps, it->taps, it->stride, it->stride, 1, 1, .part_kernel_first = it->inputs < 8};
    kernel.ifm = bricks((it->height - 1) * it->stride + it->taps, (it->width - 1) * it->stride + it->taps,
                        it->inputs, it->element_bytes);
    kernel.ifm2 = kernel.ofm = bricks(it->height, it->width, it->outputs, it->element_bytes);
    kernel.reads_ifm2 = it->code == NPUC_ETHOS_OP_ELEMENTWISE;
    kernel.weights[0].size =
        it->taps * it->taps * it->outputs * (it->code == NPUC_ETHOS_OP_CONV ? it->inputs : 1);
    kernel.scales[0].size = it->outputs * NPUC_ETHOS_SCALE_RECORD_BYTES;
    return kernel;
}

static bool fits(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel)
{
    int input = npuc_ethos_input_banks(config, kernel);
    int rest = kernel->reads_ifm2 ? input : npuc_ethos_accumulator_banks(config, kernel);
    return NPUC_ETHOS_OUTPUT_BANKS + input + rest <= npuc_ethos_working_banks(config, kernel);
}

static double least_busy_cycles(const npuc_ethos_config *config, const npuc_ethos_timing *timing,
                                npuc_ethos_kernel kernel)
{
    const npuc_ethos_block *micro = &config->micro_block;
    double least = INFINITY;
    for (int depth = 0; (depth = npuc_npu_next_depth(config, kernel.ofm.depth, depth)) > 0;)
        for (int height = micro->height; height <= NPUC_ETHOS_MAX_BLOCK_HEIGHT; height += micro->height)
            for (int width = micro->width; width <= NPUC_ETHOS_MAX_BLOCK_WIDTH; width += micro->width) {
                kernel.block = (npuc_ethos_block){height, width, depth};
                if (fits(config, &kernel))
                    least = fmin(least, (double)npuc_ethos_kernel_cost(config, timing, &kernel).busy_cycles);
            }
    return least;
}

static void the_block_fits_and_is_nearly_the_fastest(void **state)
{
    (void)state;
    for (const npuc_ethos_config *config = npuc_ethos_configs;
         config < npuc_ethos_configs + NPUC_ETHOS_CONFIG_COUNT; config++) {
        npuc_ethos_timing timing = npuc_ethos_reference_timing(config);
        for (size_t i = 0; i < NPUC_COUNT(layers); i++) {
            npuc_ethos_kernel kernel = kernel_of(config, &layers[i]);
            npuc_ethos_cost cost;
            assert_true(npuc_npu_choose_block(config, &timing, &kernel, 0, &cost));
            assert_true(fits(config, &kernel));
            assert_int_equal(cost.cycles, npuc_ethos_kernel_cost(config, &timing, &kernel).cycles);
            double ratio = (double)cost.busy_cycles / least_busy_cycles(config, &timing, kernel);
            if (ratio > 1.03)
                fail_msg("layer %zu on %s: %.3f of the least", i, config->name, ratio);
        }
    }
}

static void a_given_depth_is_kept_or_refused(void **state)
{
    (void)state;
    const npuc_ethos_config *config = npuc_ethos_config_by_name("ethos-u55-32");
    npuc_ethos_timing timing = npuc_ethos_reference_timing(config);
    npuc_ethos_kernel pool = kernel_of(config, &(struct layer){NPUC_ETHOS_OP_POOL, 4, 4, 128, 128, 8, 1, 2});
    npuc_ethos_cost cost;
    assert_true(npuc_npu_choose_block(config, &timing, &pool, 16, &cost));
    assert_int_equal(pool.block.depth, 16);
    /* Two input blocks of 8x8x128 values of 16 bits are twice all of SHRAM. */
    assert_false(npuc_npu_choose_block(config, &timing, &pool, 128, &cost));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_block_fits_and_is_nearly_the_fastest),
        cmocka_unit_test(a_given_depth_is_kept_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

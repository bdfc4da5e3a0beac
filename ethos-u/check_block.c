/* The rules on the block and on the SHRAM buffers that it needs. Results in a functional simulator depend on
 * neither, but on the hardware a buffer that is too small corrupts its neighbour.
 *
 *   banks 0 and 1: output | IFM .. IFM_IB_END | ... | AB_START .. accumulators | tables
 *   elementwise:   output | IFM | IFM2_IB_START .. IFM2 .. IFM_IB_END | tables */
#include "base/checked.h"
#include "ethos-u/checker.h"

enum {
    OUTPUT_BANKS = 2,
    TABLE_BANKS = NPUC_ETHOS_TABLE_BYTES / NPUC_ETHOS_BANK_BYTES
};

static const npuc_ethos_block largest_block = {.height = 32, .width = 64, .depth = 128};

static bool check_side(checker *c, const char *name, int size, int micro_size, int limit)
{
    bool is_valid = size <= limit && size % micro_size == 0;
    if (!is_valid)
        checker_report(c, NPUC_ETHOS_RULE_BLOCK, "the block's %s is %d; %s needs a multiple of %d up to %d",
                       name, size, c->config->name, micro_size, limit);
    return is_valid;
}

static bool check_shape(checker *c, const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_block *block = &kernel->block, *micro = &c->config->micro_block;
    return check_side(c, "height", block->height, micro->height, largest_block.height) &&
           check_side(c, "width", block->width, micro->width, largest_block.width) &&
           check_side(c, "depth", block->depth, micro->depth, largest_block.depth);
}

/* Every buffer is doubled, so that one half fills while the other is in use. */
static int buffer_banks(int64_t bytes, int granule_banks)
{
    return (int)npuc_round_up(2 * npuc_ceil_div(bytes, NPUC_ETHOS_BANK_BYTES), granule_banks);
}

static int input_banks(const npuc_ethos_config *config, npuc_ethos_block block, int element_bytes)
{
    int64_t bytes = (int64_t)block.height * block.width * npuc_round_up(block.depth * element_bytes, 8);
    return buffer_banks(bytes, element_bytes == 4 ? config->granule_banks.ifm32 : config->granule_banks.ifm);
}

static int accumulator_banks(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel)
{
    /* A one-row operation uses only the upper half of a two-row micro-block. */
    bool is_one_row =
        kernel->ofm.height == 1 && kernel->window.height == 1 && config->micro_block.height == 2;
    int64_t count =
        (is_one_row ? 1 : kernel->block.height) * kernel->block.width * npuc_round_up(kernel->block.depth, 8);
    return kernel->accumulator == NPUC_ETHOS_ACC_INT40 ? buffer_banks(5 * count, config->granule_banks.acc40)
                                                       : buffer_banks(4 * count, config->granule_banks.acc32);
}

static void check_buffer(checker *c, const char *name, int needed_banks, int start_bank, int end_bank)
{
    if (start_bank % 2 != 0 || end_bank % 2 != 0)
        checker_report(c, NPUC_ETHOS_RULE_SHRAM, "the %s buffer runs from bank %d to %d; both must be even",
                       name, start_bank, end_bank);
    else if (end_bank - start_bank < needed_banks)
        checker_report(c, NPUC_ETHOS_RULE_SHRAM, "the %s buffer needs %d banks, but runs from bank %d to %d",
                       name, needed_banks, start_bank, end_bank);
}

void checker_check_block(checker *c, const npuc_ethos_kernel *kernel)
{
    if (!check_shape(c, kernel))
        return;
    const npuc_ethos_config *config = c->config;
    bool keeps_tables = checker_uses_table(kernel) || !npuc_ethos_shares_table_banks(config);
    int top = config->shram_banks - (keeps_tables ? TABLE_BANKS : 0);
    int ifm_banks = input_banks(config, npuc_ethos_input_block(config, kernel), kernel->ifm.element_bytes);

    if (kernel->ifm_end_bank > kernel->accumulator_start_bank || kernel->accumulator_start_bank > top)
        checker_report(c, NPUC_ETHOS_RULE_SHRAM,
                       "IFM_IB_END (%d), AB_START (%d) and the end of working memory (%d) are out of order",
                       kernel->ifm_end_bank, kernel->accumulator_start_bank, top);
    check_buffer(c, "IFM", ifm_banks, OUTPUT_BANKS,
                 kernel->reads_ifm2 ? kernel->ifm2_start_bank : kernel->ifm_end_bank);
    if (kernel->reads_ifm2)
        check_buffer(c, "IFM2", ifm_banks, kernel->ifm2_start_bank, kernel->ifm_end_bank);
    if (kernel->code != NPUC_ETHOS_OP_ELEMENTWISE)
        check_buffer(c, "accumulator", accumulator_banks(config, kernel), kernel->accumulator_start_bank,
                     top);
}

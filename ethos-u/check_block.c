/* The rules on the block and on the SHRAM buffers that it needs. Results in a functional simulator depend on
 * neither, but on the hardware a buffer that is too small corrupts its neighbour.
 *
 *   banks 0 and 1: output | IFM .. IFM_IB_END | ... | AB_START .. accumulators | tables
 *   elementwise:   output | IFM | IFM2_IB_START .. IFM2 .. IFM_IB_END | tables */
#include "ethos-u/checker.h"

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
    return check_side(c, "height", block->height, micro->height, NPUC_ETHOS_MAX_BLOCK_HEIGHT) &&
           check_side(c, "width", block->width, micro->width, NPUC_ETHOS_MAX_BLOCK_WIDTH) &&
           check_side(c, "depth", block->depth, micro->depth, NPUC_ETHOS_MAX_BLOCK_DEPTH);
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
    int top = npuc_ethos_working_banks(config, kernel), ifm_banks = npuc_ethos_input_banks(config, kernel);

    if (kernel->ifm_end_bank > kernel->accumulator_start_bank || kernel->accumulator_start_bank > top)
        checker_report(c, NPUC_ETHOS_RULE_SHRAM,
                       "IFM_IB_END (%d), AB_START (%d) and the end of working memory (%d) are out of order",
                       kernel->ifm_end_bank, kernel->accumulator_start_bank, top);
    check_buffer(c, "IFM", ifm_banks, NPUC_ETHOS_OUTPUT_BANKS,
                 kernel->reads_ifm2 ? kernel->ifm2_start_bank : kernel->ifm_end_bank);
    if (kernel->reads_ifm2)
        check_buffer(c, "IFM2", ifm_banks, kernel->ifm2_start_bank, kernel->ifm_end_bank);
    if (kernel->code != NPUC_ETHOS_OP_ELEMENTWISE)
        check_buffer(c, "accumulator", npuc_ethos_accumulator_banks(config, kernel),
                     kernel->accumulator_start_bank, top);
}

/* backend-npu/commands.h: writes operations as command words, with the waits and the BLOCKDEP that make them
 * act as if they ran one after another, and no more than that. Register writes that would change nothing for
 * the operation are left out. It assumes nothing about registers that it has not written. */
#ifndef NPUC_BACKEND_NPU_COMMANDS_H
#define NPUC_BACKEND_NPU_COMMANDS_H

#include "ethos-u/decode.h"

/* Set `config` and `is_serial`, and zero the rest. Running out of memory shows in `words`, which the caller
 * releases. */
typedef struct npuc_npu_writer {
    const npuc_ethos_config *config;
    bool is_serial; /* Nothing overlaps: each operation starts when all before it have ended. */
    npuc_buffer words;
    struct {
        uint32_t word, data; /* as last written; a word of 0 writes no register */
    } registers[NPUC_ETHOS_REGISTER_SLOTS];
    /* What may still be running, the newest first. */
    npuc_ethos_kernel kernels[NPUC_ETHOS_KERNELS_IN_FLIGHT];
    npuc_ethos_dma dmas[NPUC_ETHOS_KERNELS_IN_FLIGHT];
    int kernel_count, dma_count;
    bool has_started; /* Some kernel operation has been written. */
} npuc_npu_writer;

/* Each writes the registers, the waits and the operation. The kernel's `block_dependency` is ignored. */
void npuc_npu_issue_kernel(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel);
void npuc_npu_issue_dma(npuc_npu_writer *writer, const npuc_ethos_dma *dma);

/* STOP, or a register that is written only once. */
void npuc_npu_write_command(npuc_npu_writer *writer, npuc_ethos_code code, uint32_t parameter);

#endif

/* backend-npu/commands.h: writes operations as command words, leaving out register writes that would change
 * nothing. It assumes nothing about registers that it has not written. */
#ifndef NPUC_BACKEND_NPU_COMMANDS_H
#define NPUC_BACKEND_NPU_COMMANDS_H

#include "ethos-u/decode.h"

/* Set `config` and zero the rest. Running out of memory shows in `words`, which the caller releases. */
typedef struct npuc_npu_writer {
    const npuc_ethos_config *config;
    npuc_buffer words;
    struct {
        uint32_t word, data; /* as last written; a word of 0 writes no register */
    } registers[NPUC_ETHOS_REGISTER_SLOTS];
} npuc_npu_writer;

/* An operation, a wait, or a register that is written only once. */
void npuc_npu_write_command(npuc_npu_writer *writer, npuc_ethos_code code, uint32_t parameter);

/* Each sets every register that its operation reads. The operation itself is left to the caller, so that a
 * wait can come between the two and the registers are written meanwhile. */
void npuc_npu_prepare_kernel(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel);
void npuc_npu_prepare_dma(npuc_npu_writer *writer, const npuc_ethos_dma *dma);

#endif

/* AVX-VNNI for a Linux machine that has only AVX2, because neither QEMU nor Bochs 2.7 offers it. The real
 * code runs, and the handler of SIGILL does its vpdpbusd and vpdpwssd as Intel's manual defines them. */
#include <stdbool.h>

#include "platform.h"

/* The parts that are needed of Linux's ucontext and of the XSAVE area. */
typedef struct saved_vectors {
    uint8_t x87[160], low[16][16], reserved[96];
    uint64_t present, header[7];
    uint8_t high[16][16];
} saved_vectors;

typedef struct saved_context {
    uint64_t flags_and_stack[5], registers[16];
    const uint8_t *instruction;
    uint64_t others[6];
    saved_vectors *vectors;
} saved_context;

typedef union ymm {
    uint8_t u8[32];
    int8_t i8[32];
    int16_t i16[16];
    uint32_t u32[8];
} ymm;

enum {
    LOW_HALVES = 2, /* bits of `present` */
    HIGH_HALVES = 4,
    VPDPBUSD = 0x50,
    VPDPWSSD = 0x52
};

static ymm read_vector(const saved_vectors *vectors, unsigned number)
{
    ymm value;
    __builtin_memcpy(value.u8, vectors->low[number], 16);
    __builtin_memcpy(value.u8 + 16, vectors->high[number], 16);
    return value;
}

static uint64_t read_register(const saved_context *context, unsigned number)
{
    static const uint8_t places[16] = {13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7};
    return context->registers[places[number]];
}

/* `code` is the instruction, and `context->instruction` moves from after its ModRM byte to its end. */
static uint64_t decode_address(saved_context *context, const uint8_t *code)
{
    unsigned mode = code[4] >> 6, base = code[4] & 7;
    bool has_index_byte = base == 4;
    uint64_t address = 0;
    if (has_index_byte) {
        uint8_t sib = *context->instruction++;
        unsigned index = (sib >> 3 & 7) | (~code[1] >> 3 & 8);
        address = index == 4 ? 0 : read_register(context, index) << (sib >> 6);
        base = sib & 7;
    }
    bool lacks_base = mode == 0 && base == 5;
    if (mode == 1) {
        address += (uint64_t)(int8_t)*context->instruction++;
    } else if (mode == 2 || lacks_base) {
        address += (uint64_t)(int32_t)npuc_load_u32(context->instruction);
        context->instruction += 4;
    }
    if (lacks_base)
        return has_index_byte ? address : address + (uintptr_t)context->instruction;
    return address + read_register(context, base | (~code[1] >> 2 & 8));
}

void emulate_vnni(int signal, void *information, void *saved)
{
    (void)signal, (void)information;
    saved_context *context = saved;
    saved_vectors *vectors = context->vectors;
    const uint8_t *code = context->instruction;
    /* VEX.256.66.0F38.W0. Any other instruction ends the process, because SIGILL is blocked in here. */
    if (code[0] != 0xC4 || (code[1] & 31) != 2 || (code[2] & 0x87) != 5 ||
        (code[3] != VPDPBUSD && code[3] != VPDPWSSD))
        __builtin_trap();
    if ((vectors->present & LOW_HALVES) == 0)
        __builtin_memset(vectors->low, 0, sizeof vectors->low);
    if ((vectors->present & HIGH_HALVES) == 0)
        __builtin_memset(vectors->high, 0, sizeof vectors->high);
    vectors->present |= LOW_HALVES | HIGH_HALVES;

    unsigned target = (code[4] >> 3 & 7) | (~code[1] >> 4 & 8);
    ymm sums = read_vector(vectors, target), a = read_vector(vectors, ~code[2] >> 3 & 15), b;
    context->instruction += 5;
    if (code[4] >> 6 == 3)
        b = read_vector(vectors, (code[4] & 7) | (~code[1] >> 2 & 8));
    else
        __builtin_memcpy(&b, (const void *)(uintptr_t)decode_address(context, code), sizeof b);

    for (unsigned i = 0; i < 32 && code[3] == VPDPBUSD; i++)
        sums.u32[i / 4] += (uint32_t)(a.u8[i] * b.i8[i]);
    for (unsigned i = 0; i < 16 && code[3] == VPDPWSSD; i++)
        sums.u32[i / 2] += (uint32_t)(a.i16[i] * b.i16[i]);
    __builtin_memcpy(vectors->low[target], sums.u8, 16);
    __builtin_memcpy(vectors->high[target], sums.u8 + 16, 16);
}

/* ethos-u/registers.h: the command set of Ethos-U55 and U65: every operation, register and bit field.
 *
 * A command is one little-endian word: a code in bits 15:0 and a parameter in bits 31:16. A code with
 * NPUC_ETHOS_HAS_DATA set is followed by one data word. Registers keep their values between operations.
 * A name that ends in _M1 holds its value minus one. */
#ifndef NPUC_ETHOS_REGISTERS_H
#define NPUC_ETHOS_REGISTERS_H

#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
#define NPUC_ETHOS_OPERATIONS(X) \
    X(STOP, 0x000)        X(IRQ, 0x001)       X(CONV, 0x002)     X(DEPTHWISE, 0x003)   X(POOL, 0x005) \
    X(ELEMENTWISE, 0x006) X(DMA_START, 0x010) X(DMA_WAIT, 0x011) X(KERNEL_WAIT, 0x012) X(PMU_MASK, 0x013)

#define NPUC_ETHOS_REGISTERS(X) \
    X(IFM_PAD_TOP, 0x100)      X(IFM_PAD_LEFT, 0x101)      X(IFM_PAD_RIGHT, 0x102)    X(IFM_PAD_BOTTOM, 0x103) \
    X(IFM_DEPTH_M1, 0x104)     X(IFM_PRECISION, 0x105)     X(IFM_UPSCALE, 0x107)      X(IFM_ZERO_POINT, 0x109) \
    X(IFM_WIDTH0_M1, 0x10A)    X(IFM_HEIGHT0_M1, 0x10B)    X(IFM_HEIGHT1_M1, 0x10C)   X(IFM_IB_END, 0x10D) \
    X(IFM_REGION, 0x10F) \
    X(OFM_WIDTH_M1, 0x111)     X(OFM_HEIGHT_M1, 0x112)     X(OFM_DEPTH_M1, 0x113)     X(OFM_PRECISION, 0x114) \
    X(OFM_BLK_WIDTH_M1, 0x115) X(OFM_BLK_HEIGHT_M1, 0x116) X(OFM_BLK_DEPTH_M1, 0x117) X(OFM_ZERO_POINT, 0x118) \
    X(OFM_WIDTH0_M1, 0x11A)    X(OFM_HEIGHT0_M1, 0x11B)    X(OFM_HEIGHT1_M1, 0x11C)   X(OFM_REGION, 0x11F) \
    X(KERNEL_WIDTH_M1, 0x120)  X(KERNEL_HEIGHT_M1, 0x121)  X(KERNEL_STRIDE, 0x122)    X(PARALLEL_MODE, 0x123) \
    X(ACC_FORMAT, 0x124)       X(ACTIVATION, 0x125)        X(ACTIVATION_MIN, 0x126)   X(ACTIVATION_MAX, 0x127) \
    X(WEIGHT_REGION, 0x128)    X(SCALE_REGION, 0x129)      X(AB_START, 0x12D)         X(BLOCKDEP, 0x12F) \
    X(DMA0_SRC_REGION, 0x130)  X(DMA0_DST_REGION, 0x131)   X(DMA0_SIZE0, 0x132)       X(DMA0_SIZE1, 0x133) \
    X(IFM2_BROADCAST, 0x180)   X(IFM2_SCALAR, 0x181)       X(IFM2_PRECISION, 0x185)   X(IFM2_ZERO_POINT, 0x189) \
    X(IFM2_WIDTH0_M1, 0x18A)   X(IFM2_HEIGHT0_M1, 0x18B)   X(IFM2_HEIGHT1_M1, 0x18C)  X(IFM2_IB_START, 0x18D) \
    X(IFM2_REGION, 0x18F) \
    X(IFM_BASE0, 0x4000)       X(IFM_BASE1, 0x4001)        X(IFM_BASE2, 0x4002)       X(IFM_BASE3, 0x4003) \
    X(IFM_STRIDE_X, 0x4004)    X(IFM_STRIDE_Y, 0x4005)     X(IFM_STRIDE_C, 0x4006) \
    X(OFM_BASE0, 0x4010)       X(OFM_BASE1, 0x4011)        X(OFM_BASE2, 0x4012)       X(OFM_BASE3, 0x4013) \
    X(OFM_STRIDE_X, 0x4014)    X(OFM_STRIDE_Y, 0x4015)     X(OFM_STRIDE_C, 0x4016) \
    X(WEIGHT_BASE, 0x4020)     X(WEIGHT_LENGTH, 0x4021)    X(SCALE_BASE, 0x4022)      X(SCALE_LENGTH, 0x4023) \
    X(OFM_SCALE, 0x4024)       X(OPA_SCALE, 0x4025)        X(OPB_SCALE, 0x4026) \
    X(DMA0_SRC, 0x4030)        X(DMA0_DST, 0x4031)         X(DMA0_LEN, 0x4032) \
    X(DMA0_SKIP0, 0x4033)      X(DMA0_SKIP1, 0x4034) \
    X(IFM2_BASE0, 0x4080)      X(IFM2_BASE1, 0x4081)       X(IFM2_BASE2, 0x4082)      X(IFM2_BASE3, 0x4083) \
    X(IFM2_STRIDE_X, 0x4084)   X(IFM2_STRIDE_Y, 0x4085)    X(IFM2_STRIDE_C, 0x4086) \
    X(WEIGHT1_BASE, 0x4090)    X(WEIGHT1_LENGTH, 0x4091)   X(SCALE1_BASE, 0x4092)     X(SCALE1_LENGTH, 0x4093)

/* The low half of a command word: NPUC_ETHOS_OP_CONV, NPUC_ETHOS_IFM_BASE0 and so on. */
typedef enum npuc_ethos_code {
#define X(name, code) NPUC_ETHOS_OP_##name = (code),
    NPUC_ETHOS_OPERATIONS(X)
#undef X
#define X(name, code) NPUC_ETHOS_##name = (code),
    NPUC_ETHOS_REGISTERS(X)
#undef X
} npuc_ethos_code;
/* clang-format on */

enum {
    NPUC_ETHOS_HAS_DATA = 0x4000,
    NPUC_ETHOS_REGISTER_SLOTS = 0x200,
    NPUC_ETHOS_STOP_MASK = 0xFFFF, /* the parameter of the STOP that ends a stream */
    NPUC_ETHOS_REGION_COUNT = 8,
    NPUC_ETHOS_BRICK_DEPTH = 16,        /* channels in one brick of the NHCWB16 layout */
    NPUC_ETHOS_SCALE_RECORD_BYTES = 10, /* a 40-bit bias, a 32-bit multiplier and a 6-bit shift */
    NPUC_ETHOS_DMA_TO_SHRAM = 0x103,    /* DMA0_DST_REGION for a table: SHRAM, with the mask of both cores */
};

/* "CONV" or "IFM_BASE0"; NULL if the hardware has no such command. */
const char *npuc_ethos_code_name(uint32_t code);
bool npuc_ethos_is_register(uint32_t code);

/* A register's own index below NPUC_ETHOS_REGISTER_SLOTS, for arrays of register values. */
static inline int npuc_ethos_register_slot(npuc_ethos_code code)
{
    return (int)code & (NPUC_ETHOS_REGISTER_SLOTS - 1);
}

static inline uint32_t npuc_ethos_command_word(npuc_ethos_code code, uint32_t parameter)
{
    return (uint32_t)code | parameter << 16;
}

/* The registers that describe one feature map. The bases of its four tiles have consecutive codes. */
typedef struct npuc_ethos_map_registers {
    const char *name;
    npuc_ethos_code region, precision, zero_point, width0_m1, height0_m1, height1_m1;
    npuc_ethos_code base0, stride_x, stride_y, stride_c;
} npuc_ethos_map_registers;

extern const npuc_ethos_map_registers npuc_ethos_ifm_registers, npuc_ethos_ifm2_registers,
    npuc_ethos_ofm_registers;

/* Bit fields of parameters, each as its lowest bit and its width. */
#define NPUC_ETHOS_BITS(lowest, width) ((lowest) << 8 | (width))
typedef enum npuc_ethos_field {
    /* IFM_PRECISION, IFM2_PRECISION and OFM_PRECISION. The size field of the OFM lies one bit lower. */
    NPUC_ETHOS_PRECISION_SIGNED = NPUC_ETHOS_BITS(0, 1),
    NPUC_ETHOS_PRECISION_IFM_LOG2_BYTES = NPUC_ETHOS_BITS(2, 2),
    NPUC_ETHOS_PRECISION_OFM_LOG2_BYTES = NPUC_ETHOS_BITS(1, 2),
    NPUC_ETHOS_PRECISION_LAYOUT = NPUC_ETHOS_BITS(6, 2),
    NPUC_ETHOS_PRECISION_IFM_OPERAND_SCALING = NPUC_ETHOS_BITS(8, 2),
    NPUC_ETHOS_PRECISION_OFM_GLOBAL_SCALE = NPUC_ETHOS_BITS(8, 1),
    NPUC_ETHOS_PRECISION_ROUNDING = NPUC_ETHOS_BITS(14, 2),
    /* KERNEL_STRIDE. Each stride minus one is split into a low and a high part. */
    NPUC_ETHOS_STRIDE_X_LOW = NPUC_ETHOS_BITS(0, 1),
    NPUC_ETHOS_STRIDE_Y_LOW = NPUC_ETHOS_BITS(1, 1),
    NPUC_ETHOS_STRIDE_PART_KERNEL_FIRST = NPUC_ETHOS_BITS(2, 1),
    NPUC_ETHOS_STRIDE_DILATION_X_M1 = NPUC_ETHOS_BITS(3, 1),
    NPUC_ETHOS_STRIDE_DILATION_Y_M1 = NPUC_ETHOS_BITS(4, 1),
    NPUC_ETHOS_STRIDE_SMALL_SUBKERNELS = NPUC_ETHOS_BITS(5, 1),
    NPUC_ETHOS_STRIDE_X_HIGH = NPUC_ETHOS_BITS(6, 3),
    NPUC_ETHOS_STRIDE_Y_HIGH = NPUC_ETHOS_BITS(9, 3),
    /* ACTIVATION */
    NPUC_ETHOS_ACTIVATION_FUNCTION = NPUC_ETHOS_BITS(0, 5),
    NPUC_ETHOS_ACTIVATION_INDEX_TYPE = NPUC_ETHOS_BITS(12, 3),
    /* IFM2_BROADCAST */
    NPUC_ETHOS_BROADCAST_HEIGHT = NPUC_ETHOS_BITS(0, 1),
    NPUC_ETHOS_BROADCAST_WIDTH = NPUC_ETHOS_BITS(1, 1),
    NPUC_ETHOS_BROADCAST_DEPTH = NPUC_ETHOS_BITS(2, 1),
    NPUC_ETHOS_BROADCAST_SWAP_OPERANDS = NPUC_ETHOS_BITS(6, 1),
    NPUC_ETHOS_BROADCAST_SCALAR = NPUC_ETHOS_BITS(7, 1),
    /* Every _REGION register; the last two are for DMA only. */
    NPUC_ETHOS_REGION_INDEX = NPUC_ETHOS_BITS(0, 3),
    NPUC_ETHOS_REGION_SHRAM = NPUC_ETHOS_BITS(8, 1),
    NPUC_ETHOS_REGION_STRIDE_MODE = NPUC_ETHOS_BITS(9, 2),
    /* The parameters of OFM_SCALE and OPA_SCALE, and on U65 of every base, stride and DMA register. */
    NPUC_ETHOS_SCALE_SHIFT = NPUC_ETHOS_BITS(0, 6),
    NPUC_ETHOS_ADDRESS_HIGH = NPUC_ETHOS_BITS(0, 8),
    /* The parameters of the two waits. */
    NPUC_ETHOS_DMA_WAIT_COUNT = NPUC_ETHOS_BITS(0, 4),
    NPUC_ETHOS_KERNEL_WAIT_COUNT = NPUC_ETHOS_BITS(0, 2),
} npuc_ethos_field;

static inline uint32_t npuc_ethos_field_get(npuc_ethos_field field, uint32_t parameter)
{
    return parameter >> (field >> 8) & ((1u << (field & 0xFF)) - 1);
}

/* `value`, cut to the field's width and moved to its place. */
static inline uint32_t npuc_ethos_field_set(npuc_ethos_field field, uint32_t value)
{
    return (value & ((1u << (field & 0xFF)) - 1)) << (field >> 8);
}

/* The parameter of POOL. */
typedef enum npuc_ethos_pool_mode {
    NPUC_ETHOS_POOL_MAX,
    NPUC_ETHOS_POOL_AVERAGE,
    NPUC_ETHOS_POOL_REDUCE_SUM,
} npuc_ethos_pool_mode;

/* The parameter of ELEMENTWISE. LRELU, ABS and CLZ have one operand. */
typedef enum npuc_ethos_elementwise_mode {
    NPUC_ETHOS_MUL,
    NPUC_ETHOS_ADD,
    NPUC_ETHOS_SUB,
    NPUC_ETHOS_MIN,
    NPUC_ETHOS_MAX,
    NPUC_ETHOS_LRELU,
    NPUC_ETHOS_ABS,
    NPUC_ETHOS_CLZ,
    NPUC_ETHOS_SHR,
    NPUC_ETHOS_SHL,
} npuc_ethos_elementwise_mode;

/* "AVERAGE" or "MUL"; NULL if the operation has no modes, or not this one. */
const char *npuc_ethos_mode_name(npuc_ethos_code operation, uint32_t mode);

typedef enum npuc_ethos_layout {
    NPUC_ETHOS_NHWC,
    NPUC_ETHOS_NHCWB16,
} npuc_ethos_layout;

typedef enum npuc_ethos_rounding {
    NPUC_ETHOS_ROUND_DOUBLE, /* TensorFlow Lite's two roundings in a row */
    NPUC_ETHOS_ROUND_TRUNCATE,
    NPUC_ETHOS_ROUND_NATURAL, /* one rounding, ties upward */
} npuc_ethos_rounding;

/* How ADD and SUB bring their operands to one scale. */
typedef enum npuc_ethos_operand_scaling {
    NPUC_ETHOS_SCALE_BOTH, /* by the 16-bit multipliers in OPA_SCALE and OPB_SCALE */
    NPUC_ETHOS_SCALE_A,    /* the first by OPA_SCALE; the second is only shifted */
    NPUC_ETHOS_SCALE_B,    /* the second, also by OPA_SCALE; the first is only shifted */
} npuc_ethos_operand_scaling;

typedef enum npuc_ethos_upscale {
    NPUC_ETHOS_UPSCALE_NONE,
    NPUC_ETHOS_UPSCALE_NEAREST,
    NPUC_ETHOS_UPSCALE_ZEROS,
} npuc_ethos_upscale;

typedef enum npuc_ethos_accumulator {
    NPUC_ETHOS_ACC_INT32,
    NPUC_ETHOS_ACC_INT40,
    NPUC_ETHOS_ACC_FLOAT16,
} npuc_ethos_accumulator;

typedef enum npuc_ethos_function {
    NPUC_ETHOS_FUNCTION_NONE = 0,
    NPUC_ETHOS_FUNCTION_TANH = 3,
    NPUC_ETHOS_FUNCTION_SIGMOID = 4,
    NPUC_ETHOS_FUNCTION_TABLE = 16, /* plus the table's slot, 0 to 7 */
} npuc_ethos_function;

/* The type of the value that is clamped and then indexes a table. */
typedef enum npuc_ethos_index_type {
    NPUC_ETHOS_INDEX_AS_OFM = 0,
    NPUC_ETHOS_INDEX_UINT8 = 2,
    NPUC_ETHOS_INDEX_INT8 = 3,
    NPUC_ETHOS_INDEX_INT16 = 5,
} npuc_ethos_index_type;

#endif

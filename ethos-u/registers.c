#include "ethos-u/registers.h"

#include <stddef.h>

#include "base/status.h"

#define NAME_CASE(name, code) \
    case code:                \
        return #name;

static const char *register_name(uint32_t code)
{
    switch (code) {
        NPUC_ETHOS_REGISTERS(NAME_CASE)
    default:
        return NULL;
    }
}

const char *npuc_ethos_code_name(uint32_t code)
{
    switch (code) {
        NPUC_ETHOS_OPERATIONS(NAME_CASE)
    default:
        return register_name(code);
    }
}

bool npuc_ethos_is_register(uint32_t code)
{
    return register_name(code) != NULL;
}

const char *npuc_ethos_mode_name(npuc_ethos_code operation, uint32_t mode)
{
    static const char *const pool[] = {"MAX", "AVERAGE", "REDUCE_SUM"};
    static const char *const elementwise[] = {"MUL",   "ADD", "SUB", "MIN", "MAX",
                                              "LRELU", "ABS", "CLZ", "SHR", "SHL"};
    if (operation == NPUC_ETHOS_OP_POOL && mode < NPUC_COUNT(pool))
        return pool[mode];
    if (operation == NPUC_ETHOS_OP_ELEMENTWISE && mode < NPUC_COUNT(elementwise))
        return elementwise[mode];
    return NULL;
}

#define MAP_REGISTERS(map)                        \
    {.name = #map,                                \
     .region = NPUC_ETHOS_##map##_REGION,         \
     .precision = NPUC_ETHOS_##map##_PRECISION,   \
     .zero_point = NPUC_ETHOS_##map##_ZERO_POINT, \
     .width0_m1 = NPUC_ETHOS_##map##_WIDTH0_M1,   \
     .height0_m1 = NPUC_ETHOS_##map##_HEIGHT0_M1, \
     .height1_m1 = NPUC_ETHOS_##map##_HEIGHT1_M1, \
     .base0 = NPUC_ETHOS_##map##_BASE0,           \
     .stride_x = NPUC_ETHOS_##map##_STRIDE_X,     \
     .stride_y = NPUC_ETHOS_##map##_STRIDE_Y,     \
     .stride_c = NPUC_ETHOS_##map##_STRIDE_C}

const npuc_ethos_map_registers npuc_ethos_ifm_registers = MAP_REGISTERS(IFM);
const npuc_ethos_map_registers npuc_ethos_ifm2_registers = MAP_REGISTERS(IFM2);
const npuc_ethos_map_registers npuc_ethos_ofm_registers = MAP_REGISTERS(OFM);

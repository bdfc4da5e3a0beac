#include "backend-cpu/codegen/relocate.h"

#include <elf.h>
#include <stdbool.h>

#include "base/bytes.h"

typedef enum outcome {
    APPLIED,
    OUT_OF_RANGE,
    UNKNOWN
} outcome;

static outcome if_fits(int64_t value, int bits)
{
    int64_t limit = INT64_C(1) << (bits - 1);
    return value >= -limit && value < limit ? APPLIED : OUT_OF_RANGE;
}

static uint32_t field(uint32_t word, int lowest, int bits)
{
    return word >> lowest & ((1u << bits) - 1);
}

static void set_field(uint32_t *word, int lowest, int bits, int64_t value)
{
    uint32_t mask = ((1u << bits) - 1) << lowest;
    *word = (*word & ~mask) | ((uint32_t)value << lowest & mask);
}

static int64_t sign_extend(uint32_t value, int bits)
{
    int64_t sign = INT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

static outcome add_to_word(uint32_t *word, int64_t distance)
{
    *word += (uint32_t)distance;
    return if_fits(distance, 32);
}

static outcome relocate_x86_64(uint32_t *word, const npuc_relocation *r)
{
    return r->type == R_X86_64_PC32 || r->type == R_X86_64_PLT32 ? add_to_word(word, r->target - r->place)
                                                                 : UNKNOWN;
}

/* Turns ADRP into ADR, as erratum 843419 of the Cortex-A53 asks near the end of a page. It reaches, because a
 * function's tables are placed right after it. */
static outcome point_at_page(uint32_t *word, int64_t distance)
{
    set_field(word, 31, 1, 0);
    set_field(word, 29, 2, distance);
    set_field(word, 5, 19, distance >> 2);
    return if_fits(distance, 21);
}

/* The offset in a page, in units of the access. The image starts on a page, so this is not an absolute
 * address. */
static outcome set_page_offset(uint32_t *word, int64_t target, int unit_bytes)
{
    set_field(word, 10, 12, (target & 4095) / unit_bytes);
    return target % unit_bytes == 0 ? APPLIED : OUT_OF_RANGE;
}

static outcome relocate_aarch64(uint32_t *word, const npuc_relocation *r)
{
    int64_t distance = r->target - r->place;
    switch (r->type) {
    case R_AARCH64_PREL32:
        return add_to_word(word, distance);
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26:
        set_field(word, 0, 26, distance >> 2);
        return if_fits(distance, 28);
    case R_AARCH64_ADR_PREL_PG_HI21:
        return point_at_page(word, (r->target & ~INT64_C(4095)) - r->place);
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:
        return set_page_offset(word, r->target, 1);
    case R_AARCH64_LDST16_ABS_LO12_NC:
        return set_page_offset(word, r->target, 2);
    case R_AARCH64_LDST32_ABS_LO12_NC:
        return set_page_offset(word, r->target, 4);
    case R_AARCH64_LDST64_ABS_LO12_NC:
        return set_page_offset(word, r->target, 8);
    case R_AARCH64_LDST128_ABS_LO12_NC:
        return set_page_offset(word, r->target, 16);
    default:
        return UNKNOWN;
    }
}

/* BL and B.W, with the first halfword in the low bits. The offset is S:I1:I2:imm10:imm11:0, where In = !(Jn ^
 * S). */
static outcome relocate_thumb_branch(uint32_t *word, int64_t distance)
{
    uint32_t sign = field(*word, 10, 1);
    uint32_t i1 = field(*word, 29, 1) == sign, i2 = field(*word, 27, 1) == sign;
    distance += sign_extend(
        sign << 24 | i1 << 23 | i2 << 22 | field(*word, 0, 10) << 12 | field(*word, 16, 11) << 1, 25);
    sign = distance < 0;
    set_field(word, 10, 1, sign);
    set_field(word, 29, 1, field((uint32_t)distance, 23, 1) == sign);
    set_field(word, 27, 1, field((uint32_t)distance, 22, 1) == sign);
    set_field(word, 0, 10, distance >> 12);
    set_field(word, 16, 11, distance >> 1);
    return if_fits(distance, 25);
}

static outcome relocate_thumb(uint32_t *word, const npuc_relocation *r)
{
    switch (r->type) {
    case R_ARM_REL32:
        return add_to_word(word, r->target - r->place);
    case R_ARM_THM_PC22: /* R_ARM_THM_CALL in the supplement */
    case R_ARM_THM_JUMP24:
        return relocate_thumb_branch(word, r->target - r->place);
    default:
        return UNKNOWN;
    }
}

npuc_status npuc_relocate(uint8_t *image, const npuc_relocation *relocation, npuc_error *err)
{
    uint32_t word = npuc_load_u32(image + relocation->place);
    outcome result = relocation->machine == EM_X86_64    ? relocate_x86_64(&word, relocation)
                     : relocation->machine == EM_AARCH64 ? relocate_aarch64(&word, relocation)
                                                         : relocate_thumb(&word, relocation);
    if (result != APPLIED)
        return npuc_fail(err, NPUC_INTERNAL, "a relocation of type %u %s", relocation->type,
                         result == UNKNOWN ? "has no place in a flat image" : "cannot reach its target");
    npuc_store_u32(image + relocation->place, word);
    return NPUC_OK;
}

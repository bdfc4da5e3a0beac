/* The functions of PREFIX.c that run the model: PREFIX_run, with the state that it carries, and
 * PREFIX_self_test. */
#include <inttypes.h>

#include "pipeline/bundle/bundle.h"

#define CHECK_ARENA "    if (!is_arena(arena, arena_bytes))\n        return NPUC_BUNDLE_BAD_ARENA;\n"
#define RUN_STEPS                                        \
    "    npuc_bundle_status status = run_steps(base);\n" \
    "    if (status != NPUC_BUNDLE_OK)\n        return status;\n"

static void write_requantize(npuc_buffer *out)
{
    npuc_buffer_printf(
        out,
        "\n/* Rounds to nearest and ties to even, as QuantizeLinear does. */\n"
        "static int32_t requantize(int32_t steps, int64_t multiplier, int32_t zero_point, int32_t low, "
        "int32_t high)\n{\n"
        "    const int bits = %d; /* after the multiplier's binary point */\n"
        "    int64_t product = steps * multiplier;\n"
        "    int64_t value = ((product + (1 << (bits - 1)) - 1 + (product >> bits & 1)) >> bits) + "
        "zero_point;\n"
        "    return value < low ? low : value > high ? high : (int32_t)value;\n}\n",
        NPUC_BUNDLE_RESCALE_BITS);
}

static void write_loading(const npuc_bundle_port *input, npuc_buffer *out)
{
    const char *type = npuc_bundle_c_type(input->info.type.dtype);
    npuc_buffer_printf(out,
                       "    if (!state->has_run)\n"
                       "        for (size_t i = 0; i < $_INPUT_%s_ELEMENTS; i++)\n"
                       "            state->input_%s[i] = (%s)%" PRId32 ";\n"
                       "    copy(base + $_INPUT_%s_OFFSET, state->input_%s, $_INPUT_%s_BYTES);\n",
                       input->capitals, input->identifier, type,
                       npuc_dtype_is_float(input->info.type.dtype) ? 0 : input->info.zero_point,
                       input->capitals, input->identifier, input->capitals);
}

static void write_saving(const npuc_bundle_state *state, npuc_buffer *out)
{
    const npuc_bundle_port *input = state->input, *output = state->output;
    if (!state->is_rescaled) {
        npuc_buffer_printf(out, "    copy(state->input_%s, base + $_OUTPUT_%s_OFFSET, $_INPUT_%s_BYTES);\n",
                           input->identifier, output->capitals, input->capitals);
        return;
    }
    const npuc_dtype_info *range = npuc_dtype_describe(input->info.type.dtype);
    npuc_buffer_printf(out,
                       "    for (size_t i = 0; i < $_INPUT_%s_ELEMENTS; i++) {\n"
                       "        int32_t steps = @_output_%s(base)[i] - $_OUTPUT_%s_ZERO_POINT;\n"
                       "        state->input_%s[i] = (%s)requantize(steps, %" PRId64
                       ", $_INPUT_%s_ZERO_POINT, %" PRId64 ", %" PRId64 ");\n    }\n",
                       input->capitals, output->identifier, output->capitals, input->identifier,
                       npuc_bundle_c_type(input->info.type.dtype), state->multiplier, input->capitals,
                       range->min, range->max);
}

void npuc_bundle_write_run(const npuc_bundle *bundle, npuc_buffer *out)
{
    if (bundle->states.count == 0) {
        npuc_buffer_printf(out, "\nnpuc_bundle_status @_run(void *arena, size_t arena_bytes)\n{\n" CHECK_ARENA
                                "    return run_steps((uint8_t *)arena);\n}\n");
        return;
    }
    bool rescales = false;
    for (size_t i = 0; i < bundle->states.count; i++)
        rescales |= bundle->states.items[i].is_rescaled;
    if (rescales)
        write_requantize(out);
    npuc_buffer_printf(out, "\nvoid @_reset(@_state *state)\n{\n    state->has_run = 0;\n}\n"
                            "\nnpuc_bundle_status @_run(void *arena, size_t arena_bytes, @_state *state)\n{\n"
                            "    uint8_t *base = (uint8_t *)arena;\n" CHECK_ARENA);
    for (size_t i = 0; i < bundle->states.count; i++)
        write_loading(bundle->states.items[i].input, out);
    npuc_buffer_printf(out, "\n" RUN_STEPS "\n");
    for (size_t i = 0; i < bundle->states.count; i++)
        write_saving(&bundle->states.items[i], out);
    npuc_buffer_printf(out, "    state->has_run = 1;\n    return NPUC_BUNDLE_OK;\n}\n");
}

/* One sample leaves many weights without effect, so the self-test also hashes them. It does that first, and
 * so never runs damaged code. */
static const char test_support[] =
    "\n/* FNV-1a */\n"
    "static uint32_t hash(const uint8_t *bytes, size_t size_bytes)\n"
    "{\n"
    "    uint32_t value = 2166136261u;\n"
    "    for (size_t i = 0; i < size_bytes; i++)\n"
    "        value = (value ^ bytes[i]) * 16777619u;\n"
    "    return value;\n"
    "}\n"
    "\n"
    "static int differ(const uint8_t *a, const uint8_t *b, size_t size_bytes)\n"
    "{\n"
    "    for (size_t i = 0; i < size_bytes; i++)\n"
    "        if (a[i] != b[i])\n"
    "            return 1;\n"
    "    return 0;\n"
    "}\n";

static uint32_t hash(npuc_bytes bytes)
{
    uint32_t value = 2166136261u;
    for (size_t i = 0; i < bytes.size; i++)
        value = (value ^ bytes.data[i]) * 16777619u;
    return value;
}

static void write_comparison(const npuc_bundle_port *output, npuc_buffer *out)
{
    npuc_buffer_printf(out, "    if (");
    if (output->varying_axis >= 0)
        npuc_buffer_printf(out, "@_extent_%s(base) != %" PRId64 " || ", output->identifier,
                           output->test_extent);
    npuc_buffer_printf(out,
                       "differ(base + $_OUTPUT_%s_OFFSET, SELF_TEST + %zu, %zu))\n"
                       "        return NPUC_BUNDLE_WRONG_ANSWER;\n",
                       output->capitals, output->test_offset, output->test_bytes);
}

void npuc_bundle_write_self_test(const npuc_bundle *bundle, npuc_buffer *out)
{
    npuc_buffer_printf(out,
                       "%s\nnpuc_bundle_status @_self_test(void *arena, size_t arena_bytes)\n{\n"
                       "    uint8_t *base = (uint8_t *)arena;\n" CHECK_ARENA,
                       test_support);
    for (int part = 0; part < NPUC_PART_COUNT; part++) {
        const npuc_bundle_section *section = &bundle->sections[part];
        if (section->symbol != NULL)
            npuc_buffer_printf(out,
                               "    if (hash(%s, $_%s_BYTES) != 0x%08" PRIx32 "u)\n"
                               "        return NPUC_BUNDLE_DAMAGED;\n",
                               section->capitals, section->capitals, hash(section->contents));
    }
    npuc_buffer_printf(out, "\n");
    for (size_t i = 0; i < bundle->inputs.count; i++) {
        const npuc_bundle_port *input = &bundle->inputs.items[i];
        npuc_buffer_printf(out, "    copy(base + $_INPUT_%s_OFFSET, SELF_TEST + %zu, %zu);\n",
                           input->capitals, input->test_offset, input->test_bytes);
    }
    npuc_buffer_printf(out, RUN_STEPS);
    for (size_t i = 0; i < bundle->outputs.count; i++)
        write_comparison(&bundle->outputs.items[i], out);
    npuc_buffer_printf(out, "    return NPUC_BUNDLE_OK;\n}\n");
}

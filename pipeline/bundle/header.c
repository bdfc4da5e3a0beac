/* PREFIX.h: all that an application sees of a bundle. It is C99 and C++11. */
#include <inttypes.h>

#include "pipeline/bundle/bundle.h"

static const char shared_types[] =
    "/* Every bundle has these. */\n"
    "#ifndef NPUC_BUNDLE_TYPES\n"
    "#define NPUC_BUNDLE_TYPES\n"
    "typedef enum npuc_bundle_status {\n"
    "    NPUC_BUNDLE_OK = 0,\n"
    "    NPUC_BUNDLE_BAD_ARENA,      /* It is NULL, too small or misaligned. */\n"
    "    NPUC_BUNDLE_NO_NPU,         /* ethosu_reserve_driver gave none. */\n"
    "    NPUC_BUNDLE_NO_FAST_MEMORY, /* ethosu_init was given less than the model needs. */\n"
    "    NPUC_BUNDLE_NPU_FAILED,     /* The NPU is of another kind, or faulted. The driver's log says which. "
    "*/\n"
    "    NPUC_BUNDLE_DAMAGED,        /* The self-test found a changed byte in the code or the constants. */\n"
    "    NPUC_BUNDLE_WRONG_ANSWER    /* The self-test ran, and got other bits than npuc did. */\n"
    "} npuc_bundle_status;\n"
    "\n"
    "/* Tensors are dense and row-major, and real = scale * (value - zero_point). */\n"
    "typedef struct npuc_bundle_tensor {\n"
    "    const char *name, *type;\n"
    "    size_t offset, size_bytes; /* in the arena */\n"
    "    int32_t rank, shape[8];\n"
    "    float scale; /* 0 if there is no single one */\n"
    "    int32_t zero_point;\n"
    "} npuc_bundle_tensor;\n"
    "#endif\n";

static void write_memory(const npuc_bundle *bundle, npuc_buffer *out)
{
    npuc_buffer_printf(out, "\n#define $_ID 0x%08" PRIx32 "u\n#define $_TARGET ", bundle->id);
    npuc_bundle_append_literal(out, bundle->artifact->info.target);
    npuc_buffer_printf(
        out,
        "\n\n/* The caller's arena holds all that a run writes. Models may take turns in one. */\n"
        "#define $_ARENA_BYTES %" PRIu64 "\n"
        "#define $_ARENA_ALIGNMENT %d\n"
        "\n/* The least fast memory that ethosu_init must be given. */\n"
        "#define $_FAST_BYTES %" PRIu64 "\n"
        "\n/* The read-only sections of @_data.o. */\n",
        bundle->arena_bytes, NPUC_ARTIFACT_ALIGNMENT, bundle->artifact->info.fast_bytes);
    for (int part = 0; part < NPUC_PART_COUNT; part++) {
        const npuc_bundle_section *section = &bundle->sections[part];
        npuc_buffer_printf(out, "#define $_%s_BYTES %zu /* %s */\n", section->capitals,
                           section->contents.size, section->name);
    }
}

static void begin_macro(const npuc_bundle_ports *ports, const npuc_bundle_port *port, const char *fact,
                        npuc_buffer *out)
{
    npuc_buffer_printf(out, "#define $_%s_%s_%s ", ports->role_capitals, port->capitals, fact);
}

static void write_facts(const npuc_bundle_ports *ports, const npuc_bundle_port *port, npuc_buffer *out)
{
    const npuc_type *type = &port->info.type;
    const struct {
        const char *name;
        int64_t value;
    } counts[] = {{"OFFSET", (int64_t)port->offset},
                  {"BYTES", (int64_t)port->info.size_bytes},
                  {"ELEMENTS", npuc_type_elements(type)},
                  {"RANK", type->rank}};
    for (size_t i = 0; i < NPUC_COUNT(counts); i++) {
        begin_macro(ports, port, counts[i].name, out);
        npuc_buffer_printf(out, "%" PRId64 "\n", counts[i].value);
    }
    /* Empty braces are not C, so a scalar's shape is {1}. */
    begin_macro(ports, port, "SHAPE", out);
    npuc_buffer_printf(out, "{%" PRId64, type->rank > 0 ? type->dims[0] : 1);
    for (int axis = 1; axis < type->rank; axis++)
        npuc_buffer_printf(out, ", %" PRId64, type->dims[axis]);
    npuc_buffer_printf(out, "}\n");
    begin_macro(ports, port, "SCALE", out);
    npuc_buffer_printf(out, "%#.9gf\n", port->info.scale);
    begin_macro(ports, port, "ZERO_POINT", out);
    npuc_buffer_printf(out, "(%" PRId32 ")\n", port->info.zero_point);
}

static void write_ports(const npuc_bundle_ports *ports, const char *qualifier, npuc_buffer *out)
{
    npuc_buffer_printf(out, "\n#define $_%s_COUNT %zu\n", ports->role_capitals, ports->count);
    if (ports->count > 0)
        npuc_buffer_printf(out, "extern const npuc_bundle_tensor @_%ss[$_%s_COUNT];\n", ports->role,
                           ports->role_capitals);
    for (size_t i = 0; i < ports->count; i++) {
        const npuc_bundle_port *port = &ports->items[i];
        const char *type = npuc_bundle_c_type(port->info.type.dtype);
        npuc_buffer_printf(out, "\n/* %s %zu, %s: %s%s */\n", ports->role, i, port->literal,
                           npuc_type_format(&port->info.type).text,
                           port->is_state ? ", which a run fills from the state" : "");
        write_facts(ports, port, out);
        if (!port->is_state)
            npuc_buffer_printf(out,
                               "static inline %s%s *@_%s_%s(%svoid *arena)\n{\n"
                               "    return (%s%s *)(%svoid *)((%suint8_t *)arena + $_%s_%s_OFFSET);\n}\n",
                               qualifier, type, ports->role, port->identifier, qualifier, qualifier, type,
                               qualifier, qualifier, ports->role_capitals, port->capitals);
        if (port->varying_axis >= 0)
            npuc_buffer_printf(
                out,
                "/* The size that the last run gave axis %d, of which the shape has the most.\n"
                " * The elements are dense in that size. */\n"
                "size_t @_extent_%s(const void *arena);\n",
                port->varying_axis, port->identifier);
    }
}

static void write_state(const npuc_bundle *bundle, npuc_buffer *out)
{
    npuc_buffer_printf(
        out, "\n/* What one run leaves for the next. Keep it outside the arena, and one for each stream of\n"
             " * data. A zeroed one is reset. */\n"
             "typedef struct @_state {\n"
             "    uint8_t has_run; /* Until then, every state is taken to be real zero. */\n");
    for (size_t i = 0; i < bundle->states.count; i++) {
        const npuc_bundle_state *state = &bundle->states.items[i];
        npuc_buffer_printf(out, "    %s input_%s[$_INPUT_%s_ELEMENTS]; /* from %s%s */\n",
                           npuc_bundle_c_type(state->input->info.type.dtype), state->input->identifier,
                           state->input->capitals, state->output->literal,
                           state->is_rescaled ? ", requantized" : "");
    }
    npuc_buffer_printf(out, "} @_state;\n\nvoid @_reset(@_state *state);\n");
}

void npuc_bundle_write_header(const npuc_bundle *bundle, npuc_buffer *out)
{
    bool has_state = bundle->states.count > 0;
    npuc_buffer_printf(out,
                       "/* @.h: " NPUC_BUNDLE_MARK ". Do not edit it; export the model again. */\n"
                       "#ifndef $_BUNDLE_H\n#define $_BUNDLE_H\n\n"
                       "#include <stddef.h>\n#include <stdint.h>\n\n"
                       "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s",
                       shared_types);
    write_memory(bundle, out);
    write_ports(&bundle->inputs, "", out);
    write_ports(&bundle->outputs, "const ", out);
    if (has_state)
        write_state(bundle, out);
    npuc_buffer_printf(
        out,
        "\n/* Fill every input, run, and read the outputs. Tensors share memory, so a run destroys "
        "the inputs,\n * and filling an input destroys the outputs.%s */\n"
        "npuc_bundle_status @_run(void *arena, size_t arena_bytes%s);\n",
        has_state ? " A run that fails leaves the state as it was." : "",
        has_state ? ", @_state *state" : "");
    if (npuc_bundle_has(bundle, NPUC_PART_SELF_TEST))
        npuc_buffer_printf(out,
                           "\n/* Checks the code and the constants, runs a stored sample, and compares every "
                           "bit of the result\n * with what npuc got. It overwrites the arena. */\n"
                           "npuc_bundle_status @_self_test(void *arena, size_t arena_bytes);\n");
    npuc_buffer_printf(out, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

/* PREFIX.c: the model's steps as plain calls, and what they need. It is C99 with GNU's inline assembly, and
 * has no variables. */
#include <inttypes.h>

#include "pipeline/bundle/bundle.h"

/* The kernels take only integers and pointers, so they suit the hard and the softfp ABI alike. But a project
 * that is built without the float unit neither enables it nor saves its registers. */
static const char cpu_support[] =
    "\n#if !defined(NPUC_BUNDLE_SKIP_CPU_CHECK)\n"
    "#if !defined(__ARM_FEATURE_MVE) || (__ARM_FEATURE_MVE & 2) == 0 || (__ARM_FP & 8) == 0\n"
    "#error \"@ needs Helium with floats, and double precision: build with -mcpu=cortex-m55 or cortex-m85, "
    "and -mfloat-abi=hard or softfp\"\n"
    "#elif defined(__ARM_FEATURE_BTI_DEFAULT)\n"
    "#error \"@ has no landing pads: build without BTI in -mbranch-protection\"\n"
    "#endif\n"
    "#endif\n"
    "\n"
    "typedef void kernel(const void *const *args, void *scratch, uint32_t begin, uint32_t end);\n"
    "\n"
    "/* Kernels round to nearest and keep subnormals, whatever mode the application has set. */\n"
    "static void run_on_cpu(uint32_t entry, uint32_t work_items, const void *const *args, uint8_t *arena)\n"
    "{\n"
    "    const uint32_t modes = 0x07C80000; /* AHP, DN, FZ, RMode and FZ16 */\n"
    "    uint32_t fpscr;\n"
    "    __asm__ volatile(\"vmrs %0, fpscr\" : \"=r\"(fpscr));\n"
    "    __asm__ volatile(\"vmsr fpscr, %0\" : : \"r\"(fpscr & ~modes) : \"memory\");\n"
    "    ((kernel *)((uintptr_t)CODE + entry))(args, arena + SCRATCH_OFFSET, 0, work_items);\n"
    "    __asm__ volatile(\"vmsr fpscr, %0\" : : \"r\"(fpscr) : \"memory\");\n"
    "}\n";

/* Older drivers write the third base when given two, so there are always three. Without fast memory of its
 * own, the driver would let the stream use the third base as it is, and so overwrite the arena. */
static const char npu_support[] =
    "\n/* The driver replaces the third base with its fast memory. It is held for one stream at a time, so\n"
    " * that other tasks can use the NPU in between. */\n"
    "static npuc_bundle_status run_on_npu(size_t offset, int size_bytes, uint8_t *arena)\n"
    "{\n"
    "    static const size_t sizes[3] = {$_WEIGHTS_BYTES, SIZE_OF_REGION_1, $_FAST_BYTES};\n"
    "    uint64_t bases[3] = {(uintptr_t)WEIGHTS, (uintptr_t)arena, (uintptr_t)arena};\n"
    "    npuc_bundle_status status = NPUC_BUNDLE_OK;\n"
    "    struct ethosu_driver *driver = ethosu_reserve_driver();\n"
    "    if (driver == NULL)\n"
    "        return NPUC_BUNDLE_NO_NPU;\n"
    "    if (sizes[2] > 0 && (driver->fast_memory == 0 || driver->fast_memory_size < sizes[2]))\n"
    "        status = NPUC_BUNDLE_NO_FAST_MEMORY;\n"
    "    else if (ethosu_invoke_v3(driver, STREAMS + offset, size_bytes, bases, sizes, 3, NULL) != 0)\n"
    "        status = NPUC_BUNDLE_NPU_FAILED;\n"
    "    ethosu_release_driver(driver);\n"
    "    return status;\n"
    "}\n";

static const char arena_check[] =
    "\nstatic int is_arena(const void *arena, size_t arena_bytes)\n"
    "{\n"
    "    return arena != NULL && arena_bytes >= $_ARENA_BYTES && (uintptr_t)arena % $_ARENA_ALIGNMENT == 0;\n"
    "}\n";

static const char copying[] = "\nstatic void copy(void *to, const void *from, size_t size_bytes)\n"
                              "{\n"
                              "    for (size_t i = 0; i < size_bytes; i++)\n"
                              "        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];\n"
                              "}\n";

static void write_opening(const npuc_bundle *bundle, npuc_buffer *out)
{
    npuc_buffer_printf(
        out,
        "/* @.c: " NPUC_BUNDLE_MARK ". Do not edit it; export the model again. */\n"
        "#include \"@.h\"\n%s\n"
        "#if $_ID != 0x%08" PRIx32 "u\n#error \"@.h and @.c are from different exports\"\n#endif\n",
        npuc_bundle_has(bundle, NPUC_PART_STREAMS) ? "\n#include \"ethosu_driver.h\"\n" : "", bundle->id);
    for (int part = 0; part < NPUC_PART_COUNT; part++) {
        const npuc_bundle_section *section = &bundle->sections[part];
        if (section->symbol != NULL)
            npuc_buffer_printf(out, "\nextern const uint8_t %s[];\n#define %s %s\n", section->symbol,
                               section->capitals, section->symbol);
    }
    if (npuc_bundle_has(bundle, NPUC_PART_STREAMS))
        npuc_buffer_printf(out, "\n#define SIZE_OF_REGION_1 %" PRIu64 "\n%s", bundle->scratch_offset,
                           npu_support);
    if (npuc_bundle_has(bundle, NPUC_PART_CODE))
        npuc_buffer_printf(out, "\n#define SCRATCH_OFFSET %" PRIu64 "\n%s", bundle->scratch_offset,
                           cpu_support);
}

static void write_cpu_step(const npuc_step *step, npuc_buffer *out)
{
    for (size_t i = 0; i < step->arg_count; i++)
        npuc_buffer_printf(out, "    args[%zu] = %s + %" PRIu64 ";\n", i,
                           step->args[i].space == NPUC_SPACE_ARENA ? "arena" : "CONSTANTS",
                           step->args[i].offset);
    npuc_buffer_printf(out, "    run_on_cpu(%" PRIu32 ", %" PRIu32 ", args, arena);\n", step->entry,
                       step->work_items);
}

static void write_steps(const npuc_bundle *bundle, npuc_buffer *out)
{
    const npuc_artifact *artifact = bundle->artifact;
    npuc_buffer_printf(out, "\nstatic npuc_bundle_status run_steps(uint8_t *arena)\n{\n"
                            "    npuc_bundle_status status = NPUC_BUNDLE_OK;\n");
    if (npuc_bundle_has(bundle, NPUC_PART_CODE))
        npuc_buffer_printf(out, "    const void *args[%d];\n", NPUC_STEP_MAX_ARGS);
    if (artifact->steps.count == 0)
        npuc_buffer_printf(out, "    (void)arena;\n");
    for (size_t i = 0; i < artifact->steps.count; i++) {
        npuc_step step = npuc_artifact_step_at(artifact, i);
        npuc_buffer_printf(out, "\n    /* ");
        npuc_bundle_append_literal(out, step.name);
        npuc_buffer_printf(out, " */\n");
        if (step.kind == NPUC_STEP_NPU)
            npuc_buffer_printf(out,
                               "    status = run_on_npu(%td, %zu, arena);\n"
                               "    if (status != NPUC_BUNDLE_OK)\n        return status;\n",
                               step.payload.data - artifact->payloads.data, step.payload.size);
        else if (step.work_items > 0)
            write_cpu_step(&step, out);
    }
    npuc_buffer_printf(out, "    return status;\n}\n");
}

static void write_table(const npuc_bundle_ports *ports, npuc_buffer *out)
{
    static const char *const facts[] = {"OFFSET", "BYTES", "RANK", "SHAPE", "SCALE", "ZERO_POINT"};
    if (ports->count == 0)
        return;
    npuc_buffer_printf(out, "\nconst npuc_bundle_tensor @_%ss[$_%s_COUNT] = {\n", ports->role,
                       ports->role_capitals);
    for (size_t i = 0; i < ports->count; i++) {
        const npuc_bundle_port *port = &ports->items[i];
        npuc_buffer_printf(out, "    {%s, \"%s\"", port->literal, npuc_dtype_name(port->info.type.dtype));
        for (size_t j = 0; j < NPUC_COUNT(facts); j++)
            npuc_buffer_printf(out, ",%s$_%s_%s_%s", j % 3 == 0 ? "\n     " : " ", ports->role_capitals,
                               port->capitals, facts[j]);
        npuc_buffer_printf(out, "},\n");
    }
    npuc_buffer_printf(out, "};\n");
}

static void write_extent(const npuc_bundle_port *output, npuc_buffer *out)
{
    int64_t capacity = output->info.type.dims[output->varying_axis];
    npuc_buffer_printf(out,
                       "\nsize_t @_extent_%s(const void *arena)\n{\n"
                       "    int64_t size;\n"
                       "    copy(&size, (const uint8_t *)arena + %" PRIu64 ", sizeof size);\n"
                       "    return size < 0 ? 0 : size > %" PRId64 " ? %" PRId64 " : (size_t)size;\n}\n",
                       output->identifier, output->extent_offset, capacity, capacity);
}

void npuc_bundle_write_source(const npuc_bundle *bundle, npuc_buffer *out)
{
    bool has_self_test = npuc_bundle_has(bundle, NPUC_PART_SELF_TEST);
    bool copies = bundle->states.count > 0 || bundle->artifact->extents.count > 0 ||
                  (has_self_test && bundle->inputs.count > 0);
    write_opening(bundle, out);
    write_steps(bundle, out);
    npuc_buffer_printf(out, "%s%s", arena_check, copies ? copying : "");
    write_table(&bundle->inputs, out);
    write_table(&bundle->outputs, out);
    for (size_t i = 0; i < bundle->outputs.count; i++)
        if (bundle->outputs.items[i].varying_axis >= 0)
            write_extent(&bundle->outputs.items[i], out);
    npuc_bundle_write_run(bundle, out);
    if (has_self_test)
        npuc_bundle_write_self_test(bundle, out);
}

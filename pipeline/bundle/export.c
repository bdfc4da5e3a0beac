/* Lays a bundle out, and writes its four files. Code and constants go into an object and not into C arrays,
 * which a compiler needs seconds and hundreds of megabytes to read once they reach a few megabytes. */
#include "pipeline/bundle/export.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/checked.h"
#include "base/file_set.h"
#include "base/number.h"
#include "base/plain_locale.h"
#include "formats/arm_object.h"
#include "pipeline/bundle/bundle.h"
#include "pipeline/planning.h"
#include "runtime/core/format.h"
#include "runtime/model.h"

enum {
    MARK_WITHIN_BYTES = 128
};

static npuc_status require_cortex_m(const npuc_bundle *bundle, npuc_error *err)
{
    const npuc_artifact_info *info = &bundle->artifact->info;
    NPUC_TRY(npuc_require_board_code(bundle->request->stored->report, err));
    if (bundle->artifact->code.size == 0 || info->cpu_level == NPUC_CPU_CORTEX_M55)
        return NPUC_OK;
    npuc_error_set(err, NPUC_UNSUPPORTED, "its CPU code is for %s, but a C bundle is for a Cortex-M55 or M85",
                   npuc_cpu_level_name(info->cpu_level));
    return npuc_error_hint(err,
                           "%s --cpu cortex-m55, or a target that has one, such as --target ethos-u55-128",
                           bundle->request->job != NULL ? "give" : "compile it again with");
}

static npuc_status list_ports(npuc_bundle *bundle, npuc_tensor_role role, npuc_bundle_ports *ports,
                              npuc_error *err)
{
    ports->count = bundle->artifact->tensors[role].count;
    ports->items = NPUC_NEW(&bundle->arena, npuc_bundle_port, ports->count);
    if (ports->items == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < ports->count; i++) {
        npuc_artifact_tensor tensor = npuc_artifact_tensor_at(bundle->artifact, role, i);
        ports->items[i] = (npuc_bundle_port){tensor.info, tensor.offset, .varying_axis = -1};
    }
    for (size_t i = 0; role == NPUC_ROLE_OUTPUT && i < bundle->artifact->extents.count; i++) {
        npuc_artifact_extent extent = npuc_artifact_extent_at(bundle->artifact, i);
        ports->items[extent.output].varying_axis = (int)extent.axis;
        ports->items[extent.output].extent_offset = extent.offset;
    }
    return npuc_bundle_name_ports(&bundle->arena, ports, err);
}

/* The NPU's part ends on a cache line, so that the driver's cache hooks touch nothing else. */
static npuc_status lay_out_arena(npuc_bundle *bundle, npuc_error *err)
{
    const npuc_artifact_info *info = &bundle->artifact->info;
    int64_t slack_bytes = bundle->artifact->code.size > 0 ? NPUC_ARTIFACT_SLACK_BYTES : 0;
    bundle->scratch_offset =
        (uint64_t)npuc_round_up(npuc_max((int64_t)info->arena_bytes, 1), NPUC_ARTIFACT_ALIGNMENT);
    bundle->arena_bytes = bundle->scratch_offset +
                          (uint64_t)npuc_round_up(info->scratch_bytes + slack_bytes, NPUC_ARTIFACT_ALIGNMENT);
    if (bundle->arena_bytes <= INT32_MAX)
        return NPUC_OK;
    npuc_error_set(err, NPUC_UNSUPPORTED, "it needs an arena of %s, and a Cortex-M's largest object is 2 GiB",
                   npuc_format_size(bundle->arena_bytes).text);
    return npuc_error_hint(err, "give it smaller inputs with --shape");
}

/* Kernels may read past their constants, and the memory after a section may not exist. */
static npuc_status pad_constants(npuc_bundle *bundle, npuc_bytes *out_padded, npuc_error *err)
{
    npuc_bytes constants = bundle->artifact->cpu_constants;
    if (bundle->artifact->code.size == 0)
        return NPUC_OK;
    uint8_t *padded = NPUC_NEW(&bundle->arena, uint8_t, constants.size + NPUC_ARTIFACT_SLACK_BYTES);
    if (padded == NULL)
        return npuc_out_of_memory(err);
    if (constants.size > 0)
        memcpy(padded, constants.data, constants.size);
    *out_padded = (npuc_bytes){padded, constants.size + NPUC_ARTIFACT_SLACK_BYTES};
    return NPUC_OK;
}

/* The sections' names start as any linker script expects, and the prefix comes last, so that one pattern
 * places a part of every model. */
static npuc_status lay_out_sections(npuc_bundle *bundle, npuc_error *err)
{
    const npuc_artifact *artifact = bundle->artifact;
    const char *prefix = bundle->request->prefix;
    bool has_npu = artifact->payloads.size > 0, has_cpu = artifact->code.size > 0;
    npuc_bytes constants = {0}, answer = {0};
    NPUC_TRY(pad_constants(bundle, &constants, err));
    if (bundle->request->has_self_test && npuc_bundle_find_answer(bundle, &answer, err) != NPUC_OK)
        return npuc_error_prefix(err, "--self-test");
    const struct {
        const char *word;
        npuc_bytes contents;
        bool is_used;
    } parts[NPUC_PART_COUNT] = {
        [NPUC_PART_STREAMS] = {"streams", artifact->payloads, has_npu},
        [NPUC_PART_WEIGHTS] = {"weights", artifact->npu_constants, has_npu},
        [NPUC_PART_CODE] = {"code", artifact->code, has_cpu},
        [NPUC_PART_CONSTANTS] = {"constants", constants, has_cpu},
        [NPUC_PART_SELF_TEST] = {"self_test", answer, bundle->request->has_self_test},
    };
    npuc_arena *arena = &bundle->arena;
    for (int part = 0; part < NPUC_PART_COUNT; part++) {
        const char *word = parts[part].word, *kind = part == NPUC_PART_CODE ? "text" : "rodata";
        const char *symbol = npuc_arena_printf(arena, "%s_%s_%08" PRIx32, prefix, word, bundle->id);
        npuc_bundle_section *section = &bundle->sections[part];
        *section = (npuc_bundle_section){parts[part].is_used ? symbol : NULL,
                                         npuc_arena_printf(arena, ".%s.npuc.%s.%s", kind, word, prefix),
                                         npuc_bundle_capitals(arena, word), parts[part].contents};
        if (symbol == NULL || section->name == NULL || section->capitals == NULL)
            return npuc_out_of_memory(err);
    }
    return NPUC_OK;
}

static npuc_status lay_out(npuc_bundle *bundle, npuc_error *err)
{
    NPUC_TRY(require_cortex_m(bundle, err));
    bundle->id = npuc_load_u32(bundle->artifact->file.data + offsetof(npuc_stored_header, checksum));
    bundle->capitals = npuc_bundle_capitals(&bundle->arena, bundle->request->prefix);
    if (bundle->capitals == NULL)
        return npuc_out_of_memory(err);
    NPUC_TRY(list_ports(bundle, NPUC_ROLE_INPUT, &bundle->inputs, err));
    NPUC_TRY(list_ports(bundle, NPUC_ROLE_OUTPUT, &bundle->outputs, err));
    NPUC_TRY(npuc_bundle_find_states(bundle, err));
    NPUC_TRY(lay_out_arena(bundle, err));
    return lay_out_sections(bundle, err);
}

static void write_cmake(const npuc_bundle *bundle, npuc_buffer *out)
{
    npuc_buffer_printf(out, "# @.cmake: " NPUC_BUNDLE_MARK ". Do not edit it; export the model again.\n"
                            "# include() it, and link the target @.\n"
                            "include_guard(GLOBAL)\n"
                            "add_library(@ STATIC\n"
                            "  \"${CMAKE_CURRENT_LIST_DIR}/@.c\"\n"
                            "  \"${CMAKE_CURRENT_LIST_DIR}/@_data.o\")\n"
                            "target_include_directories(@ PUBLIC \"${CMAKE_CURRENT_LIST_DIR}\")\n");
    if (npuc_bundle_has(bundle, NPUC_PART_STREAMS))
        npuc_buffer_printf(out,
                           "# Without Arm's own target, give @ the folder of ethosu_driver.h.\n"
                           "target_link_libraries(@ PRIVATE $<TARGET_NAME_IF_EXISTS:ethosu_core_driver>)\n");
}

static npuc_status write_text(const npuc_bundle *bundle, void (*write)(const npuc_bundle *, npuc_buffer *),
                              npuc_buffer *out, npuc_error *err)
{
    npuc_plain_locale locale;
    NPUC_TRY(npuc_plain_locale_enter(&locale, err));
    npuc_buffer draft = {0};
    write(bundle, &draft);
    npuc_plain_locale_leave(&locale);
    for (const char *at = npuc_buffer_text(&draft); *at != '\0'; at++) {
        if (*at == '@' || (*at == '$' && at[1] == '_'))
            npuc_buffer_printf(out, "%s", *at == '@' ? bundle->request->prefix : bundle->capitals);
        else
            npuc_buffer_append(out, at, 1);
    }
    out->failed |= draft.failed;
    npuc_buffer_release(&draft);
    return npuc_buffer_status(out, err);
}

static npuc_status write_object(const npuc_bundle *bundle, npuc_buffer *out, npuc_error *err)
{
    npuc_arm_section sections[NPUC_PART_COUNT];
    size_t count = 0;
    for (int part = 0; part < NPUC_PART_COUNT; part++) {
        const npuc_bundle_section *section = &bundle->sections[part];
        if (section->symbol != NULL)
            sections[count++] = (npuc_arm_section){section->name, section->symbol, section->contents,
                                                   NPUC_ARTIFACT_ALIGNMENT, part == NPUC_PART_CODE};
    }
    if (npuc_arm_object_write(NPUC_BUNDLE_MARK, sections, count, out, err) != NPUC_OK)
        return npuc_error_prefix(err, "%s", bundle->request->model_path);
    return NPUC_OK;
}

static bool has_mark(npuc_bytes file)
{
    const size_t length = strlen(NPUC_BUNDLE_MARK);
    for (size_t at = 0; at < MARK_WITHIN_BYTES && npuc_range_fits(at, length, file.size); at++)
        if (memcmp(file.data + at, NPUC_BUNDLE_MARK, length) == 0)
            return true;
    return false;
}

static npuc_status protect_users_file(const char *path, npuc_error *err)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return NPUC_OK;
    npuc_file file = {0};
    if (S_ISREG(facts.st_mode))
        NPUC_TRY(npuc_file_open(path, &file, err));
    bool is_ours = S_ISREG(facts.st_mode) && (file.bytes.size == 0 || has_mark(file.bytes));
    npuc_file_close(&file);
    if (is_ours)
        return NPUC_OK;
    npuc_error_set(err, NPUC_IO_ERROR, "%s: is in the way, and no export wrote it", path);
    return npuc_error_hint(err, "move it, or choose another --prefix or folder");
}

enum {
    FILE_COUNT = 4
};

static npuc_status write_files(npuc_bundle *bundle, const char *folder, npuc_buffer contents[FILE_COUNT],
                               npuc_error *err)
{
    static const char *const endings[FILE_COUNT] = {".h", ".c", ".cmake", "_data.o"};
    NPUC_TRY(write_text(bundle, npuc_bundle_write_header, &contents[0], err));
    NPUC_TRY(write_text(bundle, npuc_bundle_write_source, &contents[1], err));
    NPUC_TRY(write_text(bundle, write_cmake, &contents[2], err));
    NPUC_TRY(write_object(bundle, &contents[3], err));
    npuc_named_bytes files[FILE_COUNT];
    for (size_t i = 0; i < FILE_COUNT; i++) {
        const char *path =
            npuc_arena_printf(&bundle->arena, "%s/%s%s", folder, bundle->request->prefix, endings[i]);
        if (path == NULL)
            return npuc_out_of_memory(err);
        NPUC_TRY(protect_users_file(path, err));
        files[i] = (npuc_named_bytes){path + strlen(folder) + 1, npuc_buffer_bytes(&contents[i])};
    }
    return npuc_file_set_write(folder, files, FILE_COUNT, err);
}

npuc_status npuc_bundle_export(const npuc_bundle_request *request, const char *folder,
                               npuc_bundle_sizes *out_sizes, npuc_error *err)
{
    npuc_bundle bundle = {.request = request,
                          .artifact = npuc_model_artifact(request->stored->model),
                          .inputs = {"input", "INPUT"},
                          .outputs = {"output", "OUTPUT"}};
    npuc_buffer contents[FILE_COUNT] = {0};
    npuc_status status = lay_out(&bundle, err) == NPUC_OK ? write_files(&bundle, folder, contents, err)
                                                          : npuc_error_prefix(err, "%s", request->model_path);
    *out_sizes = (npuc_bundle_sizes){0, bundle.arena_bytes, bundle.artifact->info.fast_bytes};
    for (int part = 0; part < NPUC_PART_COUNT; part++)
        out_sizes->read_only_bytes += bundle.sections[part].contents.size;
    for (size_t i = 0; i < FILE_COUNT; i++)
        npuc_buffer_release(&contents[i]);
    npuc_arena_release(&bundle.arena);
    return status;
}

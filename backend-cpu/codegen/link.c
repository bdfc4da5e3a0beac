#include "backend-cpu/codegen/link.h"

#include "backend-cpu/codegen/object.h"
#include "backend-cpu/codegen/relocate.h"
#include "runtime/core/artifact.h"

typedef struct placement {
    bool is_placed;
    int64_t offset;
} placement;

typedef struct npuc_link_input {
    npuc_object object;
    placement *sections;
} link_input;

static npuc_status place_symbol(npuc_linker *linker, const link_input *input, Elf64_Sym symbol,
                                int64_t *out_offset, npuc_error *err);

static npuc_status open_input(npuc_linker *linker, npuc_bytes bytes, link_input *out_input, npuc_error *err)
{
    out_input->object = npuc_object_open(bytes);
    out_input->sections = NPUC_NEW(linker->arena, placement, out_input->object.section_count);
    return out_input->sections != NULL ? NPUC_OK : npuc_out_of_memory(err);
}

static npuc_status apply_table(npuc_linker *linker, const link_input *input, const Elf64_Shdr *table,
                               npuc_error *err)
{
    for (size_t i = 0; i < table->sh_size / table->sh_entsize; i++) {
        Elf64_Rela entry = npuc_object_relocation(&input->object, table, i);
        int64_t target;
        NPUC_TRY(place_symbol(linker, input, npuc_object_symbol(&input->object, ELF64_R_SYM(entry.r_info)),
                              &target, err));
        npuc_relocation relocation = {input->object.machine, ELF64_R_TYPE(entry.r_info),
                                      input->sections[table->sh_info].offset + (int64_t)entry.r_offset,
                                      target + entry.r_addend};
        NPUC_TRY(npuc_relocate(linker->image.data, &relocation, err));
    }
    return NPUC_OK;
}

static npuc_status place_section(npuc_linker *linker, const link_input *input, size_t index, npuc_error *err)
{
    Elf64_Shdr section = npuc_object_section(&input->object, index);
    if (section.sh_type != SHT_PROGBITS || (section.sh_flags & SHF_WRITE) != 0)
        return npuc_fail(err, NPUC_INTERNAL, "it needs writable data, or a table of addresses");
    if (section.sh_addralign > NPUC_ARTIFACT_ALIGNMENT)
        return npuc_fail(err, NPUC_INTERNAL, "it needs an alignment above %d bytes", NPUC_ARTIFACT_ALIGNMENT);

    npuc_buffer_align(&linker->image, section.sh_addralign > 0 ? section.sh_addralign : 1);
    input->sections[index] = (placement){true, (int64_t)linker->image.size};
    npuc_buffer_append(&linker->image, input->object.bytes + section.sh_offset, section.sh_size);
    NPUC_TRY(npuc_buffer_status(&linker->image, err));

    for (size_t i = 0; i < input->object.section_count; i++) {
        Elf64_Shdr table = npuc_object_section(&input->object, i);
        if ((table.sh_type == SHT_RELA || table.sh_type == SHT_REL) && table.sh_info == index)
            NPUC_TRY(apply_table(linker, input, &table, err));
    }
    return NPUC_OK;
}

static npuc_status place_symbol(npuc_linker *linker, const link_input *input, Elf64_Sym symbol,
                                int64_t *out_offset, npuc_error *err)
{
    const char *name = npuc_object_symbol_name(&input->object, &symbol);
    for (size_t i = 0; symbol.st_shndx == SHN_UNDEF && i < linker->libraries.count; i++)
        if (npuc_object_find(&linker->libraries.items[i].object, name, &symbol))
            input = &linker->libraries.items[i];
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= input->object.section_count)
        return npuc_fail(err, NPUC_INTERNAL, "it needs '%s', which is not a support routine", name);

    const placement *section = &input->sections[symbol.st_shndx];
    if (!section->is_placed)
        NPUC_TRY(place_section(linker, input, symbol.st_shndx, err));
    *out_offset = section->offset + (int64_t)symbol.st_value;
    return NPUC_OK;
}

npuc_status npuc_link_library(npuc_linker *linker, npuc_bytes object, npuc_error *err)
{
    link_input *library = NPUC_PUSH(linker->arena, &linker->libraries);
    return library != NULL ? open_input(linker, object, library, err) : npuc_out_of_memory(err);
}

npuc_status npuc_link_function(npuc_linker *linker, npuc_bytes object, const char *name, uint32_t *out_entry,
                               npuc_error *err)
{
    link_input input;
    NPUC_TRY(open_input(linker, object, &input, err));
    Elf64_Sym symbol;
    if (!npuc_object_find(&input.object, name, &symbol))
        return npuc_fail(err, NPUC_INTERNAL, "its object has no '%s'", name);
    int64_t offset;
    NPUC_TRY(place_symbol(linker, &input, symbol, &offset, err));
    if (offset > INT32_MAX)
        return npuc_fail(err, NPUC_UNSUPPORTED, "the model's code outgrows 2 GiB");
    *out_entry = (uint32_t)offset;
    return NPUC_OK;
}

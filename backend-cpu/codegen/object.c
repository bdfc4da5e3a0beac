#include "backend-cpu/codegen/object.h"

#include <string.h>

npuc_object npuc_object_open(npuc_bytes bytes)
{
    const Elf64_Ehdr *wide = (const void *)bytes.data;
    const Elf32_Ehdr *narrow = (const void *)bytes.data;
    npuc_object object = {bytes.data, bytes.data[EI_CLASS] == ELFCLASS64, narrow->e_machine};
    object.section_count = object.is_64_bit ? wide->e_shnum : narrow->e_shnum;
    object.sections_at = object.is_64_bit ? wide->e_shoff : narrow->e_shoff;
    for (size_t i = 0; i < object.section_count; i++)
        if (npuc_object_section(&object, i).sh_type == SHT_SYMTAB)
            object.symbols = npuc_object_section(&object, i);
    return object;
}

Elf64_Shdr npuc_object_section(const npuc_object *object, size_t index)
{
    const void *table = object->bytes + object->sections_at;
    if (object->is_64_bit)
        return ((const Elf64_Shdr *)table)[index];
    Elf32_Shdr s = ((const Elf32_Shdr *)table)[index];
    return (Elf64_Shdr){s.sh_name, s.sh_type, s.sh_flags, s.sh_addr,      s.sh_offset,
                        s.sh_size, s.sh_link, s.sh_info,  s.sh_addralign, s.sh_entsize};
}

Elf64_Sym npuc_object_symbol(const npuc_object *object, size_t index)
{
    const void *table = object->bytes + object->symbols.sh_offset;
    if (object->is_64_bit)
        return ((const Elf64_Sym *)table)[index];
    Elf32_Sym s = ((const Elf32_Sym *)table)[index];
    return (Elf64_Sym){s.st_name, s.st_info, s.st_other, s.st_shndx, s.st_value, s.st_size};
}

const char *npuc_object_symbol_name(const npuc_object *object, const Elf64_Sym *symbol)
{
    uint64_t names_at = npuc_object_section(object, object->symbols.sh_link).sh_offset;
    return (const char *)object->bytes + names_at + symbol->st_name;
}

bool npuc_object_find(const npuc_object *object, const char *name, Elf64_Sym *out_symbol)
{
    /* The table's `sh_info` is the index of its first global. */
    const Elf64_Shdr *table = &object->symbols;
    for (size_t i = table->sh_info; i * table->sh_entsize < table->sh_size; i++) {
        Elf64_Sym symbol = npuc_object_symbol(object, i);
        if (symbol.st_shndx != SHN_UNDEF && strcmp(npuc_object_symbol_name(object, &symbol), name) == 0) {
            *out_symbol = symbol;
            return true;
        }
    }
    return false;
}

Elf64_Rela npuc_object_relocation(const npuc_object *object, const Elf64_Shdr *table, size_t index)
{
    const void *entry = object->bytes + table->sh_offset + index * table->sh_entsize;
    if (object->is_64_bit)
        return *(const Elf64_Rela *)entry;
    const Elf32_Rel *narrow = entry;
    return (Elf64_Rela){narrow->r_offset,
                        ELF64_R_INFO(ELF32_R_SYM(narrow->r_info), ELF32_R_TYPE(narrow->r_info)), 0};
}

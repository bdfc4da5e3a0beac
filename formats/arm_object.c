/* file = ELF header, comment, the caller's sections, symbols, names, section headers */
#include "formats/arm_object.h"

#include <elf.h>
#include <string.h>

/* The caller's sections follow the null section and the comment. */
enum {
    FIRST_SECTION = 2
};

typedef struct writer {
    npuc_buffer *file;
    npuc_buffer headers, symbols, names; /* One table names both sections and symbols. */
} writer;

static uint32_t add_name(writer *w, const char *name)
{
    uint32_t offset = (uint32_t)w->names.size;
    npuc_buffer_append(&w->names, name, strlen(name) + 1);
    return offset;
}

static void add_section(writer *w, Elf32_Shdr header, npuc_bytes contents)
{
    npuc_buffer_align(w->file, header.sh_addralign);
    header.sh_offset = (uint32_t)w->file->size;
    header.sh_size = (uint32_t)contents.size;
    npuc_buffer_append(w->file, contents.data, contents.size);
    npuc_buffer_append(&w->headers, &header, sizeof header);
}

static void add_symbol(writer *w, const char *name, size_t section, size_t size_bytes, uint8_t info)
{
    Elf32_Sym symbol = {.st_name = add_name(w, name),
                        .st_size = (uint32_t)size_bytes,
                        .st_info = info,
                        .st_shndx = (uint16_t)section};
    npuc_buffer_append(&w->symbols, &symbol, sizeof symbol);
}

/* Local symbols must come first. Returns how many there are. */
static uint32_t add_symbols(writer *w, const npuc_arm_section *sections, size_t count)
{
    add_symbol(w, "", SHN_UNDEF, 0, 0);
    for (size_t i = 0; i < count; i++)
        if (sections[i].is_code) /* This name tells a debugger that Thumb code starts here. */
            add_symbol(w, "$t", FIRST_SECTION + i, 0, ELF32_ST_INFO(STB_LOCAL, STT_NOTYPE));
    uint32_t local_count = (uint32_t)(w->symbols.size / sizeof(Elf32_Sym));
    for (size_t i = 0; i < count; i++)
        add_symbol(w, sections[i].symbol, FIRST_SECTION + i, sections[i].contents.size,
                   ELF32_ST_INFO(STB_GLOBAL, sections[i].is_code ? STT_NOTYPE : STT_OBJECT));
    return local_count;
}

static void add_sections(writer *w, const char *comment, const npuc_arm_section *sections, size_t count)
{
    const Elf32_Shdr null = {.sh_name = add_name(w, "")};
    npuc_buffer_append(&w->headers, &null, sizeof null);
    add_section(w,
                (Elf32_Shdr){add_name(w, ".comment"), SHT_PROGBITS, SHF_MERGE | SHF_STRINGS,
                             .sh_addralign = 1, .sh_entsize = 1},
                (npuc_bytes){(const uint8_t *)comment, strlen(comment) + 1});
    for (size_t i = 0; i < count; i++)
        add_section(w,
                    (Elf32_Shdr){add_name(w, sections[i].name), SHT_PROGBITS,
                                 SHF_ALLOC | (sections[i].is_code ? SHF_EXECINSTR : 0),
                                 .sh_addralign = sections[i].alignment},
                    sections[i].contents);

    Elf32_Shdr symbols = {add_name(w, ".symtab"), SHT_SYMTAB,
                          .sh_link = (uint32_t)(FIRST_SECTION + count + 1), .sh_addralign = 4,
                          .sh_entsize = sizeof(Elf32_Sym)};
    symbols.sh_info = add_symbols(w, sections, count);
    add_section(w, symbols, npuc_buffer_bytes(&w->symbols));
    const Elf32_Shdr names = {add_name(w, ".strtab"), SHT_STRTAB, .sh_addralign = 1};
    add_section(w, names, npuc_buffer_bytes(&w->names));
}

npuc_status npuc_arm_object_write(const char *comment, const npuc_arm_section *sections, size_t count,
                                  npuc_buffer *out, npuc_error *err)
{
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < count; i++)
        total_bytes += sections[i].contents.size;
    if (total_bytes > INT32_MAX)
        return npuc_fail(err, NPUC_UNSUPPORTED,
                         "its code and constants outgrow the 2 GiB of a 32-bit object");

    Elf32_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_REL,
                         .e_machine = EM_ARM,
                         .e_version = EV_CURRENT,
                         .e_flags = EF_ARM_EABI_VER5,
                         .e_ehsize = sizeof header,
                         .e_shentsize = sizeof(Elf32_Shdr),
                         .e_shnum = (uint16_t)(FIRST_SECTION + count + 2),
                         .e_shstrndx = (uint16_t)(FIRST_SECTION + count + 1)};
    npuc_buffer_append(out, &header, sizeof header);
    writer w = {out};
    add_sections(&w, comment, sections, count);
    npuc_buffer_align(out, 4);
    header.e_shoff = (uint32_t)out->size;
    npuc_buffer_append(out, w.headers.data, w.headers.size);
    out->failed |= w.headers.failed || w.symbols.failed || w.names.failed;
    if (!out->failed)
        memcpy(out->data, &header, sizeof header);
    npuc_buffer_release(&w.headers);
    npuc_buffer_release(&w.symbols);
    npuc_buffer_release(&w.names);
    return npuc_buffer_status(out, err);
}

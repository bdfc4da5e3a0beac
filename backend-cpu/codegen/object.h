/* backend-cpu/codegen/object.h: reads a relocatable little-endian ELF object of either width, in the 64-bit
 * structures. Only LLVM's own output comes here, so it is trusted. The bytes are borrowed, and must be
 * aligned to 8. */
#ifndef NPUC_CODEGEN_OBJECT_H
#define NPUC_CODEGEN_OBJECT_H

#include <elf.h>
#include <stdbool.h>

#include "base/bytes.h"

typedef struct npuc_object {
    const uint8_t *bytes;
    bool is_64_bit;
    unsigned machine; /* EM_X86_64, EM_AARCH64 or EM_ARM */
    size_t section_count;
    uint64_t sections_at;
    Elf64_Shdr symbols;
} npuc_object;

npuc_object npuc_object_open(npuc_bytes bytes);
Elf64_Shdr npuc_object_section(const npuc_object *object, size_t index);
Elf64_Sym npuc_object_symbol(const npuc_object *object, size_t index);
const char *npuc_object_symbol_name(const npuc_object *object, const Elf64_Sym *symbol);

/* False if the object defines no global symbol of that name. */
bool npuc_object_find(const npuc_object *object, const char *name, Elf64_Sym *out_symbol);

/* A 32-bit object keeps its addends in the instructions, and has 0 here. */
Elf64_Rela npuc_object_relocation(const npuc_object *object, const Elf64_Shdr *table, size_t index);

#endif

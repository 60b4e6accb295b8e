/* For the driver, the hook and the emulator. */
#pragma once

#include <elf.h>
#include <stdint.h>
#include <string.h>

/*
 * The symbol of a kernel descriptor, such as "add.kd". Asking ROCr could deadlock, so it is read
 * from the loaded code object, whose first segment begins a page and holds the descriptors.
 */
static inline const char *symbol_at(uint64_t descriptor)
{
    const char *base = (const char *)(descriptor & ~4095ull);
    while (memcmp(base, ELFMAG, SELFMAG))
        base -= 4096;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)base;
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(base + header->e_phoff);
    while (segment->p_type != PT_DYNAMIC)
        segment++;
    const Elf64_Sym *symbol = NULL;
    const char *names = NULL;
    for (const Elf64_Dyn *entry = (const Elf64_Dyn *)(base + segment->p_vaddr); entry->d_tag; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            symbol = (const Elf64_Sym *)(base + entry->d_un.d_ptr);
        if (entry->d_tag == DT_STRTAB)
            names = base + entry->d_un.d_ptr;
    }
    while ((uint64_t)base + symbol->st_value != descriptor)
        symbol++;
    return names + symbol->st_name;
}

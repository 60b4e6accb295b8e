/* The first argument of the kernels that hook.c prints, which the runtime's own do not have. */
#pragma once

enum {
    MARK = 0x600df000,
    /* These say which optional hidden arguments the kernel has. AMD's library leaves garbage in
       every byte that the metadata does not list. */
    HAS_LDS_SIZE = 1,
    HAS_HEAP = 2,
};

/* The built-in kernels for a GPU. They take no hidden arguments, and no private or shared memory. */
#include "builtins.h"

#define KERNEL(name, arguments)                                                                    \
    __attribute__((amdgpu_kernel, visibility("protected")))                                        \
    __attribute__((amdgpu_flat_work_group_size(GROUP_ITEMS, GROUP_ITEMS)))                         \
    void aqlgraph_##name(struct arguments arguments)                                               \
    {                                                                                              \
        name##_item(arguments, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workitem_id_x()); \
    }

FOR_EACH_BUILTIN(KERNEL)

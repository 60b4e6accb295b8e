/* Device memory: buffers are ranges of one sparse memfd, which is the render node. */
#include "mock_kfd.h"

#include <fcntl.h>
#include <sys/mman.h>

struct buffer {
    uint64_t offset, size; /* size is 0 if the memory lives elsewhere */
    void *hidden;          /* where it is, if the host has no access to it */
    uint64_t address, mapped_size; /* for the GPU */
    uint32_t flags;
};

int memory_fd = -1;
static uint64_t memory_end, allocations, last_coherent;

/* Guards what a small BAR hides. Without protection keys it is -1, and every thread has access. */
static int device_key = -1;

void start_memory(void)
{
    if (has_small_bar())
        device_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
}

void reach_device_memory(void)
{
    if (device_key >= 0)
        pkey_set(device_key, 0);
}

int alloc_memory(struct kfd_ioctl_alloc_memory_of_gpu_args *args)
{
    if (args->flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM && args->size > VRAM_BYTES)
        return ENOMEM;
    struct buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return ENOMEM;
    buffer->address = args->va_addr;
    buffer->mapped_size = (args->size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    buffer->flags = args->flags;
    if (args->flags & (KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_GTT)) {
        buffer->size = buffer->mapped_size;
        buffer->offset = __atomic_fetch_add(&memory_end, buffer->size, __ATOMIC_RELAXED);
        args->mmap_offset = buffer->offset;
        if (has_small_bar() && args->flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM)
            buffer->hidden = PTR(args->va_addr);
    } else if (args->flags & KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP) {
        args->mmap_offset = DOORBELL_BYTES;
    } else if (args->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR && args->va_addr != args->mmap_offset) {
        /* Without SVM, the GPU has the host's pages at another address. Only shared ones can be
         * mapped twice, so any others fault when a kernel touches them. */
        mremap(PTR(args->mmap_offset), 0, args->size, MREMAP_MAYMOVE | MREMAP_FIXED, PTR(args->va_addr));
    }
    args->handle = (uintptr_t)buffer;
    __atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED);
    return 0;
}

int map_memory(struct kfd_ioctl_map_memory_to_gpu_args *args)
{
    const struct buffer *buffer = PTR(args->handle);
    args->n_success = args->n_devices;
    if (buffer->hidden && pkey_mprotect(buffer->hidden, buffer->size, PROT_READ | PROT_WRITE, device_key))
        return errno;
    if (emulator)
        emulator->map(buffer->address, buffer->mapped_size, buffer->flags);
    return 0;
}

int unmap_memory(struct kfd_ioctl_unmap_memory_from_gpu_args *args)
{
    const struct buffer *buffer = PTR(args->handle);
    args->n_success = args->n_devices;
    if (emulator)
        emulator->unmap(buffer->address, buffer->mapped_size);
    return 0;
}

int free_memory(const struct kfd_ioctl_free_memory_of_gpu_args *args)
{
    struct buffer *buffer = PTR(args->handle);
    if (emulator)
        emulator->unmap(buffer->address, buffer->mapped_size);
    if (buffer->size && fallocate(memory_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                  (off_t)buffer->offset, (off_t)buffer->size))
        return errno;
    free(buffer);
    return 0;
}

/* This is how ROCr pins the host's own memory. */
int describe_range(const struct kfd_ioctl_svm_args *args)
{
    if (args->op != KFD_IOCTL_SVM_OP_SET_ATTR)
        return EINVAL;
    uint32_t flags = 0;
    for (uint32_t i = 0; i < args->nattr; i++) {
        const uint32_t type = args->attrs[i].type;
        if (type == KFD_IOCTL_SVM_ATTR_SET_FLAGS)
            flags |= args->attrs[i].value;
        if (emulator && (type == KFD_IOCTL_SVM_ATTR_ACCESS || type == KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE))
            emulator->map(args->start_addr, args->size,
                          KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE | KFD_IOC_ALLOC_MEM_FLAGS_COHERENT);
    }
    if (flags == KFD_IOCTL_SVM_FLAG_COHERENT)
        STORE(&last_coherent, args->start_addr);
    return 0;
}

int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *args)
{
    for (unsigned gpu = 0; gpu < args->num_of_nodes && gpu < gpu_count(); gpu++)
        ((struct kfd_process_device_apertures *)PTR(args->kfd_process_device_apertures_ptr))[gpu] =
            (struct kfd_process_device_apertures){
                .gpu_id = FIRST_GPU_ID + gpu,
                .lds_base = SHARED_APERTURE,
                .lds_limit = SHARED_APERTURE + UINT32_MAX,
                .scratch_base = PRIVATE_APERTURE,
                .scratch_limit = PRIVATE_APERTURE + UINT32_MAX,
                .gpuvm_base = 0x10000,
                .gpuvm_limit = (1ull << 47) - 1,
            };
    args->num_of_nodes = gpu_count();
    return 0;
}

/* ---- Controls for tests ---- */

uint64_t mock_kfd_allocations(void) { return LOAD(&allocations); }

uint64_t mock_kfd_last_coherent(void) { return LOAD(&last_coherent); }

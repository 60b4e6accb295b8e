/* The calls of libdrm that ROCr makes. */
#include "mock_kfd.h"

#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <xf86drm.h>

#define UNUSED __attribute__((unused))

int drmOpenRender(int minor UNUSED) { return open_device(&memory_fd); }
int drmClose(int fd) { return close(fd); }

int amdgpu_device_initialize(int fd UNUSED, uint32_t *major, uint32_t *minor,
                             amdgpu_device_handle *device)
{
    *major = 3;
    *minor = 57;
    *device = (amdgpu_device_handle)&memory_fd; /* opaque and never null */
    return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle device UNUSED) { return 0; }
int amdgpu_device_get_fd(amdgpu_device_handle device UNUSED) { return memory_fd; }
const char *amdgpu_get_marketing_name(amdgpu_device_handle device UNUSED) { return "Mock GPU"; }

int amdgpu_query_gpu_info(amdgpu_device_handle device UNUSED, struct amdgpu_gpu_info *info)
{
    *info = (struct amdgpu_gpu_info){
        .family_id = gfx_version() < 100000 ? AMDGPU_FAMILY_AI : AMDGPU_FAMILY_NV,
        .gpu_counter_freq = 1000000 / NS_PER_GPU_TICK, /* kHz */
    };
    return 0;
}

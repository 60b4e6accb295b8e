/* KFD's sysfs topology: node 0 is the CPU, node 1 a PCIe GPU with host-visible VRAM. */
#include "mock_kfd.h"

#include <dirent.h>

#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology/"

unsigned gfx_version(void) { return (unsigned)env_number("MOCK_KFD_GFX", 90010); }

bool has_small_bar(void) { return env_number("MOCK_KFD_SMALL_BAR", 0); }

/* Prints the sysfs file `name`; returns false if there is no such file. */
static bool print_topology_file(FILE *out, const char *name)
{
    static const char bank[] = "heap_type %d\nsize_in_bytes %llu\nflags 0\nwidth 64\n"
                               "mem_clk_max 1600\n";
    static const char link[] = "type %d\nnode_from %d\nnode_to %d\nweight 20\nflags %d\n";
    static const char cache[] = "processor_id_low 2147487744\nlevel %d\nsize %d\n"
                                "cache_line_size 64\ntype 9\nsibling_map 1\n";
    const unsigned capability = 2u << 12 /* AQL doorbells */ | 1u << 27 /* SVM API */;
    const int link_type = env_number("MOCK_KFD_XGMI", 0) ? 11 : 2;
    const int link_flags = 1 /* enabled */ | (env_number("MOCK_KFD_NO_ATOMICS", 0) ? 3 << 2 : 0);

    if (!strcmp(name, "generation_id"))
        fputs("1\n", out);
    else if (!strcmp(name, "system_properties"))
        fputs("platform_oem 0\nplatform_id 0\nplatform_rev 0\n", out);
    else if (!strcmp(name, "nodes/0/gpu_id"))
        fputs("0\n", out);
    else if (!strcmp(name, "nodes/0/properties"))
        fprintf(out, "cpu_cores_count %ld\nmem_banks_count 1\nio_links_count %d\n",
                sysconf(_SC_NPROCESSORS_ONLN), !has_small_bar()); /* as the driver has it */
    else if (!strcmp(name, "nodes/0/mem_banks/0/properties"))
        fprintf(out, bank, 0, (unsigned long long)sysconf(_SC_PHYS_PAGES) * PAGE_BYTES);
    else if (!strcmp(name, "nodes/0/io_links/0/properties"))
        fprintf(out, link, link_type, 0, 1, link_flags);
    else if (!strcmp(name, "nodes/1/gpu_id"))
        fprintf(out, "%d\n", GPU_ID);
    else if (!strcmp(name, "nodes/1/properties"))
        fprintf(out,
                "gfx_target_version %u\nwave_front_size %d\ncapability %u\n"
                "simd_count 32\nsimd_per_cu 4\nsimd_id_base 2147487744\narray_count 2\n"
                "simd_arrays_per_engine 1\ncu_per_simd_array 4\nmax_waves_per_simd 8\n"
                "max_slots_scratch_cu 32\nlds_size_in_kb 64\nmem_banks_count 1\n"
                "caches_count 2\nio_links_count 1\nvendor_id 4098\ndevice_id 32767\n"
                "location_id 768\ndrm_render_minor 128\nunique_id 1\nfw_version 500\n"
                "num_sdma_engines 2\nnum_cp_queues 24\nmax_engine_clk_fcompute 1700\n",
                gfx_version(), gfx_version() < 100000 ? 64 : 32, capability);
    else if (!strcmp(name, "nodes/1/mem_banks/0/properties"))
        fprintf(out, bank, has_small_bar() ? 2 : 1, VRAM_BYTES);
    else if (!strcmp(name, "nodes/1/io_links/0/properties"))
        fprintf(out, link, link_type, 1, 0, link_flags);
    else if (!strcmp(name, "nodes/1/caches/0/properties"))
        fprintf(out, cache, 1, 16);
    else if (!strcmp(name, "nodes/1/caches/1/properties"))
        fprintf(out, cache, 2, 8192);
    else
        return false;
    return true;
}

FILE *fopen(const char *path, const char *mode)
{
    if (strncmp(path, TOPOLOGY, strlen(TOPOLOGY)))
        return NEXT(fopen)(path, mode);
    FILE *file = fmemopen(NULL, PAGE_BYTES, "w+");
    if (file && !print_topology_file(file, path + strlen(TOPOLOGY))) {
        fclose(file);
        errno = ENOENT;
        return NULL;
    }
    if (file)
        rewind(file);
    return file;
}

/* The "nodes" directory is the only one that is listed; this stands in for its DIR. */
static __thread struct {
    int next;
    struct dirent entry;
} node_listing;

DIR *opendir(const char *path)
{
    if (strcmp(path, TOPOLOGY "nodes"))
        return NEXT(opendir)(path);
    node_listing.next = 0;
    return (DIR *)&node_listing;
}

struct dirent *readdir(DIR *dir)
{
    if (dir != (DIR *)&node_listing)
        return NEXT(readdir)(dir);
    if (node_listing.next == 2)
        return NULL;
    node_listing.entry.d_type = DT_DIR;
    node_listing.entry.d_name[0] = (char)('0' + node_listing.next++);
    return &node_listing.entry;
}

int closedir(DIR *dir) { return dir == (DIR *)&node_listing ? 0 : NEXT(closedir)(dir); }

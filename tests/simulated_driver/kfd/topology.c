/* KFD's sysfs topology: node 0 is the CPU, and the others are GPUs of one kind. */
#include "mock_kfd.h"

#include <dirent.h>

#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology/"

unsigned gpu_count(void)
{
    const uint64_t count = env_number("MOCK_KFD_GPUS", 1);
    if (count < 1 || count > MAX_GPUS)
        die("MOCK_KFD_GPUS must be from 1 to %d", MAX_GPUS);
    return (unsigned)count;
}

unsigned gfx_version(void) { return (unsigned)env_number("MOCK_KFD_GFX", 90010); }

bool has_small_bar(void) { return env_number("MOCK_KFD_SMALL_BAR", 0); }

static void print_bank(FILE *out, int heap_type, unsigned long long bytes)
{
    fprintf(out, "heap_type %d\nsize_in_bytes %llu\nflags 0\nwidth 64\nmem_clk_max 1600\n", heap_type, bytes);
}

static void print_link(FILE *out, unsigned from, unsigned to)
{
    const int type = env_number("MOCK_KFD_XGMI", 0) ? 11 : 2;
    const int flags = 1 /* enabled */ | (env_number("MOCK_KFD_NO_ATOMICS", 0) ? 3 << 2 : 0);
    fprintf(out, "type %d\nnode_from %u\nnode_to %u\nweight 20\nflags %d\n", type, from, to, flags);
}

/* These three print the sysfs file `name`, and return false if there is no such file. */

static bool print_cpu_file(FILE *out, const char *name)
{
    unsigned link;
    if (!strcmp(name, "gpu_id"))
        fputs("0\n", out);
    else if (!strcmp(name, "properties"))
        fprintf(out, "cpu_cores_count %ld\nmem_banks_count 1\nio_links_count %u\n",
                sysconf(_SC_NPROCESSORS_ONLN), has_small_bar() ? 0 : gpu_count()); /* as the driver has it */
    else if (!strcmp(name, "mem_banks/0/properties"))
        print_bank(out, 0, (unsigned long long)sysconf(_SC_PHYS_PAGES) * PAGE_BYTES);
    else if (sscanf(name, "io_links/%u/properties", &link) == 1 && link < gpu_count())
        print_link(out, 0, link + 1);
    else
        return false;
    return true;
}

static bool print_gpu_file(FILE *out, unsigned gpu, const char *name)
{
    static const char cache[] = "processor_id_low %u\nlevel %d\nsize %d\n"
                                "cache_line_size 64\ntype 9\nsibling_map 1\n";
    const unsigned capability = 2u << 12 /* AQL doorbells */ | 1u << 27 /* SVM API */;
    const unsigned first_simd = 0x80001000 + 0x1000 * gpu;

    if (!strcmp(name, "gpu_id"))
        fprintf(out, "%u\n", FIRST_GPU_ID + gpu);
    else if (!strcmp(name, "properties"))
        fprintf(out,
                "gfx_target_version %u\nwave_front_size %d\ncapability %u\n"
                "simd_count 32\nsimd_per_cu 4\nsimd_id_base %u\narray_count 2\n"
                "simd_arrays_per_engine 1\ncu_per_simd_array 4\nmax_waves_per_simd 8\n"
                "max_slots_scratch_cu 32\nlds_size_in_kb 64\nmem_banks_count 1\n"
                "caches_count 2\nio_links_count 1\nvendor_id 4098\ndevice_id 32767\n"
                "location_id %u\ndrm_render_minor %u\nunique_id %u\nfw_version 500\n"
                "num_sdma_engines 2\nnum_cp_queues 24\nmax_engine_clk_fcompute 1700\n",
                gfx_version(), gfx_version() < 100000 ? 64 : 32, capability, first_simd, (3 + gpu) << 8,
                128 + gpu, 1 + gpu);
    else if (!strcmp(name, "mem_banks/0/properties"))
        print_bank(out, has_small_bar() ? 2 : 1, VRAM_BYTES);
    else if (!strcmp(name, "io_links/0/properties"))
        print_link(out, gpu + 1, 0);
    else if (!strcmp(name, "caches/0/properties"))
        fprintf(out, cache, first_simd, 1, 16);
    else if (!strcmp(name, "caches/1/properties"))
        fprintf(out, cache, first_simd, 2, 8192);
    else
        return false;
    return true;
}

static bool print_topology_file(FILE *out, const char *name)
{
    unsigned node;
    int rest = 0;
    if (sscanf(name, "nodes/%u/%n", &node, &rest) == 1 && node <= gpu_count())
        return node ? print_gpu_file(out, node - 1, name + rest) : print_cpu_file(out, name + rest);
    if (!strcmp(name, "generation_id"))
        fputs("1\n", out);
    else if (!strcmp(name, "system_properties"))
        fputs("platform_oem 0\nplatform_id 0\nplatform_rev 0\n", out);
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
    unsigned next;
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
    if (node_listing.next > gpu_count())
        return NULL;
    node_listing.entry.d_type = DT_DIR;
    node_listing.entry.d_name[0] = (char)('0' + node_listing.next++);
    return &node_listing.entry;
}

int closedir(DIR *dir) { return dir == (DIR *)&node_listing ? 0 : NEXT(closedir)(dir); }

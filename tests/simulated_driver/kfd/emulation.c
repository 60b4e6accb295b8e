/* Opens the emulator, and gives it each packet's fences, one kind of which a test may narrow. */
#include "mock_kfd.h"

#include <libgen.h>

#include "symbol.h"

const struct emulator *emulator;

static const char *narrowed;
static FILE *fence_log;

void start_emulator(void)
{
    if (!env_number("MOCK_KFD_EMULATOR", 0))
        return;
    Dl_info self;
    char *path;
    if (!dladdr(&emulator, &self) ||
        asprintf(&path, "%s/libemulator.so", dirname(strdupa(self.dli_fname))) < 0)
        die("cannot find the emulator");
    void *library = dlopen(path, RTLD_NOW);
    __typeof__(&open_emulator) open = library ? dlsym(library, "open_emulator") : NULL;
    if (!open)
        die("cannot load the emulator: %s", dlerror());
    free(path);
    emulator = open(gfx_version(), (unsigned)env_number("MOCK_KFD_SEED", 0), raise_kernel_interrupt);

    narrowed = getenv("MOCK_KFD_NARROW");
    const char *log = getenv("MOCK_KFD_FENCES");
    if (log && *log && !(fence_log = fopen(log, "we")))
        die("cannot write %s: %s", log, strerror(errno));
}

static hsa_fence_scope_t scope_of(const union packet *packet, enum kind kind, const char *side, int shift)
{
    const hsa_fence_scope_t scope = packet->header >> shift & 3;
    /* ROCr's copies stand for a copy engine's, which knows nothing of the caches. */
    if (kind == BLIT)
        return is_blit_fill(&packet->dispatch) ? scope : HSA_FENCE_SCOPE_NONE;
    if (kind == PM4 || scope == HSA_FENCE_SCOPE_NONE || !(narrowed || fence_log))
        return scope;

    char name[256];
    snprintf(name, sizeof name, "%s %s of %s", scope == HSA_FENCE_SCOPE_AGENT ? "agent" : "system", side,
             kind == DISPATCH ? symbol_at(packet->dispatch.kernel_object) : "a barrier");
    if (fence_log) {
        fprintf(fence_log, "%s\n", name);
        fflush(fence_log);
    }
    return narrowed && !strcmp(name, narrowed) ? scope - 1 : scope;
}

void acquire_for(uint32_t queue, const union packet *packet, enum kind kind)
{
    emulator->acquire(queue, scope_of(packet, kind, "acquire", HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE));
}

void release_for(uint32_t queue, const union packet *packet, enum kind kind)
{
    emulator->release(queue, scope_of(packet, kind, "release", HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE));
}

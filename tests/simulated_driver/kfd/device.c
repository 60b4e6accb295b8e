/* /dev/kfd and the render node: opening them, and their ioctls. */
#include "mock_kfd.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define RENDER_NODE "/dev/dri/renderD"

static int doorbell_fd = -1;
static int kfd_fd = -1; /* the descriptor handed out for /dev/kfd */

static int sparse_file(const char *name, off_t size)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, size))
        die("cannot create %s: %s", name, strerror(errno));
    return fd;
}

static void start_device(void)
{
    memory_fd = sparse_file("mock_kfd_memory", (off_t)1 << 60);
    doorbell_fd = sparse_file("mock_kfd_doorbells", DOORBELL_BYTES + PAGE_BYTES);
    void *doorbells =
        mmap(NULL, DOORBELL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, doorbell_fd, 0);
    if (doorbells == MAP_FAILED)
        die("cannot map the doorbells: %s", strerror(errno));
    start_memory();
    start_emulator();
    start_processor(doorbells);
}

int open_device(const int *backing_fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_device);
    return fcntl(*backing_fd, F_DUPFD_CLOEXEC, 3);
}

/* The real driver refuses with ENOMEM while it serves too many processes. */
static int open_kfd(void)
{
    static uint64_t opens;
    if (__atomic_fetch_add(&opens, 1, __ATOMIC_RELAXED) < env_number("MOCK_KFD_BUSY_OPENS", 0)) {
        errno = ENOMEM;
        return -1;
    }
    return kfd_fd = open_device(&doorbell_fd);
}

int open(const char *path, int flags, ...)
{
    if (!strcmp(path, "/dev/kfd"))
        return open_kfd();
    if (!strncmp(path, RENDER_NODE, strlen(RENDER_NODE)))
        return open_device(&memory_fd);

    va_list args;
    va_start(args, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
    va_end(args);
    return openat(AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

/* ROCr correlates these clocks, so they all come from one reading. */
static int get_clock_counters(struct kfd_ioctl_get_clock_counters_args *args)
{
    args->gpu_clock_counter = gpu_ticks();
    args->cpu_clock_counter = args->gpu_clock_counter * NS_PER_GPU_TICK;
    args->system_clock_counter = args->cpu_clock_counter;
    args->system_clock_freq = NS_PER_SECOND;
    return 0;
}

/* Returns 0 or an errno. Matches on the number alone: argument structs grow over time. */
static int kfd_ioctl(unsigned long request, void *arg)
{
#define CASE(name) case _IOC_NR(AMDKFD_IOC_##name)
#define ARGS(name) ((struct kfd_ioctl_##name##_args *)arg)
    switch (_IOC_NR(request)) {
    CASE(GET_VERSION):
        *ARGS(get_version) = (struct kfd_ioctl_get_version_args){1, 14};
        return 0;
    CASE(GET_CLOCK_COUNTERS):
        return get_clock_counters(arg);
    CASE(GET_PROCESS_APERTURES_NEW):
        return get_apertures(arg);
    CASE(AVAILABLE_MEMORY):
        ARGS(get_available_memory)->available = VRAM_BYTES;
        return 0;
    CASE(ALLOC_MEMORY_OF_GPU):
        return alloc_memory(arg);
    CASE(FREE_MEMORY_OF_GPU):
        return free_memory(arg);
    CASE(MAP_MEMORY_TO_GPU):
        return map_memory(arg);
    CASE(UNMAP_MEMORY_FROM_GPU):
        return unmap_memory(arg);
    CASE(SVM):
        return describe_range(arg);
    CASE(SET_XNACK_MODE):
        if (ARGS(set_xnack_mode)->xnack_enabled > 0)
            return EPERM;
        ARGS(set_xnack_mode)->xnack_enabled = 0;
        return 0;
    CASE(CREATE_EVENT):
        return create_event(arg);
    CASE(SET_EVENT):
        return change_event(ARGS(set_event)->event_id, EVENT_SET);
    CASE(RESET_EVENT):
        return change_event(ARGS(reset_event)->event_id, EVENT_RESET);
    CASE(DESTROY_EVENT):
        return change_event(ARGS(destroy_event)->event_id, EVENT_DESTROY);
    CASE(WAIT_EVENTS):
        return wait_events(arg);
    CASE(CREATE_QUEUE):
        return create_queue(arg);
    CASE(UPDATE_QUEUE):
        return change_queue(ARGS(update_queue)->queue_id, !ARGS(update_queue)->queue_percentage,
                            false);
    CASE(DESTROY_QUEUE):
        return change_queue(ARGS(destroy_queue)->queue_id, true, true);
    CASE(ACQUIRE_VM):
    CASE(SET_MEMORY_POLICY):
    CASE(SET_SCRATCH_BACKING_VA):
    CASE(SET_TRAP_HANDLER):
    CASE(SET_CU_MASK):
    CASE(GET_TILE_CONFIG):
        return 0;
    }
#undef CASE
#undef ARGS
    fprintf(stderr, "mock_kfd: unsupported ioctl %#lx\n", _IOC_NR(request));
    return ENOTTY;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list args;
    va_start(args, request);
    void *arg = va_arg(args, void *);
    va_end(args);

    if (fd < 0 || fd != kfd_fd || _IOC_TYPE(request) != AMDKFD_IOCTL_BASE)
        return NEXT(ioctl)(fd, request, arg);
    int error = kfd_ioctl(request, arg);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

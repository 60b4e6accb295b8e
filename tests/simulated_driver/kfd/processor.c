/* The command processor: one thread that serves every AQL queue. */
#include "mock_kfd.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#define NOT_RUNG UINT64_MAX

enum {
    MAX_QUEUES = 128,
    MAX_IN_FLIGHT = 32, /* overlapping dispatches per queue */
    LONG_IDLE_NS = 10000000, /* after this the command processor takes longer naps */
};

struct launch {
    union packet packet;
    enum kind kind;
    uint64_t start_ticks, due_ns;
    void *kernel; /* the emulator's, until it has ended */
};

static struct queue {
    amd_queue_t *shared; /* NULL while the slot is free */
    uint32_t gpu_id;
    union packet *ring;
    uint64_t capacity;
    bool suspended;
    uint64_t announced; /* the write index at the last doorbell */
    unsigned deps_seen;
    unsigned in_flight;
    struct launch launches[MAX_IN_FLIGHT];
} queues[MAX_QUEUES];

/* Guards the queues and the log; the command processor holds it for each sweep. */
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned contenders; /* the program's threads that want it, which go first */
static uint32_t queue_slots; /* slots at or above this were never used */
static uint64_t *doorbells;
static bool paused;
static uint64_t kernel_ns;
static unsigned random_state;
static bool random_durations;
static void (*dispatch_hook)(uint32_t, const hsa_kernel_dispatch_packet_t *);

/* What the hook has asked for in place of its dispatch's completion. */
static struct kernel_progress raised = {KERNEL_ENDED, 0};

/* What each queue raises as it is destroyed, if not 0. */
static uint32_t parting_error;

/* A kernel may be waiting for the caller, and would keep the command processor busy for good. */
static void lock_queues(void)
{
    /* Relaxed, with no partner: it only makes the lock fair. */
    __atomic_fetch_add(&contenders, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&queue_lock);
    __atomic_fetch_sub(&contenders, 1, __ATOMIC_RELAXED);
}

static void interrupt(const amd_signal_t *signal)
{
    if (signal->event_mailbox_ptr)
        change_event(signal->event_id, EVENT_SET);
}

static void report_error(uint32_t id, uint32_t code)
{
    amd_signal_t *inactive = PTR(queues[id].shared->queue_inactive_signal.handle);
    STORE(&inactive->value, code);
    interrupt(inactive);
}

/* An error stops its queue. A memory fault stops all of its GPU's. */
static void fail(uint32_t id, struct kernel_progress failure)
{
    const bool is_fault = failure.state == KERNEL_MEMORY_FAULT;
    for (uint32_t other = 0; other < queue_slots; other++)
        queues[other].suspended |= other == id || (is_fault && queues[other].gpu_id == queues[id].gpu_id);
    if (is_fault)
        raise_memory_fault(queues[id].gpu_id, failure.detail);
    else
        report_error(id, (uint32_t)failure.detail);
}

static bool profiling(const struct queue *queue)
{
    return LOAD(&queue->shared->queue_properties) & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
}

static bool is_barrier(enum kind kind)
{
    return kind == BARRIER_AND || kind == BARRIER_OR || kind == BARRIER_VALUE;
}

static void complete(uint32_t id, const struct launch *launch)
{
    if (launch->kind == BLIT)
        run_blit(&launch->packet.dispatch);
    else if (launch->kind == DISPATCH && dispatch_hook)
        dispatch_hook(id, &launch->packet.dispatch);
    if (raised.state != KERNEL_ENDED) {
        fail(id, raised);
        raised.state = KERNEL_ENDED;
        return;
    }
    if (emulator)
        release_for(id, &launch->packet, launch->kind);
    if (emulator && is_barrier(launch->kind))
        acquire_for(id, &launch->packet, launch->kind);

    amd_signal_t *signal = PTR(launch->packet.dispatch.completion_signal.handle);
    if (!signal)
        return;
    if (launch->start_ticks) {
        signal->start_ts = launch->start_ticks;
        signal->end_ts = gpu_ticks();
    }
    /* A waiter may destroy the signal as soon as its value changes. */
    uint32_t event = signal->event_mailbox_ptr ? signal->event_id : 0;
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
    if (event)
        change_event(event, EVENT_SET);
}

/* Gives each of the queue's kernels a turn. Returns false if all that it has in flight is asleep. */
static bool run_kernels(uint32_t id)
{
    struct queue *queue = &queues[id];
    bool busy = false;
    for (unsigned i = 0; i < queue->in_flight && !queue->suspended; i++) {
        struct launch *launch = &queue->launches[i];
        struct kernel_progress progress = {KERNEL_RUNNING, 0};
        if (launch->kernel)
            progress = emulator->resume(launch->kernel);
        busy |= progress.state != KERNEL_SLEEPING;
        if (progress.state == KERNEL_ENDED) {
            emulator->discard(launch->kernel);
            launch->kernel = NULL;
        } else if (progress.state > KERNEL_ENDED) {
            fail(id, progress);
        }
    }
    return busy;
}

/* Completes the dispatches whose time is up, earliest first. */
static void retire(uint32_t id)
{
    struct queue *queue = &queues[id];
    while (queue->in_flight && !queue->suspended) {
        struct launch *first = NULL;
        for (struct launch *each = queue->launches; each < queue->launches + queue->in_flight; each++)
            if (!each->kernel && (!first || each->due_ns < first->due_ns))
                first = each;
        if (!first || first->due_ns > now_ns(CLOCK_MONOTONIC))
            return;
        complete(id, first);
        *first = queue->launches[--queue->in_flight];
    }
}

/*
 * A doorbell announces everything up to the write index. Its value is only checked:
 * polling can miss one that another producer overwrites with a lower value.
 */
static void poll_doorbell(uint32_t id)
{
    if (LOAD(&doorbells[id]) == NOT_RUNG)
        return;
    uint64_t rung = __atomic_exchange_n(&doorbells[id], NOT_RUNG, __ATOMIC_ACQ_REL);
    queues[id].announced = LOAD(&queues[id].shared->write_dispatch_id);
    if (rung >= queues[id].announced)
        die("queue %u: doorbell %" PRIu64 " is not below the write index", id, rung);
}

/* Consumes the next packet if it can start. Its slot is freed before it completes. */
static bool launch_next(uint32_t id)
{
    struct queue *queue = &queues[id];
    uint64_t index = queue->shared->read_dispatch_id;
    if (queue->suspended || index >= queue->announced || queue->in_flight == MAX_IN_FLIGHT)
        return false;
    union packet *slot = &queue->ring[index % queue->capacity];
    uint16_t header = LOAD(&slot->header);
    if (header_type(header) == HSA_PACKET_TYPE_INVALID)
        return false;
    if (header_barrier(header) && queue->in_flight)
        return false;

    struct launch launch = {.packet = *slot};
    launch.kind = classify(&launch.packet);
    if (!dependencies_met(&launch.packet, launch.kind, &queue->deps_seen))
        return false;
    queue->deps_seen = 0;
    if (launch.packet.dispatch.completion_signal.handle && profiling(queue))
        launch.start_ticks = gpu_ticks();
    if (packet_log)
        log_packet(queue->gpu_id - FIRST_GPU_ID, id, index, &launch.packet, launch.kind);
    STORE(&slot->header, HSA_PACKET_TYPE_INVALID);
    STORE(&queue->shared->read_dispatch_id, index + 1);

    if (emulator && !is_barrier(launch.kind))
        acquire_for(id, &launch.packet, launch.kind);
    if (emulator && launch.kind == DISPATCH)
        launch.kernel = emulator->start(id, queue->shared, &launch.packet.dispatch);
    if (launch.kind == DISPATCH && (kernel_ns || emulator)) {
        uint64_t percent = random_durations ? (uint64_t)rand_r(&random_state) % 201 : 100;
        launch.due_ns = now_ns(CLOCK_MONOTONIC) + kernel_ns * percent / 100;
        queue->launches[queue->in_flight++] = launch;
    } else {
        complete(id, &launch);
    }
    return true;
}

/* Gives every queue a turn; returns true if there was work. */
static bool sweep(void)
{
    bool busy = false;
    for (uint32_t id = 0; id < queue_slots; id++) {
        if (!queues[id].shared || queues[id].suspended)
            continue;
        busy |= run_kernels(id);
        retire(id);
        poll_doorbell(id);
        for (int budget = 64; budget && launch_next(id); budget--)
            busy = true;
    }
    return busy;
}

static void *command_processor(void *unused)
{
    const uint64_t spin_ns = env_number("MOCK_KFD_SPIN_NS", 0);
    reach_device_memory();
    prctl(PR_SET_TIMERSLACK, 1000); /* the default slack is longer than a short nap */
    for (uint64_t last_busy = 0;;) {
        while (LOAD(&contenders))
            sched_yield();
        pthread_mutex_lock(&queue_lock);
        bool busy = !LOAD(&paused) && sweep();
        if (packet_log && !busy)
            fflush(packet_log);
        pthread_mutex_unlock(&queue_lock);

        uint64_t now = now_ns(CLOCK_MONOTONIC);
        if (busy)
            last_busy = now;
        else if (now - last_busy > spin_ns)
            usleep(now - last_busy < LONG_IDLE_NS ? 20 : 200);
    }
    return unused;
}

void start_processor(uint64_t *mapped_doorbells)
{
    doorbells = mapped_doorbells;
    kernel_ns = env_number("MOCK_KFD_KERNEL_NS", 0);
    random_state = (unsigned)env_number("MOCK_KFD_SEED", 0);
    random_durations = random_state != 0;

    const char *path = getenv("MOCK_KFD_LOG");
    if (path && *path && !(packet_log = fopen(path, "we")))
        die("cannot write %s: %s", path, strerror(errno));

    path = getenv("MOCK_KFD_HOOK");
    if (path && *path) {
        void *library = dlopen(path, RTLD_NOW);
        if (!library || !(dispatch_hook = dlsym(library, "mock_kfd_dispatch")))
            die("cannot load the hook: %s", dlerror());
    }

    /* The thread must not take the application's POSIX signals. */
    sigset_t all, saved;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    if (pthread_create(&thread, NULL, command_processor, NULL))
        die("cannot start the command processor");
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_setname_np(thread, "mock_kfd");
    pthread_detach(thread);
}

int create_queue(struct kfd_ioctl_create_queue_args *args)
{
    if (args->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
        return EINVAL; /* without SDMA queues, ROCr copies with its kernels */
    uint32_t id = 0;
    lock_queues();
    while (id < MAX_QUEUES && queues[id].shared)
        id++;
    if (id < MAX_QUEUES) {
        queues[id] = (struct queue){
            .shared = PTR(args->read_pointer_address - offsetof(amd_queue_t, read_dispatch_id)),
            .gpu_id = args->gpu_id,
            .ring = PTR(args->ring_base_address),
            .capacity = args->ring_size / sizeof(union packet),
        };
        doorbells[id] = NOT_RUNG;
        if (id == queue_slots)
            queue_slots++;
    }
    pthread_mutex_unlock(&queue_lock);
    args->queue_id = id;
    args->doorbell_offset = id * sizeof *doorbells;
    return id < MAX_QUEUES ? 0 : ENOMEM;
}

int change_queue(uint32_t id, bool suspend, bool destroy)
{
    if (id >= MAX_QUEUES)
        return EINVAL;
    lock_queues();
    if (!queues[id].shared)
        die("queue %u is used after it was destroyed", id);
    queues[id].suspended = suspend;
    if (destroy && LOAD(&parting_error))
        report_error(id, parting_error);
    for (unsigned i = 0; destroy && i < queues[id].in_flight; i++)
        if (queues[id].launches[i].kernel)
            emulator->discard(queues[id].launches[i].kernel);
    if (destroy)
        queues[id].shared = NULL;
    pthread_mutex_unlock(&queue_lock);
    return 0;
}

/* ---- Controls for the dispatch hook. Its dispatch then never completes. ---- */

/* `code` is the hardware's: 4 for too much group memory, 0x40000000 for an illegal instruction. */
void mock_kfd_queue_error(uint32_t code) { raised = (struct kernel_progress){KERNEL_QUEUE_ERROR, code}; }

void mock_kfd_memory_fault(uint64_t address)
{
    raised = (struct kernel_progress){KERNEL_MEMORY_FAULT, address};
}

/* ---- Controls for tests; not to be called from the dispatch hook ---- */

/* Stops or restarts the command processor. While it is stopped, packets pile up. */
void mock_kfd_pause(int pause)
{
    STORE(&paused, pause != 0);
    lock_queues(); /* waits out a sweep in progress */
    pthread_mutex_unlock(&queue_lock);
}

/* Has each queue raise `code` as it is destroyed, like a kernel that fails at the last moment. */
void mock_kfd_parting_error(uint32_t code) { STORE(&parting_error, code); }

/* Waits until every packet written so far has completed. */
void mock_kfd_drain(void)
{
    for (bool pending = true; pending; usleep(20)) {
        pending = false;
        lock_queues();
        for (const struct queue *q = queues; q < queues + queue_slots; q++)
            pending |= q->shared && (q->in_flight || q->shared->read_dispatch_id <
                                                         LOAD(&q->shared->write_dispatch_id));
        pthread_mutex_unlock(&queue_lock);
    }
}

/* Writes "# text" to the packet log. */
void mock_kfd_mark(const char *text)
{
    lock_queues();
    if (packet_log) {
        fprintf(packet_log, "# %s\n", text);
        fflush(packet_log);
    }
    pthread_mutex_unlock(&queue_lock);
}

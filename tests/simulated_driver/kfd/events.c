/* Events: what a blocked signal wait sleeps on. */
#include "mock_kfd.h"

#include <pthread.h>

enum { MAX_EVENTS = KFD_SIGNAL_EVENT_LIMIT + 64 };

static struct event {
    bool used, auto_reset, signaled;
    unsigned waiters;
    uint64_t age; /* starts at 1 and counts the times the event was set */
} events[MAX_EVENTS];

static pthread_mutex_t event_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t event_cond = PTHREAD_COND_INITIALIZER;

static uint32_t memory_event; /* the one that faults set */
static bool has_faulted;
static uint32_t fault_gpu_id;
static uint64_t fault_address;

int create_event(struct kfd_ioctl_create_event_args *args)
{
    /* As in the driver, id 0 is reserved and signal events are limited in number. */
    bool is_signal = args->event_type == KFD_IOC_EVENT_SIGNAL;
    uint32_t id = is_signal ? 1 : KFD_SIGNAL_EVENT_LIMIT;
    uint32_t end = is_signal ? KFD_SIGNAL_EVENT_LIMIT : MAX_EVENTS;

    pthread_mutex_lock(&event_lock);
    while (id < end && events[id].used)
        id++;
    if (id < end) {
        events[id].used = true;
        events[id].auto_reset = args->auto_reset;
        events[id].signaled = false;
        events[id].age = 1;
        if (args->event_type == KFD_IOC_EVENT_MEMORY)
            memory_event = id;
    }
    pthread_mutex_unlock(&event_lock);

    args->event_id = args->event_slot_index = args->event_trigger_data = id;
    args->event_page_offset = is_signal; /* not 0: the event has a mailbox */
    return id < end ? 0 : ENOSPC;
}

int change_event(uint32_t id, enum event_change change)
{
    if (id >= MAX_EVENTS)
        return EINVAL;
    struct event *event = &events[id];
    pthread_mutex_lock(&event_lock);
    int error = event->used ? 0 : EINVAL;
    bool wake = event->waiters && change != EVENT_RESET;
    event->signaled = change == EVENT_SET && !(event->auto_reset && event->waiters);
    event->age += change != EVENT_RESET;
    event->used &= change != EVENT_DESTROY;
    pthread_mutex_unlock(&event_lock);
    if (wake)
        pthread_cond_broadcast(&event_cond);
    return error;
}

/* A wave can send only the low byte of an event's id. A waiter that is woken in vain sleeps again. */
void raise_kernel_interrupt(uint32_t event_id_byte)
{
    for (uint32_t id = event_id_byte; id < KFD_SIGNAL_EVENT_LIMIT; id += 256)
        if (LOAD(&events[id].used))
            change_event(id, EVENT_SET);
}

void raise_memory_fault(uint32_t gpu_id, uint64_t address)
{
    fault_gpu_id = gpu_id;
    fault_address = address;
    STORE(&has_faulted, true);
    change_event(memory_event, EVENT_SET);
}

/* The age a waiter last saw (KFD 1.14), which older headers have no field for. */
static uint64_t *last_age(struct kfd_event_data *data) { return (void *)data; }

int wait_events(struct kfd_ioctl_wait_events_args *args)
{
    struct kfd_event_data *data = PTR(args->events_ptr);
    const uint32_t count = args->num_events;
    const uint32_t needed = args->wait_for_all ? count : 1;
    const uint64_t end = now_ns(CLOCK_MONOTONIC) + args->timeout * 1000000ull;
    const struct timespec deadline = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};

    for (uint32_t i = 0; i < count; i++)
        if (data[i].event_id >= MAX_EVENTS)
            return EINVAL;
    uint64_t *seen = calloc(count, sizeof *seen); /* event i fired if its age differs */
    if (!seen)
        return ENOMEM;

    pthread_mutex_lock(&event_lock);
    for (uint32_t i = 0; i < count; i++) {
        struct event *event = &events[data[i].event_id];
        if (!event->signaled)
            seen[i] = *last_age(&data[i]) ? *last_age(&data[i]) : event->age;
        event->signaled &= !event->auto_reset;
        event->waiters++;
    }
    uint32_t fired;
    for (bool expired = args->timeout == 0;;) {
        fired = 0;
        for (uint32_t i = 0; i < count; i++)
            fired += events[data[i].event_id].age != seen[i];
        if (fired >= needed || expired)
            break;
        expired = pthread_cond_clockwait(&event_cond, &event_lock, CLOCK_MONOTONIC, &deadline);
    }
    for (uint32_t i = 0; i < count; i++) {
        struct event *event = &events[data[i].event_id];
        event->waiters--;
        if (*last_age(&data[i]))
            *last_age(&data[i]) = event->age;
        if (data[i].event_id == memory_event && LOAD(&has_faulted))
            data[i].memory_exception_data = (struct kfd_hsa_memory_exception_data){
                .failure.NotPresent = 1, .va = fault_address, .gpu_id = fault_gpu_id};
    }
    pthread_mutex_unlock(&event_lock);

    free(seen);
    args->wait_result =
        fired >= needed ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
}

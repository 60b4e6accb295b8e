#include "ring_limit.h"

#include <hsa/hsa.h>
#include <sched.h>
#include <string.h>

/* HIP's default, so that the ring is as far out of the cache as a launch finds its own. */
enum { RING_PACKETS = 16384 };

static hsa_queue_t *queue;
static _Alignas(64) hsa_barrier_and_packet_t image[RING_PACKETS];

static hsa_status_t open_queue(hsa_agent_t agent, void *unused)
{
    (void)unused;
    hsa_device_type_t type;
    hsa_status_t status = hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (status || queue || type != HSA_DEVICE_TYPE_GPU)
        return status;
    return hsa_queue_create(agent, RING_PACKETS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX,
                            UINT32_MAX, &queue);
}

int ring_limit_prepare(int packets)
{
    if (packets < 1 || packets > RING_PACKETS)
        return 1;
    if (!queue && (hsa_init() || hsa_iterate_agents(open_queue, NULL) || !queue))
        return 1;
    for (int i = 0; i < packets; i++)
        image[i].header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER;
    return 0;
}

void ring_limit_publish(int packets)
{
    hsa_barrier_and_packet_t *ring = queue->base_address;
    uint64_t first = hsa_queue_add_write_index_relaxed(queue, packets);
    for (int i = 0; i < packets; i++) {
        uint32_t header, *slot = (uint32_t *)&ring[(first + i) % RING_PACKETS];
        memcpy(&header, &image[i], sizeof header);
        memcpy(slot + 1, (const char *)&image[i] + sizeof header, sizeof *image - sizeof header);
        __atomic_store_n(slot, header, __ATOMIC_RELEASE);
    }
    hsa_signal_store_screlease(queue->doorbell_signal, first + packets - 1);
}

void ring_limit_drain(void)
{
    while (hsa_queue_load_read_index_scacquire(queue) < hsa_queue_load_write_index_relaxed(queue))
        sched_yield();
}

// A running kernel: its workgroups, which start in a random order, and their waves, which take turns.
#pragma once

#include <list>
#include <memory>
#include <random>

#include "memory.h"
#include "wave.h"

class Workgroup {
  public:
    Workgroup(const hsa_kernel_dispatch_packet_t& packet, u64 queue_address, std::array<u32, 3> id, Port port);
    Workgroup(const Workgroup&) = delete;

    struct Turn {
        u64 instructions = 0;
        // All its waves are asleep, or wait for one that is.
        bool is_waiting = false;
    };

    Turn take_turn(std::minstd_rand& random);
    bool has_ended() const { return waves.empty(); }

  private:
    Port port;
    std::vector<u8> shared;
    std::vector<std::unique_ptr<Wave>> waves;
};

class Dispatch {
  public:
    Dispatch(u32 queue, u64 queue_address, const hsa_kernel_dispatch_packet_t& packet, std::minstd_rand& random);
    Dispatch(const Dispatch&) = delete;

    // Runs for a few milliseconds at most. Returns false if all that it could do was to sleep.
    bool resume();
    bool has_ended() const { return started == total && resident.empty(); }

    const hsa_kernel_dispatch_packet_t packet;

  private:
    void start_workgroup();

    const u32 queue;
    const u64 queue_address;
    std::minstd_rand& random;
    std::array<u32, 3> counts;
    u64 total = 1, started = 0;
    // The workgroups start in the order `first + n * stride`, modulo their total.
    u64 first, stride;
    // How many fit the GPU at once. A kernel that waits for more than that hangs, as on hardware.
    size_t most_resident;
    // The next to run comes first.
    std::list<Workgroup> resident;
    // How many have had a turn since the last one started.
    size_t turns = 0;
};

// initial_state.cpp
unsigned lanes_of(const hsa_kernel_dispatch_packet_t& packet);
void start_wave(Wave& wave, const hsa_kernel_dispatch_packet_t& packet, u64 queue_address, std::array<u32, 3> group_id,
                std::array<u32, 3> group_size, u32 first_item);

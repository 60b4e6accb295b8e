#include "dispatch.h"

#include <algorithm>
#include <numeric>

#include "decode.h"

namespace {

// As the topology has them.
constexpr u32 UNIT_WAVES = 32, UNIT_SHARED_BYTES = 64 << 10;

// In instructions.
constexpr u64 WAVE_TURN = 500, WORKGROUP_TURN = 4000, DISPATCH_TURN = 20000;

std::array<u32, 3> grid_size(const hsa_kernel_dispatch_packet_t& packet) {
    const unsigned dimensions = packet.setup & 3;
    return {packet.grid_size_x, dimensions > 1 ? packet.grid_size_y : 1, dimensions > 2 ? packet.grid_size_z : 1};
}

std::array<u32, 3> workgroup_size(const hsa_kernel_dispatch_packet_t& packet) {
    return {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z};
}

// Returns how many instructions it ran.
u64 run(Wave& wave, u64 most) {
    u64 count = 0;
    for (; count < most && wave.state == Wave::RUNNING; count++) {
        const Instruction& instruction = instruction_at(wave.pc);
        wave.pc += instruction.bytes;
        try {
            instruction.action(wave);
        } catch (Fault& fault) {
            fault.message += ", at `" + instruction.text + "`";
            throw;
        }
    }
    return count;
}

} // namespace

Workgroup::Workgroup(const hsa_kernel_dispatch_packet_t& packet, u64 queue_address, std::array<u32, 3> id, Port port)
    : port(port), shared(packet.group_segment_size, 0xa5) {
    std::array<u32, 3> size = workgroup_size(packet);
    for (int axis : {0, 1, 2}) size[axis] = std::min(size[axis], grid_size(packet)[axis] - id[axis] * size[axis]);
    for (u32 item = 0; item < size[0] * size[1] * size[2]; item += lanes_of(packet)) {
        // Most of its registers are never touched.
        Wave& wave = *waves.emplace_back(std::make_unique_for_overwrite<Wave>());
        wave.global = &this->port;
        wave.shared = shared;
        start_wave(wave, packet, queue_address, id, size, item);
    }
}

Workgroup::Turn Workgroup::take_turn(std::minstd_rand& random) {
    const auto all_are = [&](Wave::State state) {
        return std::ranges::all_of(waves, [=](const auto& wave) { return wave->state == state; });
    };
    const auto wake = [&](Wave::State state) {
        for (const auto& wave : waves)
            if (wave->state == state) wave->state = Wave::RUNNING;
    };
    Turn turn;
    wake(Wave::SLEEPING);
    while (!waves.empty() && !turn.is_waiting && turn.instructions < WORKGROUP_TURN) {
        std::ranges::shuffle(waves, random);
        for (const auto& wave : waves) turn.instructions += run(*wave, 1 + random() % WAVE_TURN);
        std::erase_if(waves, [](const auto& wave) { return wave->state == Wave::ENDED; });
        if (all_are(Wave::AT_BARRIER)) wake(Wave::AT_BARRIER);
        turn.is_waiting = !waves.empty() &&
                          std::ranges::none_of(waves, [](const auto& wave) { return wave->state == Wave::RUNNING; });
    }
    return turn;
}

Dispatch::Dispatch(u32 queue, u64 queue_address, const hsa_kernel_dispatch_packet_t& packet, std::minstd_rand& random)
    : packet(packet), queue(queue), queue_address(queue_address), random(random) {
    for (int axis : {0, 1, 2}) {
        const u64 size = workgroup_size(packet)[axis];
        counts[axis] = (grid_size(packet)[axis] + size - 1) / size;
        total *= counts[axis];
    }
    first = random();
    for (stride = random(); total > 0 && std::gcd(stride, total) != 1;) stride++;

    const u32 items = packet.workgroup_size_x * packet.workgroup_size_y * packet.workgroup_size_z;
    const u32 lanes = gfx_version < 100000 ? 64 : 32;
    const u32 by_waves = UNIT_WAVES / ((items + lanes - 1) / lanes);
    most_resident = UNITS * std::min(by_waves, UNIT_SHARED_BYTES / std::max(packet.group_segment_size, 1u));
}

void Dispatch::start_workgroup() {
    const u64 index = (first + u128(started++) * stride) % total;
    const std::array id = {u32(index % counts[0]), u32(index / counts[0] % counts[1]), u32(index / counts[0] / counts[1])};
    resident.emplace_front(packet, queue_address, id, Port(queue, random() % UNITS, packet));
    turns = 0;
}

bool Dispatch::resume() {
    if (most_resident == 0) throw Fault{Fault::SEGMENT, "a workgroup does not fit a compute unit"};
    size_t waiting = 0;
    for (u64 instructions = 0; instructions < DISPATCH_TURN && !has_ended();) {
        // One starts whenever all the others have had a turn, so short ones run one at a time.
        const bool has_room = started < total && resident.size() < most_resident;
        if (has_room && turns >= resident.size()) start_workgroup();
        const Workgroup::Turn turn = resident.front().take_turn(random);
        instructions += turn.instructions;
        turns++;
        if (resident.front().has_ended())
            resident.pop_front();
        else
            resident.splice(resident.end(), resident, resident.begin());
        waiting = turn.is_waiting ? waiting + 1 : 0;
        if (!has_room && waiting > 2 * resident.size()) break;
    }
    // The host may be waiting for one of its stores.
    if (!has_ended()) write_back_fine_grained();
    return waiting <= 2 * resident.size();
}

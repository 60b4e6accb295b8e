#include "memory.h"

#include <linux/kfd_ioctl.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <map>

namespace {

// ---- What the driver has mapped ----

struct Mapping {
    bool is_fine_grained() const { return flags & (KFD_IOC_ALLOC_MEM_FLAGS_COHERENT | KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED); }

    u64 start = 0, end = 0;
    u32 flags = 0;
};

// By their ends.
std::map<u64, Mapping> mappings;
Mapping last_data, last_code;

// Takes the range out of any mappings that overlap it.
void clear_range(u64 start, u64 end) {
    for (auto next = mappings.upper_bound(start); next != mappings.end() && next->second.start < end;) {
        const Mapping old = next->second;
        next = mappings.erase(next);
        if (old.start < start) mappings[start] = {old.start, start, old.flags};
        if (old.end > end) mappings[old.end] = {end, old.end, old.flags};
    }
    last_data = last_code = {};
}

[[noreturn]] void page_fault(u64 address, const char* what) {
    char message[96];
    std::snprintf(message, sizeof message, "address %#lx %s", address, what);
    throw Fault{Fault::PAGE, message, address};
}

const Mapping& mapping_at(u64 address, Mapping& last) {
    if (address >= last.start && address < last.end) return last;
    const auto found = mappings.upper_bound(address);
    if (found == mappings.end() || address < found->second.start) page_fault(address, "is not mapped for the GPU");
    return last = found->second;
}

const Mapping& writable_mapping_at(u64 address) {
    const Mapping& mapping = mapping_at(address, last_data);
    if (!(mapping.flags & KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE)) page_fault(address, "is read-only");
    return mapping;
}

// ---- The caches ----

constexpr size_t L1_LINES = (256 << 10) / Cache::LINE_BYTES, L2_LINES = (8 << 20) / Cache::LINE_BYTES;

// Each queue has its own for each unit, so that no queue gains from another's fences of agent scope.
std::deque<Cache> l1s;
// Those that may be dirty.
std::vector<Cache*> written_l1s;
// The L2 is in two parts, since a kernel's own fences reach the host only in fine-grained memory.
Cache coarse_l2(L2_LINES), fine_l2(L2_LINES);

Cache& l1_of(u32 queue, unsigned unit) {
    while (l1s.size() < (queue + 1) * UNITS) l1s.emplace_back(L1_LINES);
    return l1s[queue * UNITS + unit];
}

Cache::Backing below_l1(const Mapping& mapping) {
    if (mapping.flags & KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED) return {nullptr, false};
    return mapping.is_fine_grained() ? Cache::Backing{&fine_l2, false} : Cache::Backing{&coarse_l2, true};
}

constexpr Cache::Backing below_coarse_l2 = {nullptr, true};

// A real L1 writes through, so a kernel's own release is no instruction that could be seen. Its
// stores are written back when anything might look for them.
void write_back_l1s() {
    for (Cache* l1 : written_l1s) l1->write_back();
    written_l1s.clear();
}

// Before a coherent access, which goes to memory if that is fine-grained, and otherwise to the L2.
void prepare_coherent(const Mapping& mapping) {
    write_back_l1s();
    if (mapping.is_fine_grained() && fine_l2.is_dirty()) fine_l2.write_back();
}

// After a coherent store, so that the workgroup's plain loads see it.
void drop_copies(Cache& l1, u64 address) {
    const u64 start = address & -Cache::LINE_BYTES;
    l1.forget(start, start + Cache::LINE_BYTES);
    if (last_data.is_fine_grained()) fine_l2.forget(start, start + Cache::LINE_BYTES);
}

template <class Byte, class Visit> void for_each_line(u64 address, std::span<Byte> bytes, Visit visit) {
    while (!bytes.empty()) {
        const size_t count = std::min<size_t>(bytes.size(), Cache::LINE_BYTES - address % Cache::LINE_BYTES);
        visit(address, bytes.first(count));
        address += count;
        bytes = bytes.subspan(count);
    }
}

template <class T> u64 apply_atomically(const Update& update, T* value) {
    // Sequentially consistent, so it is the partner of whatever ordering the host uses.
    T old = __atomic_load_n(value, __ATOMIC_SEQ_CST);
    while (!__atomic_compare_exchange_n(value, &old, update.combine(old, update.b, update.c, 0), false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
    return old;
}

} // namespace

void map_range(u64 start, u64 end, u32 flags) {
    clear_range(start, end);
    mappings[end] = {start, end, flags};
}

void unmap_range(u64 start, u64 end) {
    clear_range(start, end);
    for (Cache& l1 : l1s) l1.forget(start, end);
    coarse_l2.forget(start, end);
    fine_l2.forget(start, end);
}

std::span<const u8> code_at(u64 pc) { return {reinterpret_cast<u8*>(pc), mapping_at(pc, last_code).end - pc}; }

void acquire(u32 queue, hsa_fence_scope_t scope) {
    if (scope == HSA_FENCE_SCOPE_NONE) return;
    for (unsigned unit = 0; unit < UNITS; unit++) l1_of(queue, unit).invalidate();
    if (scope == HSA_FENCE_SCOPE_AGENT) return;
    coarse_l2.invalidate();
    fine_l2.invalidate();
}

void release(u32 queue, hsa_fence_scope_t scope) {
    if (scope == HSA_FENCE_SCOPE_NONE) return;
    for (unsigned unit = 0; unit < UNITS; unit++) l1_of(queue, unit).write_back();
    std::erase_if(written_l1s, [](Cache* l1) { return !l1->is_dirty(); });
    if (scope == HSA_FENCE_SCOPE_AGENT) return;
    coarse_l2.write_back();
    fine_l2.write_back();
}

void write_back_fine_grained() {
    write_back_l1s();
    fine_l2.write_back();
}

u64 Update::apply_at(u8* address) const {
    return bytes == 8 ? apply_atomically(*this, reinterpret_cast<u64*>(address))
                      : apply_atomically(*this, reinterpret_cast<u32*>(address));
}

Port::Port(u32 queue, unsigned unit, const hsa_kernel_dispatch_packet_t& packet)
    : l1(l1_of(queue, unit)), packet(packet) {}

void Port::load(u64 address, std::span<u8> bytes, Reach reach) {
    if (address - reinterpret_cast<u64>(&packet) <= sizeof packet - bytes.size()) {
        std::memcpy(bytes.data(), reinterpret_cast<u8*>(address), bytes.size());
        return;
    }
    for_each_line(address, bytes, [&](u64 at, std::span<u8> part) {
        const Mapping& mapping = mapping_at(at, last_data);
        if (reach == Reach::CACHED) return l1.read(at, part, below_l1(mapping));
        prepare_coherent(mapping);
        if (mapping.is_fine_grained())
            std::memcpy(part.data(), reinterpret_cast<u8*>(at), part.size());
        else
            coarse_l2.read(at, part, below_coarse_l2);
    });
}

void Port::store(u64 address, std::span<const u8> bytes, Reach reach) {
    for_each_line(address, bytes, [&](u64 at, std::span<const u8> part) {
        const Mapping& mapping = writable_mapping_at(at);
        if (reach == Reach::CACHED) {
            if (!l1.is_dirty()) written_l1s.push_back(&l1);
            return l1.write(at, part, below_l1(mapping));
        }
        prepare_coherent(mapping);
        if (mapping.is_fine_grained())
            std::memcpy(reinterpret_cast<u8*>(at), part.data(), part.size());
        else
            coarse_l2.write(at, part, below_coarse_l2);
        drop_copies(l1, at);
    });
}

u64 Port::atomic(u64 address, const Update& update) {
    const Mapping& mapping = writable_mapping_at(address);
    if (address % update.bytes) throw Fault{Fault::SEGMENT, "an atomic is not aligned"};
    prepare_coherent(mapping);
    drop_copies(l1, address);
    if (mapping.is_fine_grained()) return update.apply_at(reinterpret_cast<u8*>(address));
    alignas(8) u8 value[8];
    coarse_l2.read(address, {value, update.bytes}, below_coarse_l2);
    const u64 old = update.apply_at(value);
    coarse_l2.write(address, {value, update.bytes}, below_coarse_l2);
    return old;
}

void Port::invalidate() {
    l1.invalidate();
    fine_l2.invalidate();
}

#include "cache.h"

#include <algorithm>

Cache::Line& Cache::line_at(u64 start, Backing backing) {
    if (last_line && last_start == start) return *last_line;
    if (lines.size() >= most_lines) {
        write_back();
        invalidate();
    }
    last_start = start;
    last_line = &lines[start];
    last_line->backing = backing;
    return *last_line;
}

void Cache::list_clean(u64 start, Line& line) {
    if (!line.is_listed_clean) clean_lines.push_back(start);
    line.is_listed_clean = true;
}

void Cache::read(u64 address, std::span<u8> bytes, Backing backing) {
    const u64 offset = address % LINE_BYTES, start = address - offset;
    Line& line = line_at(start, backing);
    if (ones(bytes.size()) << offset & ~line.valid) {
        const u64 first = backing.fetches_lines ? 0 : offset, count = backing.fetches_lines ? LINE_BYTES : bytes.size();
        u8 fetched[LINE_BYTES];
        if (backing.next)
            backing.next->read(start + first, {fetched + first, count}, {nullptr, backing.fetches_lines});
        else
            std::memcpy(fetched + first, reinterpret_cast<u8*>(start + first), count);
        const u64 missing = ones(count) << first & ~line.valid;
        if (missing == ~0ull)
            std::memcpy(line.bytes, fetched, LINE_BYTES);
        else
            for (unsigned at : SetBits{missing}) line.bytes[at] = fetched[at];
        line.valid |= missing;
        list_clean(start, line);
    }
    std::memcpy(bytes.data(), line.bytes + offset, bytes.size());
}

void Cache::write(u64 address, std::span<const u8> bytes, Backing backing) {
    const u64 offset = address % LINE_BYTES, start = address - offset;
    Line& line = line_at(start, backing);
    if (line.dirty == 0) dirty_lines.push_back(start);
    std::memcpy(line.bytes + offset, bytes.data(), bytes.size());
    line.dirty |= ones(bytes.size()) << offset;
    line.valid |= line.dirty;
    line.last_store = ++stores;
}

void Cache::write_back() {
    std::vector<std::pair<u64, Line*>> pending;
    for (u64 start : dirty_lines)
        if (const auto found = lines.find(start); found != lines.end()) pending.emplace_back(start, &found->second);
    dirty_lines.clear();
    std::ranges::sort(pending, {}, [](const auto& entry) { return entry.second->last_store; });
    for (const auto& [start, line] : pending) {
        while (line->dirty) {
            const unsigned first = std::countr_zero(line->dirty), count = std::countr_one(line->dirty >> first);
            if (Cache* next = line->backing.next)
                next->write(start + first, {line->bytes + first, count}, {nullptr, line->backing.fetches_lines});
            else
                std::memcpy(reinterpret_cast<u8*>(start + first), line->bytes + first, count);
            line->dirty &= ~(ones(count) << first);
        }
        list_clean(start, *line);
    }
}

void Cache::invalidate() {
    for (u64 start : clean_lines) {
        const auto found = lines.find(start);
        if (found == lines.end()) continue;
        found->second.valid = found->second.dirty;
        found->second.is_listed_clean = false;
        if (found->second.valid == 0) lines.erase(found);
    }
    clean_lines.clear();
    last_line = nullptr;
}

void Cache::forget(u64 start, u64 end) {
    if ((end - start) / LINE_BYTES < lines.size())
        for (u64 at = start; at < end; at += LINE_BYTES) lines.erase(at);
    else
        std::erase_if(lines, [=](const auto& entry) { return entry.first >= start && entry.first < end; });
    last_line = nullptr;
}

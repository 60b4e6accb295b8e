// A write-back cache that keeps all that it can: it tells nobody of a store until it is made to, and
// never looks again at what it has read.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "basics.h"

class Cache {
  public:
    static constexpr u64 LINE_BYTES = 64;

    // Where an address lives below this cache, and how it is fetched from there.
    struct Backing {
        // Null for memory itself.
        Cache* next;
        // Otherwise only the bytes that are read, as if memory were not cached by lines.
        bool fetches_lines;
    };

    // Past `most_lines` it writes everything back, and starts afresh.
    explicit Cache(size_t most_lines) : most_lines(most_lines) {}

    // The bytes lie within one line.
    void read(u64 address, std::span<u8> bytes, Backing backing);
    void write(u64 address, std::span<const u8> bytes, Backing backing);

    // In the order of the stores, since the host may be polling for the last.
    void write_back();
    // Drops all but the stores that it has not written back.
    void invalidate();
    // Drops even those, for memory that is going away.
    void forget(u64 start, u64 end);

    bool is_dirty() const { return !dirty_lines.empty(); }

  private:
    struct Line {
        u8 bytes[LINE_BYTES];
        // A bit for each byte. Those that are dirty are valid.
        u64 valid = 0, dirty = 0;
        u64 last_store = 0;
        Backing backing;
        bool is_listed_clean = false;
    };

    Line& line_at(u64 start, Backing backing);
    void list_clean(u64 start, Line& line);

    size_t most_lines;
    std::unordered_map<u64, Line> lines;
    // So that a fence costs what has changed since the last one.
    std::vector<u64> dirty_lines, clean_lines;
    u64 stores = 0;
    // Neighbouring lanes mostly use one line.
    Line* last_line = nullptr;
    u64 last_start = 0;
};

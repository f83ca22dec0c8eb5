// Memory that kernels can reach. None of it comes from the host's heap, so a stray access near it faults or lands in
// other device memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace microcuda::cpu {

constexpr size_t hugePageBytes = size_t{2} << 20;
constexpr size_t allocationAlignment = 512;

constexpr size_t roundUp(size_t value, size_t multiple) { return (value + multiple - 1) / multiple * multiple; }

size_t pageBytes();

// A range of address space with inaccessible pages on both sides. Constructors throw Error when there is none left.
class Mapping {
public:
    enum class Access : uint8_t { None, ReadWrite };

    Mapping() = default;
    // Starts at `hint` if that is free and aligned. `alignment` is a power of two, or 0 for a page.
    // Whatever else is mapped lies at least `reach` bytes past the start.
    explicit Mapping(size_t bytes, size_t alignment = 0, Access access = Access::ReadWrite, void *hint = nullptr,
                     size_t reach = 0);
    Mapping(Mapping &&other) noexcept { *this = std::move(other); }
    Mapping &operator=(Mapping &&other) noexcept;
    ~Mapping();

    std::byte *data() const { return start; }
    size_t size() const { return usableBytes; }

private:
    std::byte *start = nullptr;
    size_t usableBytes = 0;
    void *whole = nullptr;
    size_t wholeBytes = 0;
};

// The zero-filled storage of one allocation.
class Storage {
public:
    enum class Alignment : uint8_t { Allocation, Page };

    Storage() = default;
    explicit Storage(size_t bytes, Alignment alignment = Alignment::Allocation);
    Storage(Storage &&other) noexcept { *this = std::move(other); }
    Storage &operator=(Storage &&other) noexcept;
    ~Storage();

    std::byte *data() const { return start; }

private:
    std::byte *start = nullptr;
    size_t cellBytes = 0; // of a small allocation, which has no mapping of its own
    Mapping mapping;
};

} // namespace microcuda::cpu

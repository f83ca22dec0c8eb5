// What the checker has found in this process. Each place is printed once, and then counted.
#pragma once

#include "pack/check_abi.h"

#include <atomic>
#include <functional>
#include <string>

namespace microcuda::check {

enum class Kind : uint8_t { OutOfBounds, Misaligned, UseAfterFree, Uninitialised, Race, DivergentBarrier };

// "FILE:LINE", and the calls that lead there.
std::string placeOf(const Site &site);

// Makes the findings of one block.
class Reporter {
public:
    void attach(std::string_view kernel, const McLaunch &launch);

    // `describe` is called only for the first finding of its kind at that place of that kernel.
    template <class Describe>
    void report(Kind kind, const Site &site, unsigned thread, Describe describe) {
        Repeat &repeat = repeats[((site.index * 7) + static_cast<unsigned>(kind)) % repeats.size()];
        if (repeat.site != &site || repeat.kind != kind)
            repeat = {&site, kind, &counterFor(kind, site, thread, describe)};
        repeat.count->fetch_add(1, std::memory_order_relaxed);
    }

    // "thread [X,Y,Z]"
    std::string nameOf(unsigned thread) const;

    uint64_t block = 0;

private:
    struct Repeat {
        const Site *site = nullptr;
        Kind kind = {};
        std::atomic<uint64_t> *count = nullptr;
    };

    std::atomic<uint64_t> &counterFor(Kind kind, const Site &site, unsigned thread,
                                      const std::function<std::string()> &describe) const;

    std::string_view kernel;
    const McLaunch *launch = nullptr;
    std::array<Repeat, 64> repeats;
};

} // namespace microcuda::check

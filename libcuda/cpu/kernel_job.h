// One launch of a kernel, spread over the workers.
#pragma once

#include "libcuda/cpu/command.h"
#include "libcuda/cpu/services.h"
#include "pack/loaded_module.h"

#include <microcuda/kernel.h>

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace microcuda::cpu {

// A kernel's arguments, laid out as it reads them and zero until written. Most fit without an allocation.
class ParameterBlock {
public:
    explicit ParameterBlock(size_t size = 0) : size(size), large(size > sizeof small ? (size / sizeof(Unit)) + 1 : 0) {}

    std::span<std::byte> bytes() { return {(large.empty() ? small.data() : large.data())->bytes, size}; }
    std::span<const std::byte> bytes() const { return {(large.empty() ? small.data() : large.data())->bytes, size}; }

private:
    struct alignas(16) Unit {
        std::byte bytes[16];
    };

    size_t size;
    std::array<Unit, 12> small{};
    std::vector<Unit> large;
};

struct Grid {
    McLaunch launch; // kernelCommand() fills in `params`, `services` and `environment`
    ParameterBlock parameters;
    const KernelCode *code;
    uint32_t residentBlocks; // how many blocks the device holds at once
    bool isCooperative;
    ContextServices *context;
    std::atomic<bool> *wasBrief;       // see RangeJob
    std::shared_ptr<const void> owner; // keeps the code, the module's data and those two alive
    uint32_t staticSharedBytes = 0;
};

CommandPtr kernelCommand(Grid &&grid);

} // namespace microcuda::cpu

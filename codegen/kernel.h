// A kernel on its way through the pipeline.
#pragma once

#include "pack/description.h"
#include "pack/target.h"

#include <microcuda/kernel.h>

#include <string>

namespace llvm {
class Function;
class Module;
class TargetMachine;
} // namespace llvm

namespace microcuda::codegen {

struct Kernel {
    llvm::Module &module;
    llvm::Function *function; // what one thread does, until widening replaces it with the entry point
    CpuTarget target;
    llvm::TargetMachine &machine;
    KernelVariant variant;                  // the stages fill in what they decide
    unsigned gangSize = McWarpSize;         // how many lanes run together
    bool hasGenericWindowAddresses = false; // of shared or local memory
    uint64_t reservedStackBytes = 0; // beside CU_LIMIT_STACK_SIZE, which a GPU applies only to what it cannot foresee
};

// The parameters that bindContext gives the per-thread function.
enum KernelArgument : uint8_t {
    LaunchArgument, // const McLaunch *
    FrameArgument,  // McFrame *
    SharedArgument, // where addresses in the shared space count from
    LocalArgument,  // likewise for the local space: the part of McFrame::local that belongs to the warp
    ThreadArgument, // the linear index in the block
    BlockXArgument,
    BlockYArgument,
    BlockZArgument,
    KernelArgumentCount,
};

constexpr unsigned maxBlockThreads = 1024;
constexpr int64_t lineBytes = 64; // of the caches

// From this many instructions on, a kernel takes seconds to compile, and gets fewer special cases.
constexpr unsigned longKernel = 1500;

// The number of threads in each block of the class, or 0 if that is not known before the launch.
constexpr unsigned exactThreads(const BlockClass &blocks) {
    return blocks.kind == BlockClass::Kind::Exact ? blocks.shape[0] * blocks.shape[1] * blocks.shape[2] : 0;
}

constexpr unsigned mostThreads(const BlockClass &blocks) {
    return blocks.kind == BlockClass::Kind::Exact ? exactThreads(blocks) : maxBlockThreads;
}

struct VectorRegisters {
    unsigned count, bytes;
};

constexpr VectorRegisters vectorRegistersOf(CpuTarget target) {
    constexpr VectorRegisters inTargetOrder[] = {{16, 16}, {16, 32}, {32, 64}, {32, 16}};
    return inTargetOrder[static_cast<size_t>(target)];
}

// Marks a call whose result the lanes share, so that one of them makes it for all.
constexpr const char *oncePerWarpAttribute = "once-per-warp";

} // namespace microcuda::codegen

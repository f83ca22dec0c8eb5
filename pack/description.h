// What the driver knows about a module and its code without reading PTX. Packs and the cache store these
// structures, so a field that is added needs a default that keeps older ones meaningful.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace microcuda {

using Dim3 = std::array<uint32_t, 3>;

struct Parameter {
    std::string name;
    std::string type; // as declared, such as "u64" or "b8[176]"
    uint32_t offset = 0;
    uint32_t size = 0;
};

struct KernelDescription {
    std::string name;
    std::vector<Parameter> parameters;
    uint32_t parameterBytes = 0;
    uint32_t staticSharedBytes = 0;
    uint32_t declaredLocalBytes = 0;
    uint32_t maxThreads = 0;   // the product of .maxntid, or 0
    Dim3 requiredBlock = {};   // .reqntid, or zeros
    uint32_t maxRegisters = 0; // .maxnreg, or 0
    std::string unsupported;   // why the kernel cannot run, if it reaches a valid form that we lack
};

enum class VariableSpace : uint8_t { Global, Constant, Managed, TextureReference, SurfaceReference };

// Each instance of a module has one zero-filled area of ModuleDescription::dataBytes that holds all its variables.
struct VariableDescription {
    std::string name;
    VariableSpace space = VariableSpace::Global;
    uint64_t offset = 0;
    uint64_t size = 0;
    std::vector<uint8_t> initialBytes; // may be shorter than the variable
};

// Asks the loader to store `(area address + target) >> shift`, cut to `size` bytes, at `offset` in the area.
struct DataRelocation {
    uint64_t offset = 0;
    int64_t target = 0;
    uint8_t size = 8;
    uint8_t shift = 0;
};

struct ModuleDescription {
    uint32_t ptxVersion = 0;   // 87 for .version 8.7
    uint32_t architecture = 0; // 89 for .target sm_89
    uint64_t dataBytes = 0;
    uint64_t dataAlignment = 1;
    std::vector<KernelDescription> kernels;
    std::vector<VariableDescription> variables;
    std::vector<DataRelocation> relocations;
};

// The block shapes that one compilation of a kernel serves.
struct BlockClass {
    enum class Kind : uint8_t {
        Exact, // `shape` alone
        Rows,  // any shape whose x is a multiple of shape[0]
        Line,  // any shape whose y and z are 1
    };
    Kind kind = Kind::Rows;
    Dim3 shape = {1, 1, 1};

    bool contains(Dim3 block) const {
        if (kind == Kind::Exact)
            return block == shape;
        return kind == Kind::Rows ? block[0] % shape[0] == 0 : block[1] == 1 && block[2] == 1;
    }
};

// One entry point of a code object. Of a kernel's variants, the first that contains the block shape is the fastest.
struct KernelVariant {
    enum class Entry : uint8_t { RunBlocks, StepWarp }; // the two function types of <microcuda/kernel.h>

    std::string kernel;
    std::string symbol;
    BlockClass blocks;
    Entry entry = Entry::RunBlocks;
    uint32_t stateBytesPerWarp = 0;
    uint32_t localBytesPerThread = 0; // a multiple of 16
    bool needsStack = false;          // recursion or alloca: the launch adds CU_LIMIT_STACK_SIZE to the local bytes
};

} // namespace microcuda

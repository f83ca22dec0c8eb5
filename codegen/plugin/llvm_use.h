// LLVM expects to own its process; here it is a guest. Every call into it happens within the life of an LlvmUse.
#pragma once

#include <cfenv>
#include <cstdint>

namespace microcuda::codegen {

// While one lives, LLVM's targets are registered, its fatal errors throw Error where they would end the process,
// constants fold in the default floating-point mode whatever the host has set, and the process's exit waits before
// it destroys LLVM's globals. After that the constructor throws.
class LlvmUse {
public:
    enum class Access : uint8_t { Shared, Exclusive };

    explicit LlvmUse(Access access = Access::Shared);
    LlvmUse(const LlvmUse &) = delete;
    LlvmUse &operator=(const LlvmUse &) = delete;
    ~LlvmUse();

private:
    Access access;
    std::fenv_t hostMode;
};

} // namespace microcuda::codegen

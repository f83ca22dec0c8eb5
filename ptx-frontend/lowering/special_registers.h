// The special registers (manual 10): one table says what each is and how to read it.
#pragma once

#include "ptx-frontend/emitter.h"

namespace microcuda::ptx {

struct SpecialRegister {
    std::string_view name; // `<>` stands for an index below `count`
    Type type;
    uint8_t target = 10;
    Value (*read)(Emitter &, unsigned index) = nullptr;
    uint8_t count = 0;
    bool isVector = false; // of four, selected by the index
};

std::span<const SpecialRegister> specialRegisters();

// The register, or null, and the index within its name.
std::pair<const SpecialRegister *, uint32_t> specialRegisterNamed(std::string_view name);

} // namespace microcuda::ptx

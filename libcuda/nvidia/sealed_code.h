// A pack's code for GPUs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace microcuda::nvidia {

// The verified cubin or PTX that stands for an image on the current device. It lives as long as the process, since
// the vendor's driver may read it lazily. Throws the pack's refusal.
const std::string &sealedCode(const std::string &identity, std::string_view name);

// Throws NoBinaryForGpu, or the pack's refusal.
void requireCodeForAllModules(uint32_t architecture);

} // namespace microcuda::nvidia

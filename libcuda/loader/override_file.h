// A native override's shared object, mapped and checked. The pack builder makes the same checks as the driver.
#pragma once

#include "pack/description.h"

#include <microcuda/override.h>

#include <memory>
#include <string_view>

namespace microcuda::loader {

#if defined(__aarch64__)
constexpr std::string_view hostMachine = "aarch64";
#else
constexpr std::string_view hostMachine = "x86-64";
#endif

// Everything here throws InvalidImage.
std::string_view machineOfOverride(std::string_view bytes, std::string_view name);

struct OverrideFile {
    OverrideFile(std::string_view bytes, std::string name);

    bool isForImage(std::string_view identity) const;
    void requireFit(const KernelDescription &kernel) const;

    std::string name; // for messages
    std::shared_ptr<const McOverride> declaration;
};

} // namespace microcuda::loader

// What the checker has found in this process. Each place is printed once, and then counted.
#pragma once

#include "pack/check_abi.h"

#include <functional>
#include <string>

namespace microcuda::check {

enum class Kind : uint8_t { OutOfBounds, Misaligned, UseAfterFree, Uninitialised, Race, DivergentBarrier };

// `describe` is called only for the first finding of its kind at that line of that kernel.
void report(Kind kind, std::string_view kernel, const Site &site, const std::function<std::string()> &describe);

// "FILE:LINE"
std::string placeOf(const Site &site);

} // namespace microcuda::check

// The list of what the front end accepts, for people to read.
#pragma once

#include <string>

namespace microcuda::ptx {

// Markdown tables of every instruction form and special register, and of those that are left out.
std::string describeCoverage();

} // namespace microcuda::ptx

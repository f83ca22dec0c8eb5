// --check, for the commands that have it.
#pragma once

#include <optional>
#include <string>

namespace microcuda::cli {

// Turns the checker on and forks. The child gets nothing, and goes on with the command. The parent gets the exit
// status, once it has gathered what the child and its descendants found and written that to `report`, if not empty.
std::optional<int> forkUnderChecker(const std::string &report);

} // namespace microcuda::cli

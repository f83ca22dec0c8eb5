// What the library leaves in a snapshot's folder for `microcuda snapshot` to finish. The library knows no types: it
// saves bytes, and the command describes them once the program has ended. Only docs/snapshots.md is a lasting format.
#pragma once

#include <fmt/core.h>

#include <string>

namespace microcuda::snapshot {

constexpr const char *seenFile = "kernels.seen";    // the name of each kernel that was launched, one a line
constexpr const char *problemFile = "problem.seen"; // why a launch could not be saved
constexpr const char *rawFile = "launch.raw";       // JSON, written last in a launch's folder

// Memory files start with this much room for their .npy header, so that they need not be copied.
constexpr size_t headerBytes = 128;

inline std::string launchFolder(size_t number) { return fmt::format("launch-{}", number); }
inline std::string allocationFile(size_t number) { return fmt::format("allocation-{}.npy", number); }

} // namespace microcuda::snapshot

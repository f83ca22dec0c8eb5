// A finished snapshot, as docs/snapshots.md defines it.
#pragma once

#include "cli/element_type.h"
#include "support/files.h"

#include <array>
#include <vector>

namespace microcuda::cli {

struct SnapshotIndex {
    std::string kernel; // as it was asked for
    size_t launches = 0;
    std::string problem; // empty if the snapshot is whole
};

// One argument, or one member of a struct argument, with the bytes that stand for it.
struct SavedValue {
    static constexpr const char *scalar = "scalar", *pointer = "pointer", *null = "null", *foreign = "foreign";

    size_t argument = 0, at = 0; // `at` counts bytes within the argument
    std::string kind;
    std::string type;                      // an ElementType's name, or "bytes"
    std::string file;                      // empty for a null or foreign pointer
    size_t fileBytes = 0;                  // these four count bytes of the file's data
    size_t begin = 0, offset = 0, end = 0; // element 0 is at `offset`
};

struct SavedLaunch {
    std::string kernel;
    std::array<unsigned, 3> grid{}, block{};
    unsigned sharedBytes = 0;
    double milliseconds = 0;
    std::vector<SavedValue> values;
};

// A launch as the library left it: with no values yet, but with its arguments' bytes.
struct RawLaunch {
    struct Pointer {
        size_t at = 0, allocation = 0, offset = 0, size = 0;
    };
    struct Argument {
        std::vector<uint8_t> bytes;
        std::vector<Pointer> pointers;
    };

    SavedLaunch launch;
    std::vector<Argument> arguments;
};

constexpr int snapshotErrorStatus = 2;
constexpr const char *untyped = "bytes";

SnapshotIndex readIndex(const Path &directory);
void writeIndex(const Path &directory, const SnapshotIndex &index);

RawLaunch readRawLaunch(const Path &folder);
SavedLaunch readLaunch(const Path &folder);
void writeLaunch(const Path &folder, const SavedLaunch &launch);

} // namespace microcuda::cli

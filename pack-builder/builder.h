// Inputs and recordings in, a pack out.
#pragma once

#include "pack/gpu_target.h"
#include "pack/manifest.h"
#include "pack/recording.h"
#include "pack/target.h"

#include <functional>
#include <set>
#include <variant>

namespace microcuda::builder {

using Target = std::variant<CpuTarget, GpuTarget>;

struct Alias {
    Path image; // has no PTX
    Path ptx;   // stands for it
};

struct Request {
    std::vector<Path> inputs;
    std::vector<Alias> aliases;
    std::vector<Path> overrides;
    Path output;
    std::set<Target> targets;
    Switches switches;
    Profile profile;
    BlockShapes declaredShapes; // under the empty name, those for every kernel
    bool onlyLaunched = false;  // leave out a recording's kernels that it never saw launched
    Path libdevice;             // may be empty
    Path ptxas;                 // empty to look on PATH
    Path ptxDirectory;          // where to keep the PTX made from LLVM IR; may be empty
    unsigned threads = 1;
    std::function<void(size_t done, size_t total)> onProgress = [](size_t, size_t) {}; // one call at a time
};

struct Summary {
    size_t modules = 0;
    size_t kernels = 0;
    size_t codeFiles = 0;
    size_t reusedFiles = 0;
    uint64_t bytes = 0;
    bool lostSignature = false; // the pack that was replaced had one
};

// The same request gives the same bytes. If this throws or is interrupted, a pack that was there stays whole.
Summary buildPack(const Request &request);

// A preset's name, or else a file of profile lines.
Profile loadProfile(const std::string &name);

} // namespace microcuda::builder

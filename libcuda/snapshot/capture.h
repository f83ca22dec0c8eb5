// The library's half of `microcuda snapshot`. The generated exports that launch kernels begin with
//
//     if (snapshot::intercepts()) return snapshot::watch(&cuLaunchKernel, usesPerThreadStream, arguments...);
//
// and watch() calls the export again. It uses the public driver API alone, so it serves every back end.
#pragma once

#include "libcuda/core/cuda_api.h"

#include <functional>

namespace microcuda::snapshot {

extern const bool isRequested;
bool isWatching(); // on this thread

inline bool intercepts() { return isRequested && !isWatching(); }

struct Launch {
    CUfunction function = nullptr; // or a CUkernel
    CUlaunchConfig config{};
    void **pointers = nullptr, **extra = nullptr;
    const char *obstacle = nullptr; // why a launch of this kind cannot be saved
};

// One overload for each watched export's parameters.
inline Launch launchOf(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                       unsigned blockY, unsigned blockZ, unsigned sharedBytes, CUstream stream, void **pointers,
                       void **extra = nullptr) {
    return {function, {gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream}, pointers, extra};
}

inline Launch launchOf(const CUlaunchConfig *config, CUfunction function, void **pointers, void **extra) {
    return config ? Launch{function, *config, pointers, extra} : Launch{};
}

inline Launch launchOf(CUfunction function, int /*width*/ = 1, int /*height*/ = 1, CUstream /*stream*/ = nullptr) {
    return {.function = function, .obstacle = "it is launched by cuLaunch or cuLaunchGrid; use cuLaunchKernel"};
}

constexpr const char *inGraph = "it is launched from a graph; launch it on a stream";

template <class NodeParameters>
Launch launchOf(CUgraphNode * /*node*/, CUgraph /*graph*/, const CUgraphNode * /*dependencies*/, size_t /*count*/,
                const NodeParameters *parameters) {
    Launch launch{.function = parameters ? parameters->func : nullptr, .obstacle = inGraph};
    if constexpr (requires { parameters->kern; })
        if (parameters && !launch.function)
            launch.function = reinterpret_cast<CUfunction>(parameters->kern);
    return launch;
}

// Gives what `call` gives. A failure to save is left for the command to report.
CUresult watchLaunch(Launch launch, bool usesPerThreadStream, const std::function<CUresult()> &call);

template <class... Arguments>
[[gnu::noinline, gnu::cold]] CUresult watch(CUresult (*exported)(Arguments...), bool usesPerThreadStream,
                                            Arguments... arguments) {
    const auto call = [&] { return exported(arguments...); };
    return watchLaunch(launchOf(arguments...), usesPerThreadStream, std::cref(call));
}

} // namespace microcuda::snapshot

// On the NVIDIA back end an export calls the vendor's function of the same name, unless a hook stands in between.
#pragma once

#include "libcuda/api/entry.h"
#include "libcuda/nvidia/vendor.h"

#include <map>

namespace microcuda::api::forward {

// By revision, or by name for all of a function's revisions. Per-thread-stream forms share their revision's hook.
using Hooks = std::map<std::string_view, void *>;

void addLoadingHooks(Hooks &hooks);
void addLookupHooks(Hooks &hooks);
void addLaunchHooks(Hooks &hooks);
void addGraphHooks(Hooks &hooks);
void addWriteHooks(Hooks &hooks);

// Calls the function that the hook stands before. The arguments must have its types.
template <class... Arguments>
CUresult proceed(const EntryPoint &entry, Arguments... arguments) {
    return reinterpret_cast<CUresult (*)(Arguments...)>(routeOf(entry).vendor)(arguments...);
}

template <auto body, class... Arguments>
CUresult guarded(const EntryPoint &entry, Arguments... arguments) try {
    return body(entry, arguments...);
} catch (...) {
    return Call{entry}.failure();
}

// `body` takes the entry point and then the export's parameters.
template <auto body, class... Arguments>
void *hookFor(CUresult (* /*exported*/)(Arguments...)) {
    return reinterpret_cast<void *>(&guarded<body, Arguments...>);
}

} // namespace microcuda::api::forward

#define HOOK(name, ...) hooks[#name] = hookFor<__VA_ARGS__>(&::name)

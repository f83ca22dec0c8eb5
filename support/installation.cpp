#include "support/installation.h"

#include <dlfcn.h>
#include <link.h>

#include <climits>

namespace microcuda {
namespace {

// The absolute path that this code was loaded by, or nothing if it is part of the executable.
std::optional<Path> loadedAs() {
    Dl_info symbol{};
    link_map *object = nullptr;
    dladdr1(reinterpret_cast<void *>(&loadedAs), &symbol, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP);
    // l_name may be relative to a working directory that has since changed; the origin was fixed at load time.
    char origin[PATH_MAX];
    if (!object || !*object->l_name || dlinfo(object, RTLD_DI_ORIGIN, origin) != 0)
        return std::nullopt;
    return origin / Path(object->l_name).filename();
}

Path resolved(const Path &path) {
    std::error_code problem;
    const Path real = std::filesystem::canonical(path, problem);
    return problem ? path : real;
}

} // namespace

Path libraryDirectory() {
    if (const auto library = loadedAs())
        return resolved(*library).parent_path();
    const Path built = resolved("/proc/self/exe").parent_path().parent_path() / "lib";
    return isPresent(built / "microcuda") ? built / "microcuda" : built;
}

std::optional<Path> findBesideLibrary(std::string_view name) {
    if (const auto library = loadedAs(); library && isPresent(library->parent_path() / name))
        return library->parent_path() / name;
    if (Path path = libraryDirectory() / name; isPresent(path))
        return path;
    return std::nullopt;
}

} // namespace microcuda

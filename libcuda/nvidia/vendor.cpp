#include "libcuda/nvidia/vendor.h"

#include "support/error.h"
#include "support/settings.h"
#include "support/text.h"

#include <dlfcn.h>

namespace microcuda::nvidia {
namespace {

struct Library {
    Path path;
    void *handle;
};

// Opening by path maps a second library of the same soname, where opening by name would give back ours.
Library openLibrary(const Path &path) {
    constexpr uint64_t firstPage = 4096;
    if (readFileStart(path, firstPage).contains(ownNoteName))
        fail(noDevice, "{} is MicroCUDA itself", path.native());
    void *handle = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        fail(noDevice, "{}", dlerror());
    if (!dlsym(handle, "cuInit")) {
        dlclose(handle);
        fail(noDevice, "{} is not a CUDA driver", path.native());
    }
    return {path, handle};
}

// Where the dynamic loader would look, in its order, and then where containers and WSL mount the driver.
std::vector<Path> candidates() {
    std::vector<Path> paths;
    if (const char *folders = std::getenv("LD_LIBRARY_PATH"))
        for (const Path folder : split(folders, ':'))
            if (!folder.empty())
                paths.push_back(folder / "libcuda.so.1");
    if (const Path cache = "/etc/ld.so.cache"; isPresent(cache)) {
        const std::string strings = readFile(cache);
        for (const std::string_view text : split(strings, '\0'))
            if (text.starts_with('/') && text.ends_with("/libcuda.so.1"))
                paths.emplace_back(text);
    }
    for (const Path folder : {"/usr/lib64", "/usr/lib", "/usr/local/nvidia/lib64", "/usr/lib/wsl/lib"})
        paths.push_back(folder / "libcuda.so.1");
    // The toolkit's stubs are for linking only.
    std::erase_if(paths, [](const Path &path) { return !isPresent(path) || path.parent_path().filename() == "stubs"; });
    return paths;
}

Library findLibrary() {
    if (const auto chosen = setting("VENDOR_LIBRARY")) {
        try {
            return openLibrary(*chosen);
        } catch (const Error &problem) {
            fail(noDevice, "MICROCUDA_VENDOR_LIBRARY must name NVIDIA's libcuda.so.1: {}", problem.what());
        }
    }
    std::string lastProblem;
    for (const Path &path : candidates()) {
        try {
            return openLibrary(path);
        } catch (const Error &problem) {
            lastProblem = fmt::format(" ({})", problem.what());
        }
    }
    fail(noDevice, "NVIDIA's libcuda.so.1 was not found{}; install it, or set MICROCUDA_VENDOR_LIBRARY", lastProblem);
}

const Library &library() {
    static const auto &value = *new Library(findLibrary()); // outlives the host's exit handlers
    return value;
}

} // namespace

const Path &vendorPath() { return library().path; }

void *findVendorSymbol(const char *name) { return dlsym(library().handle, name); }

void *vendorSymbol(const char *name) {
    if (void *address = findVendorSymbol(name))
        return address;
    fail(ErrorCode::NotSupported, "{} has no {}; update NVIDIA's driver", vendorPath().native(), name);
}

std::string nameOfResult(CUresult result) {
    const char *name = nullptr;
    return VENDOR(cuGetErrorName)(result, &name) == CUDA_SUCCESS ? name : std::to_string(result);
}

uint32_t architectureOf(CUdevice device) {
    int major = 0, minor = 0;
    check(VENDOR(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    check(VENDOR(cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    return 10 * major + minor;
}

CUdevice currentDevice() {
    CUdevice device = 0;
    return VENDOR(cuCtxGetDevice)(&device) == CUDA_SUCCESS ? device : 0;
}

} // namespace microcuda::nvidia

// The caller's side of the plug-in.
#include "codegen/plugin/compiler.h"

#include "pack/hashes.h"
#include "support/error.h"
#include "support/installation.h"

#include <dlfcn.h>

#include <atomic>

namespace microcuda::codegen {
namespace {

Path findPlugin() {
    if (auto path = findBesideLibrary(MICROCUDA_PLUGIN_FILE))
        return *path;
    fail(ErrorCode::CompilerNotFound,
         "there is no pack and no compiler: {} has neither microcuda-pack/ nor {}; set "
         "MICROCUDA_PACK or install the compiler",
         libraryDirectory().native(), MICROCUDA_PLUGIN_FILE);
}

const Compiler *openPlugin() {
    const Path path = findPlugin();
    void *plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void *entry = plugin ? dlsym(plugin, "microcudaCompiler") : nullptr;
    if (!entry)
        fail(ErrorCode::CompilerNotFound, "cannot load the compiler, which needs LLVM 22: {}", dlerror());
    if (const Compiler *opened = reinterpret_cast<decltype(&microcudaCompiler)>(entry)(MICROCUDA_RELEASE))
        return opened;
    fail(ErrorCode::CompilerNotFound, "{} is not from MicroCUDA {}; reinstall it", path.native(), MICROCUDA_RELEASE);
}

} // namespace

const Compiler &compiler() {
    // No lock is held across dlopen, since a thread that waits for it may hold the dynamic loader's.
    static std::atomic<const Compiler *> opened;
    if (!opened)
        opened = openPlugin();
    return *opened;
}

const std::string &compilerFingerprint() {
    // The first page holds the build ID, which the linker derives from the whole file.
    static const auto &value = *new std::string(fingerprint(readFileStart(findPlugin(), 4096)));
    return value;
}

} // namespace microcuda::codegen

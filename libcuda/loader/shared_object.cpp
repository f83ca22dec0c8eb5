#include "libcuda/loader/shared_object.h"

#include "support/error.h"
#include "support/memory_file.h"

#include <dlfcn.h>

namespace microcuda::loader {

SharedObject::SharedObject(std::string_view bytes) {
    const MemoryFile file(bytes);
    const std::string path = file.path();
    void *opened = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!opened) {
        const std::string_view reason = dlerror();
        fail(ErrorCode::InvalidImage, "cannot map the code: {}",
             reason.substr(reason.starts_with(path + ": ") ? path.size() + 2 : 0));
    }
    handle.reset(opened, dlclose);
}

std::shared_ptr<void> SharedObject::symbol(const std::string &name) const {
    void *address = dlsym(handle.get(), name.c_str());
    if (!address)
        fail(ErrorCode::InvalidImage, "the code does not export {}", name);
    return {handle, address};
}

} // namespace microcuda::loader

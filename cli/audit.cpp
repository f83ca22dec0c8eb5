// The audit library (see rtld-audit(7)) that `microcuda run` gives the dynamic loader. It does two things that a
// preload cannot, since they concern names looked up with dlopen and dlsym:
//
//  - It adds -lineinfo to every run of NVRTC and nvJitLink, which makes them keep PTX in their cubins.
//  - It answers a request for the driver or the runtime with the preloaded one, whatever RPATH says.
//
// It uses no library, not even libc: an auditor has a namespace of its own, so would bring a second copy of each.
#include <link.h>

#include <atomic>
#include <utility>

namespace {

bool startsWith(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix)
        ++text, ++prefix;
    return !*prefix;
}

bool equals(const char *left, const char *right) { return startsWith(left, right) && startsWith(right, left); }

const char *fileName(const char *path) {
    for (const char *at = path; *at; ++at)
        if (*at == '/')
            path = at + 1;
    return path;
}

// nvrtcCompileProgram and nvJitLinkCreate both have this form.
using TakesOptions = int(void *subject, int count, const char *const *options);

// A process may hold several versions of each.
constexpr size_t slotCount = 16;
std::atomic<uintptr_t> originals[slotCount];

template <size_t slot>
int withLineInfo(void *subject, int count, const char *const *options) {
    auto *original = reinterpret_cast<TakesOptions *>(originals[slot].load());
    if (count < 0 || (count > 0 && !options))
        return original(subject, count, options);
    auto **extended = static_cast<const char **>(__builtin_alloca((count + size_t{1}) * sizeof(char *)));
    for (int index = 0; index < count; ++index)
        extended[index] = options[index];
    extended[count] = "-lineinfo";
    return original(subject, count + 1, extended);
}

template <size_t... slots>
uintptr_t wrap(uintptr_t function, std::index_sequence<slots...>) {
    static constexpr TakesOptions *wrappers[] = {withLineInfo<slots>...};
    for (size_t slot = 0; slot < slotCount; ++slot)
        if (uintptr_t held = 0; originals[slot].compare_exchange_strong(held, function) || held == function)
            return reinterpret_cast<uintptr_t>(wrappers[slot]);
    return function;
}

// Preloaded objects come first and are never unloaded. The loader's lock guards these.
const char *driverPath = nullptr;
const char *runtimePath = nullptr;
bool isStarting = true;

} // namespace

#pragma GCC visibility push(default)
extern "C" {

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

void la_activity(uintptr_t * /*cookie*/, unsigned flag) { isStarting &= flag != LA_ACT_CONSISTENT; }

unsigned la_objopen(link_map *object, Lmid_t /*space*/, uintptr_t * /*cookie*/) {
    const char *name = fileName(object->l_name);
    if (isStarting && !driverPath && equals(name, "libcuda.so.1"))
        driverPath = object->l_name;
    if (isStarting && !runtimePath && equals(name, "libcudart.so.13"))
        runtimePath = object->l_name;
    const bool isCompiler = startsWith(name, "libnvrtc") || startsWith(name, "libnvJitLink");
    return LA_FLG_BINDFROM | (isCompiler ? LA_FLG_BINDTO : 0);
}

char *la_objsearch(const char *name, uintptr_t * /*cookie*/, unsigned flag) {
    // Python packages open the runtime by its full path.
    if (flag == LA_SER_ORIG && runtimePath && equals(fileName(name), "libcudart.so.13"))
        name = runtimePath;
    if (flag == LA_SER_ORIG && driverPath && equals(name, "libcuda.so"))
        name = driverPath;
    return const_cast<char *>(name);
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned /*index*/, uintptr_t * /*user*/, uintptr_t * /*definer*/,
                       unsigned * /*flags*/, const char *name) {
    if (equals(name, "nvrtcCompileProgram") || equals(name, "nvJitLinkCreate") ||
        startsWith(name, "__nvJitLinkCreate_"))
        return wrap(symbol->st_value, std::make_index_sequence<slotCount>());
    return symbol->st_value;
}

} // extern "C"
#pragma GCC visibility pop

// The compiler's constructors register each fatbin with its kernels and variables before main, or during dlopen.
// Registration only takes notes. A fatbin becomes a driver library when something in it is first used, and the driver
// then keeps one instance of it in each context.
//
// No driver call is made under the registry's lock: loading an image may need the dynamic loader's lock, which a
// thread that is registering already holds.
#include "libcudart/registry.h"

#include "libcudart/entry_points.h"

#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <utility>
#include <vector>

namespace microcuda::runtime {
namespace {

struct Binary {
    struct ManagedVariable {
        void **hostPointer; // through which the host's code reaches the variable
        const char *name;
    };

    const void *wrapper;
    std::vector<ManagedVariable> managedVariables;
    std::atomic<CUlibrary> library = nullptr;
    std::atomic<CUresult> refusal = CUDA_SUCCESS;
};

struct Symbol {
    Binary *binary;
    const char *name;
    std::atomic<CUkernel> kernel = nullptr;
};

// Several binaries may register one address, as with a template that two files instantiate. Any of them serves.
class SymbolTable {
public:
    void add(const void *address, Binary &binary, const char *name) {
        const std::scoped_lock lock(mutex);
        symbols.emplace(std::piecewise_construct, std::tuple(address), std::tuple(&binary, name));
    }

    void remove(const Binary &binary) {
        const std::scoped_lock lock(mutex);
        std::erase_if(symbols, [&](const auto &entry) { return entry.second.binary == &binary; });
    }

    Symbol *find(const void *address) {
        const std::shared_lock lock(mutex);
        const auto found = symbols.find(address);
        return found == symbols.end() ? nullptr : &found->second;
    }

    std::vector<std::pair<const void *, CUkernel>> loadedKernels() {
        const std::shared_lock lock(mutex);
        std::vector<std::pair<const void *, CUkernel>> loaded;
        for (const auto &[address, symbol] : symbols)
            if (symbol.kernel)
                loaded.emplace_back(address, symbol.kernel);
        return loaded;
    }

private:
    std::shared_mutex mutex;
    std::unordered_multimap<const void *, Symbol> symbols;
};

struct Registry {
    SymbolTable kernels;
    SymbolTable variables;
    std::atomic<bool> isExiting = false;
};

// Never destroyed: binaries are unregistered by exit handlers.
Registry &registry() {
    static auto *instance = new Registry;
    return *instance;
}

// Whether the fault lies in the image, so that trying again would only repeat the driver's message.
bool isLasting(CUresult result) {
    return result >= CUDA_ERROR_INVALID_IMAGE && result <= CUDA_ERROR_NOT_FOUND && result != CUDA_ERROR_INVALID_CONTEXT;
}

CUlibrary libraryOf(Binary &binary) {
    if (CUlibrary library = binary.library)
        return library;
    check(binary.refusal);
    watchForExit();
    CUlibrary library = nullptr;
    CUresult result = cuLibraryLoadData(&library, binary.wrapper, nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (result == CUDA_SUCCESS) {
        // The driver may put off refusing an image until something needs it.
        CUmodule module = nullptr;
        result = cuLibraryGetModule(&module, library);
        if (result != CUDA_SUCCESS)
            (void)cuLibraryUnload(library);
    }
    if (isLasting(result))
        binary.refusal = result;
    check(result);
    if (CUlibrary winner = nullptr; !binary.library.compare_exchange_strong(winner, library))
        (void)cuLibraryUnload(library);
    return binary.library;
}

// The compiler names a managed variable by where it lives, which is known only now.
void bindManagedVariables(Binary &binary) {
    for (const auto &[hostPointer, name] : binary.managedVariables) {
        CUdeviceptr address = 0;
        check(cuLibraryGetManaged(&address, nullptr, libraryOf(binary), name));
        *hostPointer = toPointer(address);
        if (!registry().variables.find(*hostPointer))
            registry().variables.add(*hostPointer, binary, name);
    }
}

CUkernel kernelOf(Symbol &symbol) {
    CUkernel kernel = symbol.kernel;
    if (!kernel) {
        const CUresult result = cuLibraryGetKernel(&kernel, libraryOf(*symbol.binary), symbol.name);
        require(result != CUDA_ERROR_NOT_FOUND, cudaErrorInvalidDeviceFunction);
        check(result);
        symbol.kernel = kernel;
    }
    return kernel;
}

struct Variable {
    CUdeviceptr address = 0;
    size_t size = 0;
};

Variable variableAt(const void *hostAddress) {
    const Symbol *symbol = registry().variables.find(hostAddress);
    require(symbol != nullptr, cudaErrorInvalidSymbol);
    Variable variable;
    const CUresult result =
        cuLibraryGetGlobal(&variable.address, &variable.size, libraryOf(*symbol->binary), symbol->name);
    require(result != CUDA_ERROR_NOT_FOUND, cudaErrorInvalidSymbol);
    check(result);
    return variable;
}

// The handle is null if there was no memory to register the binary.
template <class Action>
cudaError_t withBinary(void **handle, Needs needs, Action action) {
    return enter(needs, [&] { action(required(reinterpret_cast<Binary *>(handle))); });
}

} // namespace

CUfunction functionOf(const void *entry) {
    require(entry != nullptr, cudaErrorInvalidDeviceFunction);
    CUfunction function = nullptr;
    if (Symbol *symbol = registry().kernels.find(entry)) {
        check(cuKernelGetFunction(&function, kernelOf(*symbol)));
        return function;
    }
    const CUresult result = cuKernelGetFunction(&function, asHandle<CUkernel>(entry));
    if (result == CUDA_ERROR_INVALID_HANDLE)
        return asHandle<CUfunction>(entry);
    check(result);
    return function;
}

void *entryOf(CUfunction function) {
    for (const auto &[stub, kernel] : registry().kernels.loadedKernels())
        if (CUfunction loaded = nullptr; cuKernelGetFunction(&loaded, kernel) == CUDA_SUCCESS && loaded == function)
            return const_cast<void *>(stub);
    return function;
}

void *addressInSymbol(const void *symbol, size_t offset, size_t size) {
    const Variable variable = variableAt(symbol);
    require(offset <= variable.size && size <= variable.size - offset);
    return toPointer(variable.address + offset);
}

void watchForExit() {
    // Registered after the handlers that unregister the program's binaries, so it runs before them.
    [[maybe_unused]] static const int once = std::atexit([] { registry().isExiting = true; });
}

void cudaGetSymbolAddress(void **devPtr, const void *symbol) {
    required(devPtr) = toPointer(variableAt(symbol).address);
}

void cudaGetSymbolSize(size_t *size, const void *symbol) { required(size) = variableAt(symbol).size; }

void cudaGetFuncBySymbol(cudaFunction_t *function, const void *symbol) {
    require(registry().kernels.find(symbol) != nullptr, cudaErrorInvalidDeviceFunction);
    required(function) = functionOf(symbol);
}

void cudaGetKernel(cudaKernel_t *kernel, const void *entry) {
    Symbol *symbol = registry().kernels.find(entry);
    require(symbol != nullptr, cudaErrorInvalidDeviceFunction);
    required(kernel) = kernelOf(*symbol);
}

// The compiler's side of the interface, as crt/host_runtime.h declares it.
#pragma GCC visibility push(default)
extern "C" {

void **__cudaRegisterFatBinary(void *wrapper) { return reinterpret_cast<void **>(new (std::nothrow) Binary{wrapper}); }

void __cudaRegisterFatBinaryEnd(void ** /*handle*/) {}

void __cudaUnregisterFatBinary(void **handle) {
    // Other threads, and destructors that run later, may still be using the binary.
    if (registry().isExiting)
        return;
    withBinary(handle, Needs::Nothing, [](Binary &binary) {
        const std::unique_ptr<Binary> owner(&binary);
        registry().kernels.remove(binary);
        registry().variables.remove(binary);
        if (binary.library)
            (void)cuLibraryUnload(binary.library);
    });
}

void __cudaRegisterFunction(void **handle, const char *stub, char * /*deviceFunction*/, const char *name,
                            int /*threadLimit*/, uint3 * /*tid*/, uint3 * /*bid*/, dim3 * /*blockDim*/,
                            dim3 * /*gridDim*/, int * /*warpSize*/) {
    withBinary(handle, Needs::Nothing, [&](Binary &binary) { registry().kernels.add(stub, binary, name); });
}

void __cudaRegisterVar(void **handle, char *shadow, char * /*deviceAddress*/, const char *name, int /*isExtern*/,
                       size_t /*size*/, int /*isConstant*/, int /*isGlobal*/) {
    withBinary(handle, Needs::Nothing, [&](Binary &binary) { registry().variables.add(shadow, binary, name); });
}

void __cudaRegisterManagedVar(void **handle, void **hostPointer, char * /*deviceAddress*/, const char *name,
                              int /*isExtern*/, size_t /*size*/, int /*isConstant*/, int /*isGlobal*/) {
    withBinary(handle, Needs::Nothing, [&](Binary &binary) { binary.managedVariables.push_back({hostPointer, name}); });
}

// Called before the host's code touches a managed variable, until it returns true.
char __cudaInitModule(void **handle) {
    return static_cast<char>(withBinary(handle, Needs::Context, bindManagedVariables) == cudaSuccess);
}

} // extern "C"
#pragma GCC visibility pop

} // namespace microcuda::runtime

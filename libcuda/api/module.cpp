// Modules, libraries and the linker.
#include "libcuda/core/module.h"

#include "libcuda/api/entry.h"
#include "libcuda/api/jit_options.h"
#include "libcuda/loader/loader.h"
#include "libcuda/loader/sealed_mode.h"

#include <algorithm>
#include <cstdlib>

namespace microcuda::api {
namespace {

struct LinkState final : ObjectOf<LinkState, CUlinkState> {
    LinkState(Context &context, JitOptions options) : ObjectOf(&context), options(options) {}

    // Errors go to the logs of the link and of the call.
    template <class Step>
    void run(const JitOptions &callOptions, CUresult ifComplete, const Step &step) {
        const std::scoped_lock guard(mutex);
        require(output.empty(), ifComplete);
        callOptions.run([&] { options.run(step); });
    }

    const JitOptions options;
    std::mutex mutex;
    loader::Linker linker;
    std::string output;
};

void checkInputType(CUjitInputType type) {
    require(type < CU_JIT_NUM_INPUT_TYPES);
    if (type == CU_JIT_INPUT_NVVM)
        fail(ErrorCode::NotSupported, "the linker does not take NVVM IR; give it PTX");
}

template <class Load>
CUlibrary loadLibrary(const JitOptions &options, std::span<const CUlibraryOption> libraryOptions, const Load &load) {
    require(libraryOptions.data() || libraryOptions.empty());
    for (const CUlibraryOption option : libraryOptions)
        require(option < CU_LIBRARY_NUM_OPTIONS);
    std::shared_ptr<LoadedModule> code;
    std::exception_ptr failure;
    try {
        options.run([&] { code = load(); });
    } catch (const Error &error) {
        // A pack's refusal is due at once.
        constexpr std::array deferred = {ErrorCode::InvalidImage, ErrorCode::NoBinaryForGpu, ErrorCode::InvalidPtx,
                                         ErrorCode::UnsupportedPtxVersion};
        if (loader::isSealed() || std::ranges::count(deferred, error.code) == 0)
            throw;
        failure = std::current_exception();
    }
    return Library::create(code, failure)->handle();
}

bool isData(const VariableDescription *variable) {
    return variable && (variable->space == VariableSpace::Global || variable->space == VariableSpace::Constant ||
                        variable->space == VariableSpace::Managed);
}

} // namespace

ENTRY(cuModuleGetLoadingMode, CUmoduleLoadingMode &mode) {
    const char *setting = std::getenv("CUDA_MODULE_LOADING");
    mode = setting && std::string_view(setting) == "EAGER" ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
}

ENTRY(cuModuleLoad, Context &context, CUmodule &handle, const char *path) {
    require(path && *path != 0);
    handle = Module::create(context, loader::loadImageFile(path))->handle();
}

ENTRY(cuModuleLoadDataEx, Context &context, CUmodule &handle, const void *image, unsigned count,
      const CUjit_option *keys, void **values) {
    require(image);
    JitOptions(count, keys, values).run([&] { handle = Module::create(context, loader::loadImage(image))->handle(); });
}

ENTRY(cuModuleLoadData, Context &context, CUmodule &handle, const void *image) {
    cuModuleLoadDataExBody(context, handle, image, 0, nullptr, nullptr);
}

ENTRY(cuModuleLoadFatBinary, Context &context, CUmodule &handle, const void *image) {
    cuModuleLoadDataBody(context, handle, image);
}

ENTRY(cuModuleUnload, Module &module) {
    rejectIfUnsafe();
    require(module.library.expired(), CUDA_ERROR_NOT_PERMITTED);
    module.context->synchronize();
    module.destroy();
}

ENTRY(cuModuleGetFunction, CUfunction &handle, Module &module, std::string_view name) {
    require(!name.empty());
    handle = module.function(findKernel(*module.code, name))->handle();
}

ENTRY(cuModuleGetFunctionCount, unsigned &count, Module &module) { count = module.description().kernels.size(); }

ENTRY(cuModuleEnumerateFunctions, CUfunction *handles, unsigned capacity, Module &module) {
    require(handles);
    for (size_t index = 0; index < std::min<size_t>(capacity, module.description().kernels.size()); ++index)
        handles[index] = module.function(index)->handle();
}

ENTRY(cuModuleGetGlobal_v2, CUdeviceptr *address, size_t *bytes, Module &module, std::string_view name) {
    require((address || bytes) && !name.empty());
    const auto &kernels = module.description().kernels;
    const VariableDescription *variable = findVariable(module.description(), name);
    require(variable ? isData(variable) : std::ranges::find(kernels, name, &KernelDescription::name) == kernels.end());
    require(variable, CUDA_ERROR_NOT_FOUND);
    storeIfWanted(address, addressOf(module.data() + variable->offset));
    storeIfWanted(bytes, variable->size);
}

ENTRY(cuLibraryLoadData, CUlibrary &handle, const void *image, const CUjit_option *keys, void **values, unsigned count,
      const CUlibraryOption *options, void ** /*optionValues*/, unsigned optionCount) {
    require(image);
    handle = loadLibrary({count, keys, values}, {options, optionCount}, [&] { return loader::loadImage(image); });
}

ENTRY(cuLibraryLoadFromFile, CUlibrary &handle, const char *path, const CUjit_option *keys, void **values,
      unsigned count, const CUlibraryOption *options, void ** /*optionValues*/, unsigned optionCount) {
    require(path);
    handle = loadLibrary({count, keys, values}, {options, optionCount}, [&] { return loader::loadImageFile(path); });
}

// Queued launches keep the code and the variables alive, so there is nothing to wait for.
ENTRY(cuLibraryUnload, Library &library) {
    rejectIfUnsafe();
    library.destroy();
}

ENTRY(cuLibraryGetKernel, CUkernel &handle, Library &library, std::string_view name) {
    handle = library.kernel(findKernel(library.loaded(), name))->handle();
}

ENTRY(cuLibraryGetKernelCount, unsigned &count, Library &library) { count = library.kernelCount(); }

ENTRY(cuLibraryEnumerateKernels, CUkernel *handles, unsigned capacity, Library &library) {
    require(handles);
    for (size_t index = 0; index < std::min<size_t>(capacity, library.kernelCount()); ++index)
        handles[index] = library.kernel(index)->handle();
}

ENTRY(cuLibraryGetModule, CUmodule &handle, Library &library) {
    handle = library.moduleIn(Context::current().usable())->handle();
}

ENTRY(cuLibraryGetGlobal, CUdeviceptr *address, size_t *bytes, Library &library, std::string_view name) {
    cuModuleGetGlobal_v2Body(address, bytes, *library.moduleIn(Context::current().usable()), name);
}

ENTRY(cuLibraryGetManaged, CUdeviceptr *address, size_t *bytes, Library &library, std::string_view name) {
    require(address || bytes);
    const VariableDescription *variable = findVariable(library.description(), name);
    require(variable && variable->space == VariableSpace::Managed, CUDA_ERROR_NOT_FOUND);
    storeIfWanted(address, addressOf(library.sharedData->data() + variable->offset));
    storeIfWanted(bytes, variable->size);
}

// Unified functions came with compute capability 9.0, so no library that we load has one.
ENTRY(cuLibraryGetUnifiedFunction, void *& /*function*/, Library & /*library*/, std::string_view /*name*/) { reject(); }

ENTRY(cuLinkCreate_v2, Context &context, unsigned count, const CUjit_option *keys, void **values, CUlinkState &handle) {
    handle = LinkState::create(context, JitOptions(count, keys, values))->handle();
}

ENTRY(cuLinkAddData_v2, LinkState &link, CUjitInputType type, const void *data, size_t size, const char *name,
      unsigned count, const CUjit_option *keys, void **values) {
    checkInputType(type);
    require(data && size != 0);
    const std::string_view bytes(static_cast<const char *>(data), size);
    require(type != CU_JIT_INPUT_CUBIN || bytes.starts_with("\177ELF"), CUDA_ERROR_INVALID_IMAGE);
    link.run({count, keys, values}, CUDA_ERROR_INVALID_VALUE, [&] { link.linker.add(name ? name : "", bytes); });
}

ENTRY(cuLinkAddFile_v2, LinkState &link, CUjitInputType type, const char *path, unsigned count,
      const CUjit_option *keys, void **values) {
    checkInputType(type);
    require(path);
    link.run({count, keys, values}, CUDA_ERROR_INVALID_VALUE, [&] { link.linker.addFile(path); });
}

ENTRY(cuLinkComplete, LinkState &link, void *&image, size_t *size) {
    link.run({0, nullptr, nullptr}, CUDA_ERROR_INVALID_HANDLE, [&] { link.output = link.linker.complete(); });
    image = link.output.data();
    storeIfWanted(size, link.output.size());
}

ENTRY(cuLinkDestroy, LinkState &link) { link.destroy(); }

} // namespace microcuda::api

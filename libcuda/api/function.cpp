// What programs ask and set of functions and kernels, occupancy included.
#include "libcuda/api/entry.h"
#include "libcuda/core/module.h"

#include <algorithm>

namespace microcuda::api {
namespace {

void describeParameter(const KernelDescription &kernel, size_t index, size_t &offset, size_t *size) {
    require(index < kernel.parameters.size());
    offset = kernel.parameters[index].offset;
    storeIfWanted(size, kernel.parameters[index].size);
}

// A few calls take a null handle for a bad argument.
template <class Kind>
std::shared_ptr<Kind> getNonNull(typename Kind::Handle handle) {
    require(handle);
    return Kind::get(handle);
}

// The occupancy calls also take a CUkernel.
std::shared_ptr<Function> functionToFit(CUfunction handle) {
    return Function::named(handle, Context::current().usable());
}

void checkCacheConfig(CUfunc_cache config) { require(config <= CU_FUNC_CACHE_PREFER_EQUAL); }

} // namespace

ENTRY(cuFuncGetAttribute, int &value, CUfunction_attribute attribute, Function &function) {
    value = function.attribute(attribute);
}

ENTRY(cuFuncSetAttribute, Function &function, CUfunction_attribute attribute, int value) {
    function.settings.set(function.description, attribute, value);
}

// These two are preferences, which a driver is free to ignore.
ENTRY(cuFuncSetCacheConfig, Function & /*function*/, CUfunc_cache config) { checkCacheConfig(config); }

ENTRY(cuFuncSetSharedMemConfig, Function & /*function*/, CUsharedconfig config) {
    require(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

ENTRY(cuFuncGetModule, CUmodule &module, CUfunction handle) { module = getNonNull<Function>(handle)->module->handle(); }

ENTRY(cuFuncGetName, const char *&name, CUfunction handle) {
    name = getNonNull<Function>(handle)->description.name.c_str();
}

ENTRY(cuFuncGetParamInfo, CUfunction handle, size_t index, size_t &offset, size_t *size) {
    describeParameter(getNonNull<Function>(handle)->description, index, offset, size);
}

// Code depends on the block shape, so what is left of loading happens at each shape's first launch.
ENTRY(cuFuncIsLoaded, CUfunctionLoadingState &state, Function & /*function*/) {
    state = CU_FUNCTION_LOADING_STATE_LOADED;
}

ENTRY(cuFuncLoad, Function &function) { (void)findKernel(*function.module->code, function.description.name); }

ENTRY(cuKernelGetFunction, CUfunction &function, Kernel &kernel) {
    function = kernel.functionIn(Context::current().usable())->handle();
}

ENTRY(cuKernelGetLibrary, CUlibrary &handle, Kernel &kernel) {
    const std::shared_ptr<Library> library = kernel.library.lock();
    require(library, CUDA_ERROR_INVALID_HANDLE);
    handle = library->handle();
}

ENTRY(cuKernelGetName, const char *&name, CUkernel handle) {
    name = getNonNull<Kernel>(handle)->description().name.c_str();
}

ENTRY(cuKernelGetAttribute, int &value, CUfunction_attribute attribute, Kernel &kernel, Device /*device*/) {
    value = kernel.attribute(attribute);
}

ENTRY(cuKernelSetAttribute, CUfunction_attribute attribute, int value, Kernel &kernel, Device /*device*/) {
    kernel.settings.set(kernel.description(), attribute, value);
}

ENTRY(cuKernelSetCacheConfig, Kernel & /*kernel*/, CUfunc_cache config, Device /*device*/) { checkCacheConfig(config); }

ENTRY(cuKernelGetParamInfo, Context & /*context*/, CUkernel handle, size_t index, size_t &offset, size_t *size) {
    describeParameter(getNonNull<Kernel>(handle)->description(), index, offset, size);
}

ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int &blocks, CUfunction handle, int threads,
      size_t sharedBytes, unsigned flags) {
    const std::shared_ptr<Function> function = functionToFit(handle);
    requireFlags(flags, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    require(threads > 0);
    blocks = static_cast<int>(function->occupancy(threads, sharedBytes));
}

ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, int &blocks, CUfunction handle, int threads, size_t sharedBytes) {
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlagsBody(blocks, handle, threads, sharedBytes, 0);
}

// The largest block size among those that keep the most threads resident.
ENTRY(cuOccupancyMaxPotentialBlockSizeWithFlags, int &gridSize, int &blockSize, CUfunction handle,
      CUoccupancyB2DSize sharedBytesFor, size_t sharedBytes, int limit, unsigned flags) {
    const std::shared_ptr<Function> function = functionToFit(handle);
    requireFlags(flags, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    require(limit >= 0);
    const int largest = std::min(limit != 0 ? limit : INT32_MAX, static_cast<int>(function->maxThreads()));
    gridSize = blockSize = 0;
    for (int threads = largest, mostResident = 0; threads > 0; threads = (threads - 1) / McWarpSize * McWarpSize) {
        const auto blocks =
            static_cast<int>(function->occupancy(threads, sharedBytesFor ? sharedBytesFor(threads) : sharedBytes));
        if (blocks * threads <= mostResident)
            continue;
        mostResident = blocks * threads;
        gridSize = blocks * static_cast<int>(device::multiprocessors());
        blockSize = threads;
    }
}

ENTRY(cuOccupancyMaxPotentialBlockSize, int &gridSize, int &blockSize, CUfunction handle,
      CUoccupancyB2DSize sharedBytesFor, size_t sharedBytes, int limit) {
    cuOccupancyMaxPotentialBlockSizeWithFlagsBody(gridSize, blockSize, handle, sharedBytesFor, sharedBytes, limit, 0);
}

ENTRY(cuOccupancyAvailableDynamicSMemPerBlock, size_t &sharedBytes, CUfunction handle, int blocks, int threads) {
    const std::shared_ptr<Function> function = functionToFit(handle);
    const auto fits = [&](size_t bytes) { return std::cmp_greater_equal(function->occupancy(threads, bytes), blocks); };
    require(blocks > 0 && threads > 0 && fits(0));
    sharedBytes = 0;
    for (size_t step = std::bit_floor(device::optInSharedBytesPerBlock); step != 0; step /= 2)
        sharedBytes += fits(sharedBytes + step) ? step : 0;
}

} // namespace microcuda::api

// Stands in for NVIDIA's libcuda.so.1. It runs nothing, and prints what it is asked to load and launch.
// STAND_IN_SM is its device's architecture, or 0 for no device.
#include "libcuda/core/cuda_api.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string>

namespace {

CUcontext current = nullptr;

int architecture() {
    const char *text = std::getenv("STAND_IN_SM");
    return text ? static_cast<int>(std::strtol(text, nullptr, 10)) : 90;
}

// Handles point to their names.
template <class Handle>
CUresult give(Handle *handle, const char *name) {
    *handle = reinterpret_cast<Handle>(strdup(name));
    return CUDA_SUCCESS;
}

CUresult say(const std::string &line) {
    std::puts(line.c_str());
    std::fflush(stdout);
    return CUDA_SUCCESS;
}

std::string describe(const void *image) {
    const auto *text = static_cast<const char *>(image);
    if (std::strncmp(text, "\177ELF", 4) == 0)
        return "cubin sm_" + std::to_string(text[text[8] >= 8 ? 49 : 48]); // in e_flags, by ABI version
    return std::strstr(text, ".version") ? "ptx" : "other";
}

template <class Handle>
CUresult load(Handle *handle, const std::string &what) {
    say("load " + what);
    return give(handle, "");
}

// Every kernel takes one pointer.
CUresult parameter(size_t index, size_t *offset, size_t *size) {
    *offset = 0, *size = sizeof(void *);
    return index == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
#define EXPORT extern "C" [[gnu::visibility("default")]] CUresult

EXPORT cuInit(unsigned) { return architecture() != 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
EXPORT cuGetErrorName(CUresult, const char **name) { return give(name, "STAND_IN_ERROR"); }
EXPORT cuGetExportTable(const void **table, const CUuuid *) { return give(table, "the stand-in's table"); }
EXPORT cuGetProcAddress_v2(const char *name, void **function, int, cuuint64_t, CUdriverProcAddressQueryResult *) {
    // The newer names are those of a driver from the future.
    *function = std::strstr(name, "Newer") || dlsym(RTLD_DEFAULT, name) ? reinterpret_cast<void *>(&cuInit) : nullptr;
    return CUDA_SUCCESS;
}

EXPORT cuDeviceGetName(char *name, int size, CUdevice) { return std::snprintf(name, size, "Stand-in"), CUDA_SUCCESS; }
EXPORT cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice) {
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? architecture() / 10 : architecture() % 10;
    return CUDA_SUCCESS;
}
EXPORT cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return give(context, ""); }
EXPORT cuCtxSetCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }
EXPORT cuDevicePrimaryCtxRelease_v2(CUdevice) { return CUDA_SUCCESS; }
EXPORT cuCtxGetDevice(CUdevice *device) { return *device = 0, CUDA_SUCCESS; }
EXPORT cuCtxGetCurrent(CUcontext *context) { return *context = current, CUDA_SUCCESS; }
EXPORT cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *) { return CUDA_SUCCESS; }
EXPORT cuStreamCreate(CUstream *stream, unsigned) { return give(stream, ""); }
EXPORT cuStreamDestroy_v2(CUstream) { return CUDA_SUCCESS; }
EXPORT cuStreamWaitEvent(CUstream, CUevent, unsigned) { return CUDA_SUCCESS; }
EXPORT cuStreamGetCaptureInfo_v3(CUstream, CUstreamCaptureStatus *status, cuuint64_t *, CUgraph *, const CUgraphNode **,
                                 const CUgraphEdgeData **, size_t *) {
    return *status = CU_STREAM_CAPTURE_STATUS_NONE, CUDA_SUCCESS;
}
EXPORT cuEventCreate(CUevent *event, unsigned) { return give(event, ""); }
EXPORT cuEventRecord(CUevent, CUstream) { return CUDA_SUCCESS; }
EXPORT cuEventDestroy_v2(CUevent) { return CUDA_SUCCESS; }

// Every buffer has 256 bytes, and that for its identity.
EXPORT cuPointerGetAttribute(void *value, CUpointer_attribute, CUdeviceptr) {
    return *static_cast<uint64_t *>(value) = 256, CUDA_SUCCESS;
}
EXPORT cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *) { return give(pool, ""); }
EXPORT cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void *) { return CUDA_SUCCESS; }
EXPORT cuMemPoolDestroy(CUmemoryPool) { return CUDA_SUCCESS; }
EXPORT cuMemAllocFromPoolAsync(CUdeviceptr *pointer, size_t bytes, CUmemoryPool, CUstream) {
    return *pointer = 1, say("allocate " + std::to_string(bytes));
}
EXPORT cuMemFreeAsync(CUdeviceptr, CUstream) { return say("free"); }
EXPORT cuMemFree_v2(CUdeviceptr) { return CUDA_SUCCESS; }
EXPORT cuMemcpyHtoD_v2(CUdeviceptr, const void *, size_t) { return CUDA_SUCCESS; }
EXPORT cuMemsetD16Async(CUdeviceptr, unsigned short, size_t, CUstream) { return CUDA_SUCCESS; }
EXPORT cuMemsetD2D8_v2(CUdeviceptr, size_t, unsigned char, size_t, size_t) { return CUDA_SUCCESS; }
EXPORT cuDevicePrimaryCtxReset_v2(CUdevice) { return CUDA_SUCCESS; }

// For snapshots: the pointer that the tests pass lies in 16 bytes, each of which holds its own address.
EXPORT cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *bytes, CUdeviceptr address) {
    *start = 40, *bytes = 16;
    return address - *start < *bytes ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
EXPORT cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
    return std::iota(reinterpret_cast<char *>(to), reinterpret_cast<char *>(to + bytes), from), CUDA_SUCCESS;
}
EXPORT cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
EXPORT cuStreamIsCapturing(CUstream, CUstreamCaptureStatus *status) {
    return *status = CU_STREAM_CAPTURE_STATUS_NONE, CUDA_SUCCESS;
}
EXPORT cuStreamBeginCapture_v2(CUstream, CUstreamCaptureMode) { return CUDA_ERROR_NOT_SUPPORTED; }
EXPORT cuEventSynchronize(CUevent) { return CUDA_SUCCESS; }
EXPORT cuEventElapsedTime(float *milliseconds, CUevent, CUevent) { return *milliseconds = 2, CUDA_SUCCESS; }
EXPORT cuFuncGetName(const char **name, CUfunction function) {
    return *name = reinterpret_cast<const char *>(function), CUDA_SUCCESS;
}

EXPORT cuModuleLoad(CUmodule *module, const char *) { return load(module, "file"); }
EXPORT cuModuleLoadData(CUmodule *module, const void *image) { return load(module, describe(image)); }
EXPORT cuModuleLoadFatBinary(CUmodule *module, const void *image) { return load(module, describe(image)); }
EXPORT cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned, CUjit_option *, void **) {
    return load(module, describe(image));
}
EXPORT cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *, void **, unsigned, CUlibraryOption *,
                         void **, unsigned) {
    return load(library, describe(image));
}
EXPORT cuLibraryLoadFromFile(CUlibrary *library, const char *, CUjit_option *, void **, unsigned, CUlibraryOption *,
                             void **, unsigned) {
    return load(library, "file");
}

EXPORT cuLinkCreate_v2(unsigned, CUjit_option *, void **, CUlinkState *state) {
    return current ? give(state, "") : CUDA_ERROR_INVALID_CONTEXT;
}
EXPORT cuLinkAddData_v2(CUlinkState, CUjitInputType, void *image, size_t, const char *, unsigned, CUjit_option *,
                        void **) {
    return say("link " + describe(image));
}
EXPORT cuLinkAddFile_v2(CUlinkState, CUjitInputType, const char *, unsigned, CUjit_option *, void **) {
    return say("link file");
}
EXPORT cuLinkComplete(CUlinkState, void **image, size_t *size) {
    return *size = sizeof "linked", give(image, "linked");
}
EXPORT cuLinkDestroy(CUlinkState) { return CUDA_SUCCESS; }

EXPORT cuModuleGetFunction(CUfunction *function, CUmodule, const char *name) { return give(function, name); }
EXPORT cuLibraryGetKernel(CUkernel *kernel, CUlibrary, const char *name) { return give(kernel, name); }
EXPORT cuFuncGetParamInfo(CUfunction, size_t index, size_t *at, size_t *size) { return parameter(index, at, size); }
EXPORT cuKernelGetParamInfo(CUkernel, size_t index, size_t *at, size_t *size) { return parameter(index, at, size); }
EXPORT cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **) {
    if (*static_cast<CUdeviceptr *>(parameters[0]) != 42) // what the tests pass
        return CUDA_ERROR_INVALID_VALUE;
    return say(std::string("launch ") + reinterpret_cast<const char *>(function) + " " +
               std::to_string(config->gridDimX) + "x" + std::to_string(config->blockDimX) +
               (config->numAttrs != 0 ? " with attributes" : ""));
}
EXPORT cuLaunchKernel(CUfunction function, unsigned grid, unsigned, unsigned, unsigned block, unsigned, unsigned,
                      unsigned, CUstream, void **parameters, void **) {
    const CUlaunchConfig config = {.gridDimX = grid, .blockDimX = block};
    return cuLaunchKernelEx(&config, function, parameters, nullptr);
}
EXPORT cuLaunchCooperativeKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 CUstream, void **) {
    return say("launch cooperatively");
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)

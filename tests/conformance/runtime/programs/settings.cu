// What a program can ask of, and set on, devices, pools, streams and functions; good requests and bad.
#include "check.h"

#include <cstring>
#include <cuda_profiler_api.h>

__global__ void scale(float *data, float factor, char flag) { data[threadIdx.x] *= factor + flag; }

void note(cudaStream_t, cudaError_t status, void *seen) { *static_cast<int *>(seen) = 100 + status; }

void devices() {
    int device = 9, value = 9, list[9999] = {0, 0, 99};
    char bus[32];
    cudaDeviceProp wanted = {};
    wanted.major = 7;
    SHOW(cudaSetValidDevices(list, 1));
    SHOW(cudaSetValidDevices(list, 9999));
    SHOW(cudaSetValidDevices(list + 2, 1));
    SHOW(cudaSetValidDevices(nullptr, 0));
    SHOW(cudaChooseDevice(&device, &wanted));
    SHOW(cudaChooseDevice(nullptr, &wanted));
    SHOW(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
    SHOW(cudaDeviceGetByPCIBusId(&value, bus));
    printf("devices %d %d\n", device, value);
    SHOW(cudaDeviceGetPCIBusId(bus, sizeof bus, 99));
    SHOW(cudaDeviceGetByPCIBusId(&value, "nonsense"));
    SHOW(cudaDeviceGetAttribute(&value, cudaDeviceAttr(9999), 0));
    SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, -1));
    SHOW(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
    SHOW(cudaGetDeviceCount(nullptr));
    SHOW(cudaDriverGetVersion(nullptr));
    cudaFuncCache cache;
    SHOW(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    SHOW(cudaDeviceSetCacheConfig(cudaFuncCache(9)));
    SHOW(cudaDeviceGetCacheConfig(&cache));
    cudaSharedMemConfig banks;
    SHOW(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte));
    SHOW(cudaDeviceGetSharedMemConfig(&banks));
    printf("cache %d, banks %d\n", cache, banks);
    size_t size = 0;
    SHOW(cudaDeviceGetLimit(&size, cudaLimit(99)));
    SHOW(cudaDeviceSetLimit(cudaLimit(99), 1));
    SHOW(cudaDeviceGetLimit(&size, cudaLimitDevRuntimePendingLaunchCount));
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    SHOW(cudaDeviceGetTexture1DLinearMaxWidth(&size, &format, 99));
    SHOW(cudaCtxResetPersistingL2Cache());
    SHOW(cudaProfilerStart());
    SHOW(cudaProfilerStop());
    void *function = nullptr;
    cudaDriverEntryPointQueryResult status;
    SHOW(cudaGetDriverEntryPoint("cuMemAlloc", &function, cudaEnableDefault, &status));
    printf("found %d, status %d\n", function != nullptr, status);
    SHOW(cudaGetDriverEntryPoint("cuNothing", &function, cudaEnableDefault, &status));
    printf("found %d, status %d\n", function != nullptr, status);
    SHOW(cudaGetDriverEntryPoint("cuNothing", &function, cudaEnableDefault));
    SHOW(cudaGetDriverEntryPointByVersion("cuMemAllocAsync", &function, 10000, cudaEnableDefault, &status));
    printf("found %d, status %d\n", function != nullptr, status);
    SHOW(cudaGetDriverEntryPointByVersion("cuMemAlloc", &function, 99000, cudaEnableDefault, &status));
}

void pools() {
    cudaMemPool_t standard, made, current;
    cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, device};
    CHECK(cudaDeviceGetDefaultMemPool(&standard, 0));
    CHECK(cudaMemPoolCreate(&made, &properties));
    SHOW(cudaDeviceSetMemPool(0, made));
    SHOW(cudaMemGetMemPool(&current, &device, cudaMemAllocationTypePinned));
    printf("current is ours %d\n", current == made);
    void *pointer;
    unsigned long long used = 0;
    CHECK(cudaMallocAsync(&pointer, 4096, 0));
    CHECK(cudaMemPoolGetAttribute(made, cudaMemPoolAttrUsedMemCurrent, &used));
    printf("used %llu\n", used);
    SHOW(cudaFree(pointer));
    SHOW(cudaMemSetMemPool(&device, cudaMemAllocationTypePinned, standard));
    SHOW(cudaDeviceGetMemPool(&current, 0));
    SHOW(cudaMemGetDefaultMemPool(&made, &device, cudaMemAllocationTypePinned));
    printf("standard again %d %d\n", current == standard, made == standard);
    cudaMemAccessFlags flags;
    cudaMemAccessDesc access = {device, cudaMemAccessFlagsProtNone};
    SHOW(cudaMemPoolGetAccess(&flags, standard, &device));
    printf("access %d\n", flags);
    SHOW(cudaMemPoolSetAccess(standard, &access, 1));
    SHOW(cudaMemPoolDestroy(standard));
    SHOW(cudaDeviceGetDefaultMemPool(&current, 99));
    SHOW(cudaDeviceGetMemPool(&current, 99));
    SHOW(cudaDeviceSetMemPool(99, standard));
    properties.location.id = 99;
    SHOW(cudaMemPoolCreate(&made, &properties));
}

void streams() {
    cudaStream_t first, second;
    cudaEvent_t event;
    cudaStreamAttrValue value = {};
    int seen = 0, device = 9, priority = 9;
    SHOW(cudaStreamCreateWithFlags(&first, 8));
    SHOW(cudaStreamCreate(nullptr));
    CHECK(cudaStreamCreateWithPriority(&first, cudaStreamDefault, -1));
    CHECK(cudaStreamCreate(&second));
    value.syncPolicy = cudaSyncPolicyYield;
    SHOW(cudaStreamSetAttribute(first, cudaLaunchAttributeSynchronizationPolicy, &value));
    SHOW(cudaStreamSetAttribute(first, cudaLaunchAttributeCooperative, &value));
    SHOW(cudaStreamCopyAttributes(second, first));
    value = {};
    SHOW(cudaStreamGetAttribute(second, cudaLaunchAttributeSynchronizationPolicy, &value));
    SHOW(cudaStreamGetPriority(second, &priority));
    SHOW(cudaStreamGetDevice(second, &device));
    SHOW(cudaStreamAddCallback(first, note, &seen, 0));
    SHOW(cudaStreamAddCallback(first, note, &seen, 1));
    SHOW(cudaStreamAddCallback(first, nullptr, &seen, 0));
    SHOW(cudaLaunchHostFunc(first, nullptr, &seen));
    CHECK(cudaStreamSynchronize(first));
    printf("policy %d, priority %d, device %d, seen %d\n", value.syncPolicy, priority, device, seen);
    SHOW(cudaStreamDestroy(0));
    SHOW(cudaStreamDestroy(cudaStreamPerThread));
    SHOW(cudaEventCreateWithFlags(&event, cudaEventInterprocess));
    SHOW(cudaEventCreateWithFlags(&event, 64));
    CHECK(cudaEventCreateWithFlags(&event, cudaEventBlockingSync));
    SHOW(cudaEventRecordWithFlags(event, first, cudaEventRecordDefault));
    SHOW(cudaEventRecordWithFlags(event, first, cudaEventRecordExternal));
    SHOW(cudaStreamWaitEvent(second, event, 7));
    SHOW(cudaEventElapsedTime(nullptr, event, event));
    SHOW(cudaEventRecord(nullptr));
    SHOW(cudaEventQuery(nullptr));
    SHOW(cudaEventDestroy(nullptr));
    SHOW(cudaStreamWaitEvent(second, nullptr));
    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    SHOW(cudaGraphLaunch(nullptr, first));
    SHOW(cudaGraphDestroy(nullptr));
}

void functions() {
    size_t offset = 0, size = 0;
    int blocks = 0;
    const char *name = "";
    cudaFuncAttributes attributes;
    SHOW(cudaFuncGetName(&name, scale));
    SHOW(cudaFuncGetParamInfo((const void *)scale, 2, &offset, &size));
    printf("%s: %zu bytes at %zu\n", name, size, offset);
    SHOW(cudaFuncGetParamInfo((const void *)scale, 3, &offset, &size));
    SHOW(cudaFuncSetSharedMemConfig((const void *)scale, cudaSharedMemBankSizeFourByte));
    SHOW(cudaFuncSetCacheConfig(scale, cudaFuncCache(9)));
    SHOW(cudaFuncSetAttribute(scale, cudaFuncAttribute(0), 1));
    SHOW(cudaFuncSetAttribute(scale, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    SHOW(cudaFuncGetAttributes(&attributes, (const void *)nullptr));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, scale, 128, 0, 1));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, scale, 128, 0, 2));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale, 0, 0));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale, 2048, 0));
    printf("blocks %d\n", blocks);
    SHOW(cudaLaunchKernel((const void *)scale, 1, 1, nullptr));
    SHOW(cudaLaunchKernel((const void *)nullptr, 1, 1, nullptr));
    SHOW(cudaGetSymbolSize(&size, (const void *)scale));
}

void libraries() {
    const char *text = ".version 8.0\n.target sm_75\n.address_size 64\n"
                       ".visible .global .attribute(.managed) .u32 answer = 42;\n"
                       ".visible .entry one() { ret; }\n.visible .entry two() { ret; }\n";
    cudaLibrary_t library;
    cudaKernel_t kernels[2];
    unsigned count = 0;
    int *answer;
    size_t size;
    SHOW(cudaLibraryLoadFromFile(&library, "/no/such/file", nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cudaLibraryLoadData(&library, text, nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cudaLibraryGetKernelCount(&count, library));
    CHECK(cudaLibraryEnumerateKernels(kernels, 2, library));
    CHECK(cudaLibraryGetManaged((void **)&answer, &size, library, "answer"));
    printf("%u kernels, %d in %zu bytes\n", count, *answer, size);
    SHOW(cudaLaunchKernel((const void *)kernels[1], 1, 1, nullptr));
    SHOW(cudaLibraryGetKernel(kernels, library, "three"));
    SHOW(cudaLibraryGetGlobal((void **)&answer, &size, library, "question"));
    SHOW(cudaLibraryGetManaged((void **)&answer, &size, library, "question"));
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaLibraryUnload(library));
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    devices();
    pools();
    streams();
    functions();
    libraries();
}

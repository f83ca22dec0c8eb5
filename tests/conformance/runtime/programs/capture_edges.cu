// Which calls a capture takes, which it ignores, and which end it.
#include "check.h"

#include <functional>

__device__ int symbol;
__global__ void touch(int *value) { ++*value; }

cudaStream_t stream;
int *device, *pinned, *managed, pageable;
cudaArray_t array;
cudaEvent_t event;
cudaGraphExec_t instance;

void during(const char *text, const std::function<cudaError_t()> &call) {
    cudaGraph_t graph = nullptr;
    size_t nodes = 0;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const cudaError_t result = call(), end = cudaStreamEndCapture(stream, &graph);
    if (graph) CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
    printf("%s: %s, then %s with %zu nodes\n", text, cudaGetErrorName(result), cudaGetErrorName(end), nodes);
    cudaGetLastError();
}
#define DURING(...) during(#__VA_ARGS__, [&] { return __VA_ARGS__; })

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&device, 4096));
    CHECK(cudaMallocHost(&pinned, 4096));
    CHECK(cudaMallocManaged(&managed, 4096));
    CHECK(cudaEventCreate(&event));
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    CHECK(cudaMallocArray(&array, &format, 8, 8, cudaArraySurfaceLoadStore));
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphInstantiate(&instance, graph));
    void *pointer, *arguments[] = {&device};
    size_t size;
    int number;
    unsigned flags;
    cudaStream_t other;
    cudaEvent_t another;
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    cudaPointerAttributes kind;
    cudaTextureObject_t texture;
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    cudaTextureDesc sampler = {};
    cudaSurfaceObject_t surface;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    CHECK(cudaCreateSurfaceObject(&surface, &resource));
    cudaMipmappedArray_t mipmap;
    CHECK(cudaMallocMipmappedArray(&mipmap, &format, make_cudaExtent(8, 8, 0), 2));
    cudaGraph_t clone;
    cudaGraphExecUpdateResultInfo update;
    cudaMemcpy3DPeerParms peer = {};
    peer.srcPtr = make_cudaPitchedPtr(device, 8, 8, 2), peer.dstPtr = make_cudaPitchedPtr(device + 8, 8, 8, 2);
    peer.extent = make_cudaExtent(8, 2, 1);
    cudaMemPool_t pool, made;
    cudaMemPoolProps poolProperties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice}};
    CHECK(cudaMemPoolCreate(&pool, &poolProperties));
    const char *text = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry one() { ret; }\n";
    cudaLibrary_t library, loaded;
    CHECK(cudaLibraryLoadData(&library, text, nullptr, nullptr, 0, nullptr, nullptr, 0));

    DURING(cudaLaunchKernel(touch, 1, 1, arguments, 0, stream));
    DURING(cudaLaunchKernel(touch, 1, 1, arguments, 0, 0));
    DURING(cudaLaunchKernel(touch, 0, 1, arguments, 0, stream));
    DURING(cudaLaunchCooperativeKernel(touch, 1, 1, arguments, 0, stream));
    DURING(cudaMemcpyAsync(device, &pageable, 4, cudaMemcpyHostToDevice, stream));
    DURING(cudaMemcpyAsync(&pageable, device, 4, cudaMemcpyDeviceToHost, stream));
    DURING(cudaMemcpyAsync(&pageable, pinned, 4, cudaMemcpyHostToHost, stream));
    DURING(cudaMemcpyAsync(device, pinned, 0, cudaMemcpyDefault, stream));
    DURING(cudaMemcpyToSymbolAsync(symbol, pinned, 4, 0, cudaMemcpyHostToDevice, stream));
    DURING(cudaMemcpy2DToArrayAsync(array, 0, 0, device, 32, 32, 8, cudaMemcpyDeviceToDevice, stream));
    DURING(cudaMemcpyPeerAsync(device, 0, device + 8, 0, 4, stream));
    DURING(cudaMemsetAsync(device, 0, 0, stream));
    DURING(cudaMemset2DAsync(device, 64, 0, 8, 4, stream));
    DURING(cudaMemset3DAsync(make_cudaPitchedPtr(device, 32, 32, 4), 0, make_cudaExtent(32, 4, 2), stream));
    DURING(cudaMemcpy(device, pinned, 4, cudaMemcpyHostToDevice));
    DURING(cudaMemset(device, 0, 4));
    DURING(cudaMemcpyToSymbol(symbol, pinned, 4));
    DURING(cudaMemPrefetchAsync(managed, 4, {cudaMemLocationTypeDevice, 0}, 0, stream));
    DURING(cudaMemAdvise(managed, 4, cudaMemAdviseSetReadMostly, {cudaMemLocationTypeDevice, 0}));
    DURING(cudaMalloc(&pointer, 4));
    DURING(cudaMallocHost(&pointer, 4));
    DURING(cudaMallocManaged(&pointer, 4));
    DURING(cudaMallocAsync(&pointer, 4, stream));
    DURING(cudaFreeAsync(device, stream));
    DURING(cudaFree(nullptr));
    DURING(cudaMemGetInfo(&size, &size));
    DURING(cudaPointerGetAttributes(&kind, device));
    DURING(cudaGetSymbolAddress(&pointer, symbol));
    DURING(cudaGetDeviceProperties(&properties, 0));
    DURING(cudaSetDevice(0));
    DURING(cudaFuncGetAttributes(&attributes, touch));
    DURING(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    DURING(cudaDestroyTextureObject(texture));
    DURING(cudaStreamCreate(&other));
    DURING(cudaStreamSynchronize(other));
    DURING(cudaStreamQuery(other));
    DURING(cudaStreamDestroy(other));
    DURING(cudaStreamGetFlags(stream, &flags));
    DURING(cudaStreamGetPriority(stream, &number));
    DURING(cudaStreamGetDevice(stream, &number));
    DURING(cudaEventCreate(&another));
    DURING(cudaEventQuery(another));
    DURING(cudaEventSynchronize(another));
    DURING(cudaStreamWaitEvent(stream, another));
    DURING(cudaEventDestroy(another));
    DURING(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
    DURING(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal));
    DURING(cudaGraphLaunch(instance, stream));
    DURING(cudaGraphUpload(instance, stream));
    DURING(cudaGraphInstantiate(&instance, graph));
    DURING(cudaGraphExecUpdate(instance, graph, &update));
    DURING(cudaGraphExecDestroy(instance));
    DURING(cudaGraphClone(&clone, graph));
    DURING(cudaGraphDestroy(graph));
    DURING(cudaDeviceGraphMemTrim(0));
    DURING(cudaCreateSurfaceObject(&surface, &resource));
    DURING(cudaDestroySurfaceObject(surface));
    DURING(cudaFreeMipmappedArray(mipmap));
    DURING(cudaHostRegister(&pageable, 4, 0));
    DURING(cudaFreeHost(pinned));
    DURING(cudaMemRangeGetAttribute(&number, 4, cudaMemRangeAttributeReadMostly, managed, 4));
    DURING(cudaStreamAttachMemAsync(stream, managed));
    DURING(cudaMemcpy3DPeerAsync(&peer, stream));
    DURING(cudaMemPoolCreate(&made, &poolProperties));
    DURING(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &size));
    DURING(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &size));
    DURING(cudaMemPoolDestroy(pool));
    DURING(cudaDeviceSetCacheConfig(cudaFuncCachePreferNone));
    DURING(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    DURING(cudaFuncSetAttribute(touch, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024));
    DURING(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, touch, 32, 0));
    DURING(cudaLibraryLoadData(&loaded, text, nullptr, nullptr, 0, nullptr, nullptr, 0));
    DURING(cudaLibraryUnload(library));
    DURING(cudaFreeArray(array));
    DURING(cudaDeviceSynchronize());
}

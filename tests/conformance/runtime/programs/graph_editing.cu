// Builds graphs from every kind of node, and then reads, changes and takes them apart.
#include "check.h"

#include <atomic>
#include <thread>

__device__ int table[4] = {1, 2, 3, 4};

__global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }

void count(void *counter) { ++*static_cast<std::atomic<int> *>(counter); }

cudaStream_t stream;

void run(const char *what, cudaGraphExec_t instance, const int *values) {
    CHECK(cudaGraphLaunch(instance, stream));
    CHECK(cudaStreamSynchronize(stream));
    const std::vector<int> got = download(values, 4);
    printf("%s: %d %d %d %d\n", what, got[0], got[1], got[2], got[3]);
}

cudaGraph_t adding(int *values, int amount) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    add<<<1, 4, 0, stream>>>(values, amount);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

void editing() {
    int *values = upload(std::vector<int>(8)), host[4] = {9, 8, 7, 6};
    std::atomic<int> first{0}, second{0};
    cudaEvent_t events[2];
    for (cudaEvent_t &event : events) CHECK(cudaEventCreate(&event));
    cudaGraph_t graph, inner;
    cudaGraphNode_t empty, fill, copy, child, call, record, wait, found[4];
    cudaMemsetParams memset = {values, 0, 5, 4, 4, 1};
    cudaHostNodeParams function = {count, &first};
    cudaMemcpy3DParms box = {};
    box.srcPtr = make_cudaPitchedPtr(host, 8, 8, 1), box.dstPtr = make_cudaPitchedPtr(values, 8, 8, 1);
    box.extent = make_cudaExtent(8, 1, 1), box.kind = cudaMemcpyHostToDevice;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddEmptyNode(&empty, graph, nullptr, 0));
    CHECK(cudaGraphAddMemsetNode(&fill, graph, &empty, 1, &memset));
    CHECK(cudaGraphAddMemcpyNode(&copy, graph, &fill, 1, &box));
    CHECK(cudaGraphAddChildGraphNode(&child, graph, &copy, 1, adding(values, 10)));
    CHECK(cudaGraphAddHostNode(&call, graph, &child, 1, &function));
    CHECK(cudaGraphAddEventRecordNode(&record, graph, &call, 1, events[0]));
    CHECK(cudaGraphAddEventWaitNode(&wait, graph, &record, 1, events[1]));
    cudaGraphInstantiateParams request = {cudaGraphInstantiateFlagUpload, stream};
    cudaGraphExec_t instance;
    CHECK(cudaGraphInstantiateWithParams(&instance, graph, &request));
    unsigned long long flags = 99;
    CHECK(cudaGraphExecGetFlags(instance, &flags));
    printf("result %d, flags %llu\n", request.result_out, flags);
    run("as built", instance, values);

    memset.value = 6, function.userData = &second;
    SHOW(cudaGraphExecMemsetNodeSetParams(instance, fill, &memset));
    SHOW(cudaGraphExecHostNodeSetParams(instance, call, &function));
    SHOW(cudaGraphExecChildGraphNodeSetParams(instance, child, adding(values, 20)));
    SHOW(cudaGraphExecMemcpyNodeSetParams1D(instance, copy, values + 1, host + 2, 4, cudaMemcpyHostToDevice));
    SHOW(cudaGraphExecEventRecordNodeSetEvent(instance, record, events[1]));
    SHOW(cudaGraphExecEventWaitNodeSetEvent(instance, wait, events[1]));
    run("instance changed", instance, values);
    printf("calls %d %d\n", first.load(), second.load());
    SHOW(cudaGraphExecMemcpyNodeSetParams(instance, copy, &box));
    SHOW(cudaGraphExecMemcpyNodeSetParams1D(instance, copy, values, host, 0, cudaMemcpyHostToDevice));
    SHOW(cudaGraphExecMemcpyNodeSetParams1D(instance, fill, values, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaGraphExecMemsetNodeSetParams(instance, copy, &memset));
    SHOW(cudaGraphExecHostNodeSetParams(instance, call, nullptr));
    unsigned enabled = 9;
    SHOW(cudaGraphNodeGetEnabled(instance, fill, &enabled));
    SHOW(cudaGraphNodeGetEnabled(instance, call, &enabled));
    printf("enabled %u\n", enabled);

    SHOW(cudaGraphMemcpyNodeSetParamsFromSymbol(copy, values, table, 8, 8, cudaMemcpyDeviceToDevice));
    SHOW(cudaGraphMemcpyNodeSetParamsFromSymbol(copy, values, table, 12, 8, cudaMemcpyDeviceToDevice));
    SHOW(cudaGraphMemcpyNodeSetParamsToSymbol(copy, host, values, 4, 0, cudaMemcpyDeviceToDevice));
    SHOW(cudaGraphMemcpyNodeSetParams1D(copy, values, host, 4, cudaMemcpyKind(9)));
    SHOW(cudaGraphMemsetNodeSetParams(fill, &memset));
    SHOW(cudaGraphHostNodeSetParams(call, &function));
    SHOW(cudaGraphEventRecordNodeSetEvent(record, events[1]));
    SHOW(cudaGraphEventWaitNodeSetEvent(record, events[1]));
    cudaEvent_t event;
    memset = {}, function = {};
    CHECK(cudaGraphEventRecordNodeGetEvent(record, &event));
    CHECK(cudaGraphMemsetNodeGetParams(fill, &memset));
    CHECK(cudaGraphHostNodeGetParams(call, &function));
    CHECK(cudaGraphMemcpyNodeGetParams(copy, &box));
    printf("event %d, value %u, data %d, copy of %zu, kind %d\n", event == events[1], memset.value,
           function.userData == &second, box.extent.width, box.kind);

    size_t size = 1;
    cudaGraphNode_t kernel;
    cudaLaunchAttributeValue value = {};
    CHECK(cudaGraphChildGraphNodeGetGraph(child, &inner));
    CHECK(cudaGraphGetNodes(inner, &kernel, &size));
    value.priority = -1;
    SHOW(cudaGraphKernelNodeSetAttribute(kernel, cudaLaunchAttributePriority, &value));
    value = {};
    SHOW(cudaGraphKernelNodeGetAttribute(kernel, cudaLaunchAttributePriority, &value));
    printf("priority %d\n", value.priority);
    SHOW(cudaGraphKernelNodeGetAttribute(fill, cudaLaunchAttributePriority, &value));
    SHOW(cudaGraphKernelNodeCopyAttributes(kernel, fill));
    int amount = 30;
    void *arguments[] = {&values, &amount};
    cudaGraphNodeParams any = {cudaGraphNodeTypeKernel};
    any.kernel.func = (void *)add, any.kernel.gridDim = dim3(1), any.kernel.blockDim = dim3(3);
    any.kernel.kernelParams = arguments;
    SHOW(cudaGraphNodeSetParams(kernel, &any));
    SHOW(cudaGraphNodeSetParams(fill, &any));

    SHOW(cudaGraphRemoveDependencies(graph, &record, &wait, nullptr, 1));
    SHOW(cudaGraphRemoveDependencies(graph, &record, &wait, nullptr, 1));
    SHOW(cudaGraphDestroyNode(wait));
    SHOW(cudaGraphDestroyNode(empty));
    for (cudaGraphNode_t node : {fill, child, record}) {
        size_t before = 4, after = 4;
        CHECK(cudaGraphNodeGetDependencies(node, found, nullptr, &before));
        CHECK(cudaGraphNodeGetDependentNodes(node, found, nullptr, &after));
        printf("%zu before, %zu after\n", before, after);
    }
    cudaGraphExecUpdateResultInfo info;
    SHOW(cudaGraphExecUpdate(instance, graph, &info));
    printf("update %d\n", info.result);
    CHECK(cudaGraphInstantiate(&instance, graph));
    run("graph changed", instance, values);
    SHOW(cudaGraphDebugDotPrint(graph, "/dev/null", cudaGraphDebugDotFlagsVerbose));
}

void memory() {
    int *out = upload(std::vector<int>(4));
    cudaGraph_t graph, clone;
    cudaGraphNode_t allocate, fill, copy, release;
    cudaMemAllocNodeParams request = {}, read = {};
    request.poolProps.allocType = cudaMemAllocationTypePinned;
    request.poolProps.location = {cudaMemLocationTypeDevice, 0};
    request.bytesize = 16;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddMemAllocNode(&allocate, graph, nullptr, 0, &request));
    cudaMemsetParams memset = {request.dptr, 0, 3, 4, 4, 1};
    CHECK(cudaGraphAddMemsetNode(&fill, graph, &allocate, 1, &memset));
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &fill, 1, out, request.dptr, 16, cudaMemcpyDefault));
    SHOW(cudaGraphAddMemFreeNode(&release, graph, &copy, 1, out));
    CHECK(cudaGraphAddMemFreeNode(&release, graph, &copy, 1, request.dptr));
    void *freed = nullptr;
    CHECK(cudaGraphMemAllocNodeGetParams(allocate, &read));
    CHECK(cudaGraphMemFreeNodeGetParams(release, &freed));
    printf("%zu bytes, same %d %d\n", read.bytesize, read.dptr == request.dptr, freed == request.dptr);
    SHOW(cudaGraphClone(&clone, graph));
    cudaGraphExec_t instance;
    CHECK(cudaGraphInstantiate(&instance, graph));
    run("own memory", instance, out);
    unsigned long long bytes = 0;
    CHECK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &bytes));
    printf("reserved %d\n", bytes >= 16);
    SHOW(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &bytes));
    SHOW(cudaDeviceGetGraphMemAttribute(7, cudaGraphMemAttrReservedMemHigh, &bytes));
    SHOW(cudaDeviceGraphMemTrim(0));
    SHOW(cudaDeviceGraphMemTrim(7));
}

void captureIntoGraph() {
    int *values = upload(std::vector<int>(4));
    cudaGraph_t graph = adding(values, 1), ended;
    cudaGraphNode_t first;
    size_t size = 1;
    CHECK(cudaGraphGetNodes(graph, &first, &size));
    CHECK(cudaStreamBeginCaptureToGraph(stream, graph, &first, nullptr, 1, cudaStreamCaptureModeGlobal));
    add<<<1, 2, 0, stream>>>(values, 2);
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
    void *scratch;
    SHOW(cudaMalloc(&scratch, 16));
    SHOW(cudaFree(scratch));
    CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
    SHOW(cudaStreamUpdateCaptureDependencies(stream, &first, nullptr, 1, cudaStreamSetCaptureDependencies));
    add<<<1, 2, 0, stream>>>(values + 2, 4);
    CHECK(cudaStreamEndCapture(stream, &ended));
    CHECK(cudaGraphNodeGetDependentNodes(first, nullptr, nullptr, &size));
    printf("mode %d, same graph %d, %zu dependents\n", mode, ended == graph, size);

    static std::atomic<int> destroyed{0};
    cudaUserObject_t object;
    SHOW(cudaUserObjectCreate(&object, &destroyed, count, 1, 0));
    CHECK(cudaUserObjectCreate(&object, &destroyed, count, 1, cudaUserObjectNoDestructorSync));
    CHECK(cudaUserObjectRetain(object, 2));
    CHECK(cudaGraphRetainUserObject(graph, object, 2, cudaGraphUserObjectMove));
    CHECK(cudaGraphReleaseUserObject(graph, object, 1));
    CHECK(cudaUserObjectRelease(object, 1));
    cudaGraphExec_t instance;
    CHECK(cudaGraphInstantiate(&instance, graph));
    CHECK(cudaGraphDestroy(graph));
    run("captured into a graph", instance, values);
    printf("destroyed %d\n", destroyed.load());
    CHECK(cudaGraphExecDestroy(instance));
    CHECK(cudaDeviceSynchronize());
    while (destroyed == 0) std::this_thread::yield();
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    CHECK(cudaStreamCreate(&stream));
    editing();
    memory();
    captureIntoGraph();
}

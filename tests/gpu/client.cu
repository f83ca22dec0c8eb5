// Launches `fill` in every way, and prints each way in which it did not get what it should, and then "done". With an
// argument it expects the override in fill.cu.
#include <cstdio>
#include <cstdlib>
#include <functional>

extern "C" __global__ void fill(unsigned *data) { data[1 + threadIdx.x] = 100 + data[0] + threadIdx.x; }

__global__ void setKey(unsigned *data, unsigned key) { data[0] = key; }

static bool isOverridden;

#define CHECK(call)                                                                                                    \
    if (const cudaError_t error = (call)) {                                                                            \
        std::fprintf(stderr, "line %d failed\n", __LINE__);                                                            \
        std::printf("error %d\n", error);                                                                              \
        std::exit(0);                                                                                                  \
    }

static void expectValue(const char *way, unsigned *data, unsigned wanted) {
    unsigned last = 0;
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&last, data + 32, sizeof last, cudaMemcpyDeviceToHost));
    CHECK(cudaMemset(data + 1, 0, 32 * sizeof last));
    CHECK(cudaDeviceSynchronize());
    if (last != wanted)
        std::printf("%s: %u, not %u\n", way, last, wanted);
}

static void expect(const char *way, unsigned *data, unsigned key) {
    expectValue(way, data, isOverridden ? 2 * (1000 + key + 31) + 1 : 100 + key + 31);
}

static unsigned *allocate(unsigned key) {
    unsigned *data = nullptr;
    CHECK(cudaMalloc(&data, 33 * sizeof key));
    CHECK(cudaMemset(data + 1, 0, 32 * sizeof key));
    setKey<<<1, 1>>>(data, key);
    CHECK(cudaGetLastError());
    return data;
}

static cudaGraphExec_t instanceOf(cudaGraph_t graph) {
    cudaGraphExec_t instance = nullptr;
    CHECK(cudaGraphInstantiate(&instance, graph));
    return instance;
}

static cudaGraph_t capture(cudaStream_t stream, const std::function<void()> &work) {
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void reuse(cudaStream_t stream) {
    unsigned *data = allocate(1), key = 3;
    const auto run = [&](const char *way, unsigned expected) {
        fill<<<1, 32, 0, stream>>>(data);
        expect(way, data, expected);
    };
    run("first launch", 1);
    setKey<<<1, 1>>>(data, 2); // a kernel's write goes unnoticed, which shows that the result is reused
    run("second launch", isOverridden ? 1 : 2);
    fill<<<1, 32>>>(data);
    expect("another stream", data, isOverridden ? 1 : 2);

    CHECK(cudaMemcpy(data, &key, sizeof key, cudaMemcpyHostToDevice));
    run("after a copy", 3);
    CHECK(cudaMemsetAsync(data, 4, 1, stream));
    run("after a memset", 4);
    CHECK(cudaMemcpy2DAsync(data, 4, &key, 4, 4, 1, cudaMemcpyDefault, stream));
    run("after a 2D copy", 3);
    CHECK(cudaGraphLaunch(instanceOf(capture(stream, [&] { cudaMemsetAsync(data, 5, 1, stream); })), stream));
    run("after a graph's memset", 5);
    CHECK(cudaFree(data));
    data = allocate(6);
    run("in a new buffer", 6);
}

static void launchForms(cudaStream_t stream) {
    unsigned *data = allocate(7);
    void *arguments[] = {&data};
    CHECK(cudaLaunchCooperativeKernel(fill, 1, 32, arguments, 0, stream));
    expect("cooperative", data, 7);

    cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributePriority}, {cudaLaunchAttributeLaunchCompletionEvent}};
    CHECK(cudaEventCreateWithFlags(&attributes[1].val.launchCompletionEvent.event, cudaEventDisableTiming));
    const cudaLaunchConfig_t config = {1, 32, 0, stream, attributes, 2};
    CHECK(cudaLaunchKernelEx(&config, fill, data));
    expect("with attributes", data, 7);

    CHECK(cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
    fill<<<1, 32, 64 << 10, stream>>>(data);
    expect("with much shared memory", data, 7);
}

static void captures(cudaStream_t stream) {
    unsigned *data = allocate(8);
    for (int round = 0; round < 3; ++round) {
        cudaGraph_t clone = nullptr, graph = capture(stream, [&] { fill<<<1, 32, 0, stream>>>(data); });
        expectValue("only captured", data, 0);
        CHECK(cudaGraphClone(&clone, graph));
        CHECK(cudaGraphDestroy(graph));
        const cudaGraphExec_t instance = instanceOf(clone);
        CHECK(cudaGraphDestroy(clone));
        CHECK(cudaGraphLaunch(instance, stream));
        expect("replayed", data, 8);
        CHECK(cudaGraphExecDestroy(instance));
    }
}

// A memset of the key, `fill`, and a copy of its last element over the one before.
static void nodes(cudaStream_t stream) {
    unsigned *first = allocate(0), *second = allocate(20), *data = first, key = 11;
    void *arguments[] = {&data, &key};
    cudaKernelNodeParams kernel = {reinterpret_cast<void *>(fill), 1, 32, 0, arguments};
    cudaMemsetParams memset = {first, 0, 9, 4, 1, 1};
    cudaGraph_t graph = nullptr, parent = nullptr;
    cudaGraphNode_t before, node, after, child;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddMemsetNode(&before, graph, nullptr, 0, &memset));
    CHECK(cudaGraphAddKernelNode(&node, graph, &before, 1, &kernel));
    CHECK(cudaGraphAddMemcpyNode1D(&after, graph, &node, 1, second + 32, first + 32, 4, cudaMemcpyDeviceToDevice));
    cudaGraphExec_t instance = instanceOf(graph);
    const auto run = [&](const char *way, unsigned expected) {
        CHECK(cudaGraphLaunch(instance, stream));
        expect(way, second, expected);
        expect(way, first, expected);
    };
    run("kernel node", 9);
    size_t count = 0;
    CHECK(cudaGraphGetNodes(graph, nullptr, &count));
    if (count != 3)
        std::printf("the graph has %zu nodes\n", count);

    memset.value = 10;
    CHECK(cudaGraphExecMemsetNodeSetParams(instance, before, &memset));
    run("another node changed", 10);
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphExecUpdate(instance, graph, &info));
    run("updated", 9);

    CHECK(cudaGraphNodeSetEnabled(instance, node, 0));
    CHECK(cudaGraphLaunch(instance, stream));
    expectValue("disabled", first, 0);
    CHECK(cudaGraphNodeSetEnabled(instance, node, 1));
    kernel.func = reinterpret_cast<void *>(setKey);
    CHECK(cudaGraphExecKernelNodeSetParams(instance, node, &kernel));
    CHECK(cudaGraphLaunch(instance, stream));
    expectValue("another kernel", first, 0);
    kernel.func = reinterpret_cast<void *>(fill);
    data = second;
    CHECK(cudaGraphExecKernelNodeSetParams(instance, node, &kernel));
    CHECK(cudaGraphNodeSetEnabled(instance, after, 0));
    CHECK(cudaGraphLaunch(instance, stream));
    expect("other arguments", second, 20);

    CHECK(cudaGraphCreate(&parent, 0));
    CHECK(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, graph));
    instance = instanceOf(parent);
    run("child graph", 9);
    CHECK(cudaGraphMemsetNodeSetParams(before, &memset));
    CHECK(cudaGraphExecChildGraphNodeSetParams(instance, child, graph));
    run("another child graph", 10);
}

int main(int argc, char **) {
    isOverridden = argc > 1;
    for (const auto test : {reuse, launchForms, captures, nodes, reuse}) {
        cudaStream_t stream = nullptr;
        CHECK(cudaStreamCreate(&stream));
        test(stream);
        CHECK(cudaDeviceReset());
    }
    std::puts("done");
}

// Nodes made through cudaGraphAddNode, their parameters as they are read back, and updates to them.
#include "check.h"

__device__ int total[2];

__global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }

void show(cudaGraphNode_t node) {
    cudaMemcpy3DParms copy;
    CHECK(cudaGraphMemcpyNodeGetParams(node, &copy));
    printf("copy: kind %d, %zux%zux%zu, pitches %zu and %zu, at %zu\n", copy.kind, copy.extent.width,
           copy.extent.height, copy.extent.depth, copy.srcPtr.pitch, copy.dstPtr.pitch, copy.dstPos.x);
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphNode_t last = nullptr;
    CHECK(cudaGraphCreate(&graph, 0));
    const auto append = [&](cudaGraphNodeParams &params) {
        const cudaGraphNode_t before = last;
        CHECK(cudaGraphAddNode(&last, graph, before ? &before : nullptr, nullptr, before != nullptr, &params));
        return last;
    };

    int *values = upload(std::vector<int>(4)), amount = 3, *result;
    CHECK(cudaMallocHost(&result, 16));
    cudaGraphNodeParams fill = {cudaGraphNodeTypeMemset};
    fill.memset = {values, 0, 2, 4, 4, 1};
    append(fill);

    void *arguments[] = {&values, &amount};
    cudaGraphNodeParams kernel = {cudaGraphNodeTypeKernel};
    kernel.kernel.func = (void *)add, kernel.kernel.gridDim = {1, 1, 1}, kernel.kernel.blockDim = {4, 1, 1};
    kernel.kernel.kernelParams = arguments;
    const cudaGraphNode_t kernelNode = append(kernel);
    cudaKernelNodeParams back;
    CHECK(cudaGraphKernelNodeGetParams(kernelNode, &back));
    printf("kernel: same function %d, block %u, amount %d\n", back.func == (void *)add, back.blockDim.x,
           *(int *)back.kernelParams[1]);

    cudaGraphNodeParams copy = {cudaGraphNodeTypeMemcpy};
    copy.memcpy.copyParams.srcPtr = {values, 16, 16, 1}, copy.memcpy.copyParams.dstPtr = {result, 16, 16, 1};
    copy.memcpy.copyParams.extent = {16, 1, 1}, copy.memcpy.copyParams.kind = cudaMemcpyDeviceToHost;
    show(append(copy));
    cudaGraphNode_t node;
    CHECK(cudaGraphAddMemcpyNodeToSymbol(&node, graph, &last, 1, total, values + 1, 4, 4, cudaMemcpyDeviceToDevice));
    show(node);

    CHECK(cudaGraphInstantiate(&exec, graph));
    for (int round = 0; round < 2; round++) {
        CHECK(cudaGraphLaunch(exec, 0));
        CHECK(cudaDeviceSynchronize());
        int stored[2];
        CHECK(cudaMemcpyFromSymbol(stored, total, sizeof stored));
        printf("%d %d %d, stored %d\n", result[0], result[1], result[2], stored[1]);
        amount = 8;
        CHECK(cudaGraphExecNodeSetParams(exec, kernelNode, &kernel));
        CHECK(cudaGraphExecMemcpyNodeSetParamsToSymbol(exec, node, total, values + 2, 4, 4, cudaMemcpyDeviceToDevice));
    }

    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, values, result, 8, cudaMemcpyDefault));
    show(node);
    SHOW(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, values, result, 0, cudaMemcpyHostToDevice));
    SHOW(cudaGraphAddMemcpyNodeFromSymbol(&node, graph, nullptr, 0, result, total, 12, 0, cudaMemcpyDeviceToHost));
    back.func = nullptr;
    SHOW(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &back));
    cudaGraphNodeParams allocation = {cudaGraphNodeTypeMemAlloc};
    allocation.alloc.poolProps.allocType = cudaMemAllocationTypePinned;
    allocation.alloc.poolProps.location = {cudaMemLocationTypeDevice, 0}, allocation.alloc.bytesize = 64;
    last = nullptr;
    append(allocation);
    printf("allocation has an address: %d\n", allocation.alloc.dptr != nullptr);
}

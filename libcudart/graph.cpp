// The graph calls whose parameters differ from the driver's: those of kernel, copy and conditional nodes.
#include "libcudart/copy_description.h"
#include "libcudart/entry_points.h"
#include "libcudart/forward.h"
#include "libcudart/registry.h"

namespace microcuda::runtime {
namespace {

// Each API has two revisions of the structure, with the same fields.
template <class To = CUDA_KERNEL_NODE_PARAMS>
To describeKernel(const auto &from) {
    return {functionOf(from.func), from.gridDim.x,  from.gridDim.y,      from.gridDim.z,    from.blockDim.x,
            from.blockDim.y,       from.blockDim.z, from.sharedMemBytes, from.kernelParams, from.extra};
}

CUgraphNodeParams describeNode(const cudaGraphNodeParams &from) {
    auto to = std::bit_cast<CUgraphNodeParams>(from);
    if (from.type == cudaGraphNodeTypeKernel)
        to.kernel = describeKernel<CUDA_KERNEL_NODE_PARAMS_v3>(from.kernel);
    else if (from.type == cudaGraphNodeTypeMemcpy)
        to.memcpy = {from.memcpy.flags, 0, currentContext(), describeCopy(from.memcpy.copyParams)};
    else if (from.type == cudaGraphNodeTypeMemset)
        to.memset.ctx = currentContext();
    else if (from.type == cudaGraphNodeTypeConditional)
        to.conditional.ctx = currentContext();
    return to;
}

void addCopy(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count, const auto &copy) {
    const CUDA_MEMCPY3D description = describeCopy(copy);
    check(cuGraphAddMemcpyNode(node, graph, dependencies, count, &description, currentContext()));
}

void setCopy(CUgraphNode node, const auto &copy) {
    const CUDA_MEMCPY3D description = describeCopy(copy);
    check(cuGraphMemcpyNodeSetParams(node, &description));
}

void setCopy(CUgraphExec exec, CUgraphNode node, const auto &copy) {
    const CUDA_MEMCPY3D description = describeCopy(copy);
    check(cuGraphExecMemcpyNodeSetParams(exec, node, &description, currentContext()));
}

} // namespace

void cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies, size_t count,
                            const cudaKernelNodeParams *params) {
    const auto kernel = describeKernel(required(params));
    check(cuGraphAddKernelNode(node, graph, dependencies, count, &kernel));
}

void cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams *params) {
    const auto kernel = describeKernel(required(params));
    check(cuGraphKernelNodeSetParams(node, &kernel));
}

void cudaGraphExecKernelNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node, const cudaKernelNodeParams *params) {
    const auto kernel = describeKernel(required(params));
    check(cuGraphExecKernelNodeSetParams(exec, node, &kernel));
}

void cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams *params) {
    CUDA_KERNEL_NODE_PARAMS kernel{};
    check(cuGraphKernelNodeGetParams(node, &kernel));
    required(params) = {entryOf(kernel.func),
                        {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                        {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
                        kernel.sharedMemBytes,
                        kernel.kernelParams,
                        kernel.extra};
}

void cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies, size_t count,
                            const cudaMemcpy3DParms *params) {
    addCopy(node, graph, dependencies, count, required(params));
}

void cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                              size_t count, void *dst, const void *src, size_t size, cudaMemcpyKind kind) {
    addCopy(node, graph, dependencies, count, LinearCopy{dst, src, size, kind});
}

void cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                                    size_t count, const void *symbol, const void *src, size_t size, size_t offset,
                                    cudaMemcpyKind kind) {
    addCopy(node, graph, dependencies, count, LinearCopy::toSymbol(symbol, src, size, offset, kind));
}

void cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                                      size_t count, void *dst, const void *symbol, size_t size, size_t offset,
                                      cudaMemcpyKind kind) {
    addCopy(node, graph, dependencies, count, LinearCopy::fromSymbol(dst, symbol, size, offset, kind));
}

void cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms *params) {
    CUDA_MEMCPY3D copy{}; // NOLINT(bugprone-invalid-enum-default-initialization)
    check(cuGraphMemcpyNodeGetParams(node, &copy));
    required(params) = toRuntime(copy);
}

void cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node, const cudaMemcpy3DParms *params) {
    setCopy(node, required(params));
}

void cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void *dst, const void *src, size_t size,
                                    cudaMemcpyKind kind) {
    setCopy(node, LinearCopy{dst, src, size, kind});
}

void cudaGraphMemcpyNodeSetParamsToSymbol(cudaGraphNode_t node, const void *symbol, const void *src, size_t size,
                                          size_t offset, cudaMemcpyKind kind) {
    setCopy(node, LinearCopy::toSymbol(symbol, src, size, offset, kind));
}

void cudaGraphMemcpyNodeSetParamsFromSymbol(cudaGraphNode_t node, void *dst, const void *symbol, size_t size,
                                            size_t offset, cudaMemcpyKind kind) {
    setCopy(node, LinearCopy::fromSymbol(dst, symbol, size, offset, kind));
}

void cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node, const cudaMemcpy3DParms *params) {
    setCopy(exec, node, required(params));
}

void cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t exec, cudaGraphNode_t node, void *dst, const void *src,
                                        size_t size, cudaMemcpyKind kind) {
    setCopy(exec, node, LinearCopy{dst, src, size, kind});
}

void cudaGraphExecMemcpyNodeSetParamsToSymbol(cudaGraphExec_t exec, cudaGraphNode_t node, const void *symbol,
                                              const void *src, size_t size, size_t offset, cudaMemcpyKind kind) {
    setCopy(exec, node, LinearCopy::toSymbol(symbol, src, size, offset, kind));
}

void cudaGraphExecMemcpyNodeSetParamsFromSymbol(cudaGraphExec_t exec, cudaGraphNode_t node, void *dst,
                                                const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
    setCopy(exec, node, LinearCopy::fromSymbol(dst, symbol, size, offset, kind));
}

void cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                      const cudaGraphEdgeData *edges, size_t count, cudaGraphNodeParams *params) {
    CUgraphNodeParams description = describeNode(required(params));
    check(forward(cuGraphAddNode, node, graph, dependencies, edges, count, &description));
    if (params->type == cudaGraphNodeTypeMemAlloc)
        params->alloc.dptr = toPointer(description.alloc.dptr);
    else if (params->type == cudaGraphNodeTypeConditional)
        params->conditional.phGraph_out = description.conditional.phGraph_out;
}

void cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams *params) {
    CUgraphNodeParams description = describeNode(required(params));
    check(cuGraphNodeSetParams(node, &description));
}

void cudaGraphExecNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node, cudaGraphNodeParams *params) {
    CUgraphNodeParams description = describeNode(required(params));
    check(cuGraphExecNodeSetParams(exec, node, &description));
}

void cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *handle, cudaGraph_t graph, unsigned defaultValue,
                                      unsigned flags) {
    check(forward(cuGraphConditionalHandleCreate, handle, graph, currentContext(), defaultValue, flags));
}

void cudaGraphInstantiateWithParams(Ordering ordering, cudaGraphExec_t *exec, cudaGraph_t graph,
                                    cudaGraphInstantiateParams *params) {
    cudaGraphInstantiateParams request = required(params);
    request.uploadStream = ordering.orDefault(request.uploadStream);
    const CUresult result = forward(cuGraphInstantiateWithParams, exec, graph, &request);
    params->errNode_out = request.errNode_out;
    params->result_out = request.result_out;
    check(result);
}

} // namespace microcuda::runtime

// The parameters of each kind of graph node. For a kind, one function turns the C structure into an operation, which is
// then added to a graph, set on a node, or set in an executable graph.
#include "libcuda/api/graph_lock.h"
#include "libcuda/core/condition.h"
#include "libcuda/core/executable.h"
#include "libcuda/core/graph_memory.h"
#include "support/error.h"

#include <algorithm>

namespace microcuda::api {
namespace {

// There are three revisions of the structure. The later two may name a CUkernel and its context in place of a function.
template <class Parameters>
KernelLaunch kernelFrom(const Parameters &given) {
    std::shared_ptr<Function> function = Function::find(given.func);
    if constexpr (requires { given.kern; })
        if (!given.func)
            function = Kernel::get(given.kern)->functionIn(Context::named(given.ctx).usable());
    require(function, CUDA_ERROR_INVALID_HANDLE);
    const LaunchShape shape{{given.gridDimX, given.gridDimY, given.gridDimZ},
                            {given.blockDimX, given.blockDimY, given.blockDimZ},
                            given.sharedMemBytes};
    return {std::move(function), shape, given.kernelParams, given.extra};
}

// A program may change the arguments through the pointers that it gets.
template <class Parameters>
void describeKernel(Node &node, Parameters &described) {
    KernelLaunch &launch = node.as<KernelLaunch>();
    const Function &function = *launch.function;
    std::vector<void *> &pointers = node.argumentPointers;
    const std::span<std::byte> arguments = launch.parameters.bytes();
    node.argumentBytes = arguments.size();
    pointers.clear();
    for (const Parameter &parameter : function.description.parameters)
        pointers.push_back(&arguments[parameter.offset]);
    if (launch.wasPacked)
        pointers = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &node.argumentBytes,
                    CU_LAUNCH_PARAM_END};

    const auto &[grid, block, sharedBytes] = launch.shape;
    described = {function.handle(), grid[0], grid[1], grid[2], block[0], block[1], block[2], sharedBytes};
    (launch.wasPacked ? described.extra : described.kernelParams) = pointers.empty() ? nullptr : pointers.data();
    if constexpr (requires { described.kern; }) {
        described.kern = function.kernel ? function.kernel->handle() : nullptr;
        described.ctx = function.context->handle();
    }
}

Copy copyFrom(const CUDA_MEMCPY3D &given) {
    Copy copy(given);
    require(copy.extent.bytes() != 0);
    return copy;
}

Fill fillFrom(const CUDA_MEMSET_NODE_PARAMS &given) {
    Fill fill(given);
    require(fill.target);
    return fill;
}

template <class Parameters>
ValueOperations batchFrom(const Parameters &given) {
    require(given.flags == 0);
    return {Context::named(given.ctx), {given.paramArray, given.count}};
}

// Writes the address back.
template <class Parameters>
MemoryAllocation allocationFrom(Parameters &given) {
    const auto memory =
        GraphAllocation::create({given.poolProps, given.accessDescs, given.accessDescCount, given.bytesize});
    given.dptr = memory->description.dptr;
    return {memory};
}

std::shared_ptr<Event> eventFrom(CUevent handle) { return Event::get(handle, CUDA_ERROR_INVALID_VALUE); }

// They are kept for later revisions, and must be zero.
void checkUnusedBytes(const CUgraphNodeParams &given) {
    constexpr std::array<size_t, CU_GRAPH_NODE_TYPE_CONDITIONAL + 1> usedBytes = {
        sizeof given.kernel,     sizeof given.memcpy,     sizeof given.memset,
        sizeof given.host,       sizeof given.graph,      0,
        sizeof(CUevent),         sizeof(CUevent),         sizeof given.extSemSignal,
        sizeof given.extSemWait, sizeof given.alloc,      sizeof given.free,
        sizeof given.memOp,      sizeof given.conditional};
    const auto isZero = [](auto value) { return value == decltype(value){}; };
    require(static_cast<size_t>(given.type) < usedBytes.size() && std::ranges::all_of(given.reserved0, isZero) &&
            given.reserved2 == 0);
    require(std::ranges::all_of(std::as_bytes(std::span(given.reserved1)).subspan(usedBytes[given.type]), isZero));
}

Operation operationFrom(const Graph &graph, CUgraphNodeParams &given) {
    checkUnusedBytes(given);
    switch (given.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return kernelFrom(given.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        require(given.memcpy.flags == 0 && given.memcpy.reserved == 0);
        return copyFrom(given.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET: {
        const auto &[to, pitch, value, elementSize, width, height, context] = given.memset;
        return fillFrom({to, pitch, value, elementSize, width, height});
    }
    case CU_GRAPH_NODE_TYPE_HOST:
        return HostCall({given.host.fn, given.host.userData});
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return Graph::get(given.graph.graph)->embed(given.graph.ownership);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return Empty();
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return EventWait{eventFrom(given.eventWait.event)};
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return EventRecord{eventFrom(given.eventRecord.event)};
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return allocationFrom(given.alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return MemoryRelease{GraphAllocation::at(given.free.dptr)};
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return batchFrom(given.memOp);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
        fail(ErrorCode::NotSupported, "external-semaphore graph nodes are not supported");
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: {
        Conditional conditional = Condition::makeNode(graph, given.conditional);
        given.conditional.phGraph_out = conditional.bodyHandles.get();
        return conditional;
    }
    }
    reject();
}

void checkReplaceable(const Node &node, const CUgraphNodeParams &given) {
    require(given.type == typeOf(node.operation));
    require(given.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && given.type != CU_GRAPH_NODE_TYPE_MEM_FREE &&
                given.type != CU_GRAPH_NODE_TYPE_CONDITIONAL,
            CUDA_ERROR_NOT_SUPPORTED);
}

void checkNotNested(const Graph &parent, const CUgraphNodeParams &given) {
    require(given.type != CU_GRAPH_NODE_TYPE_GRAPH || !Graph::get(given.graph.graph)->encloses(parent));
}

} // namespace

// Every call that adds a node starts with the same four parameters. The rest make `operation`.
#define ADD_ENTRY(name, operation, ...)                                                                                \
    MICROCUDA_ENTRY(void, name, GraphLock, CUgraphNode &handle, Graph &graph, const CUgraphNode *after,                \
                    size_t count __VA_OPT__(, ) __VA_ARGS__) {                                                         \
        const std::vector<Link> dependencies = graph.linksTo({after, count}, nullptr);                                 \
        handle = graph.add(operation, dependencies).handle();                                                          \
    }

ADD_ENTRY(cuGraphAddEmptyNode, Empty())
ADD_ENTRY(cuGraphAddKernelNode, kernelFrom(given), const CUDA_KERNEL_NODE_PARAMS_v1 &given)
ADD_ENTRY(cuGraphAddKernelNode_v2, kernelFrom(given), const CUDA_KERNEL_NODE_PARAMS &given)
ADD_ENTRY(cuGraphAddMemcpyNode, copyFrom(given), const CUDA_MEMCPY3D &given, Context & /*context*/)
ADD_ENTRY(cuGraphAddMemsetNode, fillFrom(given), const CUDA_MEMSET_NODE_PARAMS &given, Context & /*context*/)
ADD_ENTRY(cuGraphAddHostNode, HostCall(given), const CUDA_HOST_NODE_PARAMS &given)
ADD_ENTRY(cuGraphAddChildGraphNode, (require(&child != &graph), child.embed()), Graph &child)
ADD_ENTRY(cuGraphAddEventRecordNode, EventRecord{eventFrom(event)}, CUevent event)
ADD_ENTRY(cuGraphAddEventWaitNode, EventWait{eventFrom(event)}, CUevent event)
ADD_ENTRY(cuGraphAddBatchMemOpNode, batchFrom(given), const CUDA_BATCH_MEM_OP_NODE_PARAMS &given)
ADD_ENTRY(cuGraphAddMemAllocNode, allocationFrom(given), CUDA_MEM_ALLOC_NODE_PARAMS &given)
ADD_ENTRY(cuGraphAddMemFreeNode, MemoryRelease{GraphAllocation::at(address)}, CUdeviceptr address)

ENTRY(cuGraphAddNode_v2, GraphLock, CUgraphNode &handle, Graph &graph, const CUgraphNode *after,
      const CUgraphEdgeData *data, size_t count, CUgraphNodeParams &given) {
    const std::vector<Link> dependencies = graph.linksTo({after, count}, data);
    checkNotNested(graph, given);
    handle = graph.add(operationFrom(graph, given), dependencies).handle();
}

ENTRY(cuGraphAddNode, GraphLock lock, CUgraphNode &handle, Graph &graph, const CUgraphNode *after, size_t count,
      CUgraphNodeParams &given) {
    cuGraphAddNode_v2Body(lock, handle, graph, after, nullptr, count, given);
}

ENTRY(cuGraphConditionalHandleCreate, GraphLock, CUgraphConditionalHandle &handle, Graph &graph, Context &context,
      unsigned initial, unsigned flags) {
    requireFlags(flags, CU_GRAPH_COND_ASSIGN_DEFAULT);
    handle = Condition::create(graph, context, flags != 0 ? std::optional(initial) : std::nullopt);
}

ENTRY(cuGraphNodeSetParams, GraphLock, Node &node, CUgraphNodeParams &given) {
    checkReplaceable(node, given);
    checkNotNested(node.graph, given);
    node.replace(operationFrom(node.graph, given));
}

ENTRY(cuGraphExecNodeSetParams, GraphLock, Executable &executable, Node &node, CUgraphNodeParams &given) {
    checkReplaceable(node, given);
    if (given.type == CU_GRAPH_NODE_TYPE_GRAPH)
        executable.replaceChild(node, *Graph::get(given.graph.graph));
    else
        executable.replace(node, operationFrom(node.graph, given));
}

ENTRY(cuGraphKernelNodeGetParams, GraphLock, Node &node, CUDA_KERNEL_NODE_PARAMS_v1 &described) {
    describeKernel(node, described);
}

ENTRY(cuGraphKernelNodeSetParams, GraphLock, Node &node, const CUDA_KERNEL_NODE_PARAMS_v1 &given) {
    node.replace(kernelFrom(given));
}

ENTRY(cuGraphExecKernelNodeSetParams, GraphLock, Executable &executable, Node &node,
      const CUDA_KERNEL_NODE_PARAMS_v1 &given) {
    executable.replace(node, kernelFrom(given));
}

ENTRY(cuGraphKernelNodeGetParams_v2, GraphLock, Node &node, CUDA_KERNEL_NODE_PARAMS &described) {
    describeKernel(node, described);
}

ENTRY(cuGraphKernelNodeSetParams_v2, GraphLock, Node &node, const CUDA_KERNEL_NODE_PARAMS &given) {
    node.replace(kernelFrom(given));
}

ENTRY(cuGraphExecKernelNodeSetParams_v2, GraphLock, Executable &executable, Node &node,
      const CUDA_KERNEL_NODE_PARAMS &given) {
    executable.replace(node, kernelFrom(given));
}

ENTRY(cuGraphMemcpyNodeGetParams, GraphLock, Node &node, CUDA_MEMCPY3D &described) {
    described = node.as<Copy>().description;
}

ENTRY(cuGraphMemcpyNodeSetParams, GraphLock, Node &node, const CUDA_MEMCPY3D &given) { node.replace(copyFrom(given)); }

ENTRY(cuGraphExecMemcpyNodeSetParams, GraphLock, Executable &executable, Node &node, const CUDA_MEMCPY3D &given,
      Context & /*context*/) {
    executable.replace(node, copyFrom(given));
}

ENTRY(cuGraphMemsetNodeGetParams, GraphLock, Node &node, CUDA_MEMSET_NODE_PARAMS &described) {
    described = node.as<Fill>().description;
}

ENTRY(cuGraphMemsetNodeSetParams, GraphLock, Node &node, const CUDA_MEMSET_NODE_PARAMS &given) {
    node.replace(fillFrom(given));
}

ENTRY(cuGraphExecMemsetNodeSetParams, GraphLock, Executable &executable, Node &node,
      const CUDA_MEMSET_NODE_PARAMS &given, Context & /*context*/) {
    executable.replace(node, fillFrom(given));
}

ENTRY(cuGraphHostNodeGetParams, GraphLock, Node &node, CUDA_HOST_NODE_PARAMS &described) {
    described = node.as<HostCall>().call;
}

ENTRY(cuGraphHostNodeSetParams, GraphLock, Node &node, const CUDA_HOST_NODE_PARAMS &given) {
    node.replace(HostCall(given));
}

ENTRY(cuGraphExecHostNodeSetParams, GraphLock, Executable &executable, Node &node, const CUDA_HOST_NODE_PARAMS &given) {
    executable.replace(node, HostCall(given));
}

ENTRY(cuGraphBatchMemOpNodeGetParams, GraphLock, Node &node, CUDA_BATCH_MEM_OP_NODE_PARAMS &described) {
    auto &batch = node.as<ValueOperations>();
    described = {.ctx = batch.context->handle(),
                 .count = static_cast<unsigned>(batch.operations.size()),
                 .paramArray = batch.operations.data()};
}

ENTRY(cuGraphBatchMemOpNodeSetParams, GraphLock, Node &node, const CUDA_BATCH_MEM_OP_NODE_PARAMS &given) {
    node.replace(batchFrom(given));
}

ENTRY(cuGraphExecBatchMemOpNodeSetParams, GraphLock, Executable &executable, Node &node,
      const CUDA_BATCH_MEM_OP_NODE_PARAMS &given) {
    executable.replace(node, batchFrom(given));
}

ENTRY(cuGraphEventRecordNodeGetEvent, GraphLock, Node &node, CUevent &described) {
    described = node.as<EventRecord>().event->handle();
}

ENTRY(cuGraphEventRecordNodeSetEvent, GraphLock, Node &node, CUevent given) {
    node.replace(EventRecord{eventFrom(given)});
}

ENTRY(cuGraphExecEventRecordNodeSetEvent, GraphLock, Executable &executable, Node &node, CUevent given) {
    executable.replace(node, EventRecord{eventFrom(given)});
}

ENTRY(cuGraphEventWaitNodeGetEvent, GraphLock, Node &node, CUevent &described) {
    described = node.as<EventWait>().event->handle();
}

ENTRY(cuGraphEventWaitNodeSetEvent, GraphLock, Node &node, CUevent given) { node.replace(EventWait{eventFrom(given)}); }

ENTRY(cuGraphExecEventWaitNodeSetEvent, GraphLock, Executable &executable, Node &node, CUevent given) {
    executable.replace(node, EventWait{eventFrom(given)});
}

ENTRY(cuGraphChildGraphNodeGetGraph, GraphLock, Node &node, CUgraph &graph) {
    graph = node.as<ChildGraph>().graph->handle();
}

ENTRY(cuGraphExecChildGraphNodeSetParams, GraphLock, Executable &executable, Node &node, Graph &graph) {
    executable.replaceChild(node, graph);
}

ENTRY(cuGraphMemAllocNodeGetParams, GraphLock, Node &node, CUDA_MEM_ALLOC_NODE_PARAMS &described) {
    described = node.as<MemoryAllocation>().memory->description;
}

ENTRY(cuGraphMemFreeNodeGetParams, GraphLock, Node &node, CUdeviceptr &address) {
    address = node.as<MemoryRelease>().memory->description.dptr;
}

ENTRY(cuGraphKernelNodeGetAttribute, GraphLock, Node &node, CUkernelNodeAttrID id, CUkernelNodeAttrValue &value) {
    value = node.as<KernelLaunch>().attributes.get(LaunchAttributes::OfNode, id);
}

ENTRY(cuGraphKernelNodeSetAttribute, GraphLock, Node &node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue &value) {
    LaunchAttributes attributes = node.as<KernelLaunch>().attributes;
    attributes.set(LaunchAttributes::OfNode, id, value);
    node.as<KernelLaunch>().setAttributes(std::move(attributes));
}

ENTRY(cuGraphKernelNodeCopyAttributes, GraphLock, Node &to, Node &from) {
    to.as<KernelLaunch>().setAttributes(from.as<KernelLaunch>().attributes);
}

} // namespace microcuda::api

// Graphs as wholes: their edges, their instantiation and launch, and what they keep alive.
#include "libcuda/api/graph_lock.h"
#include "libcuda/core/condition.h"
#include "libcuda/core/executable.h"
#include "libcuda/core/graph_memory.h"

#include <algorithm>

namespace microcuda::api {
namespace {

// Without an array, the caller learns the count. With one, `count` is its capacity and then how much of it is in use.
void list(std::span<const Link> links, CUgraphNode *nodes, CUgraphEdgeData *data, size_t &count) {
    require(nodes || !data);
    if (!nodes) {
        count = links.size();
        return;
    }
    require(count != 0);
    links = links.first(std::min(count, links.size()));
    require(data || std::ranges::all_of(links, isDefault, &Link::data), CUDA_ERROR_LOSSY_QUERY);
    for (size_t index = 0; index < count; ++index) {
        nodes[index] = index < links.size() ? links[index].node->handle() : nullptr;
        if (data)
            data[index] = index < links.size() ? links[index].data : CUgraphEdgeData{};
    }
    count = links.size();
}

void listNodes(const Graph &graph, bool onlyRoots, CUgraphNode *nodes, size_t &count) {
    std::vector<Link> links;
    for (const std::shared_ptr<Node> &node : graph.nodes)
        if (!onlyRoots || node->dependencies.empty())
            links.push_back({.node = node.get()});
    list(links, nodes, nullptr, count);
}

bool isDeviceWork(const Node &node) {
    const CUgraphNodeType type = typeOf(node.operation);
    return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET;
}

void requireSupported(bool isSupported, const Node &node, CUDA_GRAPH_INSTANTIATE_PARAMS &request) {
    if (isSupported)
        return;
    request.result_out = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
    request.hErrNode_out = node.handle();
    reject();
}

// No kernel of ours launches a graph, but a graph that one could launch also runs from the host.
void checkForDeviceLaunch(const Graph &graph, CUDA_GRAPH_INSTANTIATE_PARAMS &request) {
    require((request.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) == 0 && !graph.nodes.empty());
    for (const std::shared_ptr<Node> &node : graph.nodes)
        requireSupported(isDeviceWork(*node) || typeOf(node->operation) == CU_GRAPH_NODE_TYPE_GRAPH, *node, request);
}

// A conditional node's bodies, and the graphs inside those, hold only what a GPU can start by itself.
void checkBodies(const Graph &graph, bool isInBody, CUDA_GRAPH_INSTANTIATE_PARAMS &request) {
    for (const std::shared_ptr<Node> &node : graph.nodes) {
        const CUgraphNodeType type = typeOf(node->operation);
        const auto inside = graphsIn(node->operation);
        requireSupported(!isInBody || isDeviceWork(*node) || type == CU_GRAPH_NODE_TYPE_EMPTY || !inside.empty(), *node,
                         request);
        for (const std::shared_ptr<Graph> &inner : inside)
            checkBodies(*inner, isInBody || type == CU_GRAPH_NODE_TYPE_CONDITIONAL, request);
    }
}

bool &enabledFlag(Executable &executable, const Node &node) {
    require(isDeviceWork(node));
    return executable.stepFor(node).isEnabled;
}

} // namespace

ENTRY(cuGraphCreate, CUgraph &handle, unsigned flags) {
    require(flags == 0);
    handle = Graph::create()->handle();
}

ENTRY(cuGraphDestroy, GraphLock, Graph &graph) {
    require(!graph.isEmbedded);
    require(!graph.isBeingCaptured, CUDA_ERROR_ILLEGAL_STATE);
    graph.destroy();
}

ENTRY(cuGraphClone, GraphLock, CUgraph &handle, Graph &graph) { handle = graph.clone()->handle(); }

ENTRY(cuGraphNodeFindInClone, GraphLock, CUgraphNode &handle, Node &original, Graph &clone) {
    const auto found = std::ranges::find(clone.nodes, original.handle(), &Node::original);
    require(found != clone.nodes.end());
    handle = (*found)->handle();
}

ENTRY(cuGraphDebugDotPrint, GraphLock, Graph &graph, const char *path, unsigned flags) {
    require(path);
    graph.writeDot(path, flags);
}

ENTRY(cuGraphNodeGetType, GraphLock, Node &node, CUgraphNodeType &type) { type = typeOf(node.operation); }

ENTRY(cuGraphDestroyNode, GraphLock, Node &node) { node.graph.remove(node); }

ENTRY(cuGraphGetNodes, GraphLock, Graph &graph, CUgraphNode *nodes, size_t &count) {
    listNodes(graph, false, nodes, count);
}

ENTRY(cuGraphGetRootNodes, GraphLock, Graph &graph, CUgraphNode *nodes, size_t &count) {
    listNodes(graph, true, nodes, count);
}

ENTRY(cuGraphGetEdges_v2, GraphLock, Graph &graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
      size_t &count) {
    require(!from == !to);
    std::vector<Link> tails;
    std::vector<Link> heads;
    for (const std::shared_ptr<Node> &node : graph.nodes)
        for (const Link &dependency : node->dependencies) {
            tails.push_back(dependency);
            heads.push_back({.node = node.get()});
        }
    size_t capacity = count;
    list(tails, from, data, count);
    list(heads, to, nullptr, capacity);
}

ENTRY(cuGraphGetEdges, GraphLock lock, Graph &graph, CUgraphNode *from, CUgraphNode *to, size_t &count) {
    cuGraphGetEdges_v2Body(lock, graph, from, to, nullptr, count);
}

ENTRY(cuGraphNodeGetDependencies_v2, GraphLock, Node &node, CUgraphNode *nodes, CUgraphEdgeData *data, size_t &count) {
    list(node.dependencies, nodes, data, count);
}

ENTRY(cuGraphNodeGetDependencies, GraphLock, Node &node, CUgraphNode *nodes, size_t &count) {
    list(node.dependencies, nodes, nullptr, count);
}

ENTRY(cuGraphNodeGetDependentNodes_v2, GraphLock, Node &node, CUgraphNode *nodes, CUgraphEdgeData *data,
      size_t &count) {
    list(node.dependents, nodes, data, count);
}

ENTRY(cuGraphNodeGetDependentNodes, GraphLock, Node &node, CUgraphNode *nodes, size_t &count) {
    list(node.dependents, nodes, nullptr, count);
}

ENTRY(cuGraphAddDependencies_v2, GraphLock, Graph &graph, const CUgraphNode *from, const CUgraphNode *to,
      const CUgraphEdgeData *data, size_t count) {
    graph.connect({from, count}, to, data);
}

ENTRY(cuGraphAddDependencies, GraphLock, Graph &graph, const CUgraphNode *from, const CUgraphNode *to, size_t count) {
    graph.connect({from, count}, to, nullptr);
}

ENTRY(cuGraphRemoveDependencies_v2, GraphLock, Graph &graph, const CUgraphNode *from, const CUgraphNode *to,
      const CUgraphEdgeData *data, size_t count) {
    graph.disconnect({from, count}, to, data);
}

ENTRY(cuGraphRemoveDependencies, GraphLock, Graph &graph, const CUgraphNode *from, const CUgraphNode *to,
      size_t count) {
    graph.disconnect({from, count}, to, nullptr);
}

// An executable graph is where it runs from the start, so an upload has nothing to move.
ENTRY(cuGraphInstantiateWithParams, GraphLock, Context & /*context*/, CUgraphExec &handle, Graph &graph,
      CUDA_GRAPH_INSTANTIATE_PARAMS &request) {
    request.hErrNode_out = nullptr;
    request.result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    requireFlags(request.flags, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD |
                                    CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH |
                                    CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    rejectIfUnsafe();
    if ((request.flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0)
        checkForDeviceLaunch(graph, request);
    require(!graph.isEmbedded && (graph.latestInstance.expired() || !graph.isUnique()), CUDA_ERROR_NOT_SUPPORTED);

    checkBodies(graph, false, request);
    Plan plan(graph);
    request.result_out = plan.isAcyclic ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
    require(plan.isAcyclic);
    if (!std::ranges::all_of(plan.conditions, &Condition::isUsed)) {
        request.result_out = CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED;
        reject();
    }
    const std::shared_ptr<Executable> executable = Executable::create(std::move(plan), request.flags);
    graph.latestInstance = executable;
    handle = executable->handle();
}

ENTRY(cuGraphInstantiateWithFlags, GraphLock lock, Context &context, CUgraphExec &handle, Graph &graph,
      uint64_t flags) {
    require((flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) == 0);
    CUDA_GRAPH_INSTANTIATE_PARAMS request{.flags = flags};
    cuGraphInstantiateWithParamsBody(lock, context, handle, graph, request);
}

ENTRY(cuGraphInstantiate_v2, GraphLock lock, Context &context, CUgraphExec &handle, Graph &graph,
      CUgraphNode *errorNode, char *log, size_t logSize) {
    storeIfWanted(errorNode, nullptr);
    storeIfWanted(logSize != 0 ? log : nullptr, '\0');
    cuGraphInstantiateWithFlagsBody(lock, context, handle, graph, 0);
}

ENTRY(cuGraphUpload, Executable & /*executable*/, Stream &stream) { rejectIfCapturing(stream); }

ENTRY(cuGraphLaunch, Executable &executable, Stream &stream) {
    std::unique_lock guard(graphMutex());
    rejectIfCapturing(stream);
    executable.launch(stream);
    guard.unlock();
    stream.pace(executable.size());
}

ENTRY(cuGraphExecDestroy, GraphLock, Executable &executable) {
    rejectIfUnsafe();
    executable.destroy();
}

ENTRY(cuGraphExecGetFlags, Executable &executable, cuuint64_t &flags) {
    flags = executable.flags &
            (CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
}

ENTRY(cuGraphExecUpdate_v2, GraphLock, Executable &executable, Graph &graph, CUgraphExecUpdateResultInfo &info) {
    info = executable.update(graph);
    require(info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

ENTRY(cuGraphExecUpdate, GraphLock, Executable &executable, Graph &graph, CUgraphNode *errorNode,
      CUgraphExecUpdateResult &result) {
    const CUgraphExecUpdateResultInfo info = executable.update(graph);
    storeIfWanted(errorNode, info.errorNode);
    result = info.result;
    require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

ENTRY(cuGraphNodeSetEnabled, GraphLock, Executable &executable, Node &node, unsigned isEnabled) {
    enabledFlag(executable, node) = isEnabled != 0;
}

ENTRY(cuGraphNodeGetEnabled, GraphLock, Executable &executable, Node &node, unsigned &isEnabled) {
    isEnabled = enabledFlag(executable, node) ? 1 : 0;
}

ENTRY(cuDeviceGetGraphMemAttribute, Device /*device*/, CUgraphMem_attribute attribute, void *value) {
    require(value);
    *static_cast<uint64_t *>(value) = GraphAllocation::counter(attribute);
}

ENTRY(cuDeviceSetGraphMemAttribute, Device /*device*/, CUgraphMem_attribute attribute, const void *value) {
    require(value && *static_cast<const uint64_t *>(value) == 0);
    GraphAllocation::resetCounter(attribute);
}

ENTRY(cuDeviceGraphMemTrim, Device /*device*/) { GraphAllocation::trim(); }

ENTRY(cuUserObjectCreate, CUuserObject &handle, void *resource, CUhostFn destructor, unsigned references,
      unsigned flags) {
    require(references != 0);
    require(destructor && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    handle = UserObject::create(resource, destructor, references)->handle();
}

ENTRY(cuUserObjectRetain, UserObject &object, unsigned count) {
    require(count != 0);
    object.retain(count);
}

ENTRY(cuUserObjectRelease, UserObject &object, unsigned count) {
    require(count != 0);
    require(object.release(count));
}

ENTRY(cuGraphRetainUserObject, GraphLock, Graph &graph, UserObject &object, unsigned count, unsigned flags) {
    require(count != 0);
    requireFlags(flags, CU_GRAPH_USER_OBJECT_MOVE);
    graph.referencesTo(object).count += count;
    if (flags != CU_GRAPH_USER_OBJECT_MOVE)
        object.retain(count);
}

ENTRY(cuGraphReleaseUserObject, GraphLock, Graph &graph, UserObject &object, unsigned count) {
    require(count != 0);
    uint64_t &held = graph.referencesTo(object).count;
    const uint64_t released = std::min<uint64_t>(count, held);
    held -= released;
    object.release(released);
}

} // namespace microcuda::api

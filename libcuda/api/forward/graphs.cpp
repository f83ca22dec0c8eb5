// Kernel nodes that the program adds itself. Its graph is never changed, so it finds there what it put there. What gets
// instantiated is a clone, in which each overridden node has become the override's steps; and a call that names a node
// of the instance is passed on for that node's twin.
#include "libcuda/api/forward/origins.h"
#include "libcuda/nvidia/vendor.h"
#include "support/log.h"

#include <mutex>

namespace microcuda::api::forward {
namespace {

using nvidia::check;
using Nodes = std::vector<CUgraphNode>;

// `query` takes arrays, which may be null, and a count.
template <class Query>
Nodes listed(Query query) {
    size_t count = 0;
    check(query(nullptr, nullptr, &count));
    Nodes nodes(count);
    std::vector<CUgraphEdgeData> edges(count);
    if (count != 0)
        check(query(nodes.data(), edges.data(), &count));
    return nodes;
}

Nodes nodesOf(CUgraph graph) {
    return listed([&](CUgraphNode *nodes, CUgraphEdgeData * /*edges*/, size_t *count) {
        return VENDOR(cuGraphGetNodes)(graph, nodes, count);
    });
}

CUgraphNodeType typeOf(CUgraphNode node) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    check(VENDOR(cuGraphNodeGetType)(node, &type));
    return type;
}

CUgraph childOf(CUgraphNode node) {
    CUgraph child = nullptr;
    check(VENDOR(cuGraphChildGraphNodeGetGraph)(node, &child));
    return child;
}

CUDA_KERNEL_NODE_PARAMS kernelOf(CUgraphNode node) {
    CUDA_KERNEL_NODE_PARAMS kernel = {};
    check(VENDOR(cuGraphKernelNodeGetParams_v2)(node, &kernel));
    return kernel;
}

// Records the launch too.
OverridePtr overrideOf(const CUDA_KERNEL_NODE_PARAMS &kernel) {
    OriginPtr origin = originOf(kernel.func);
    // A node may hold a function that the program never saw, such as a captured step, at a dead one's address.
    if (const char *name = nullptr;
        origin && VENDOR(cuFuncGetName)(&name, kernel.func) == CUDA_SUCCESS && name != origin->kernel)
        origin = nullptr;
    return noteLaunch(origin ? origin : originOf(kernel.kern), {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ});
}

// Visits every kernel node, so that all are recorded.
bool hasOverrides(CUgraph graph) {
    bool has = false;
    for (const CUgraphNode node : nodesOf(graph)) {
        if (const CUgraphNodeType type = typeOf(node); type == CU_GRAPH_NODE_TYPE_KERNEL)
            has |= overrideOf(kernelOf(node)) != nullptr;
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH)
            has |= hasOverrides(childOf(node));
    }
    return has;
}

struct Clone;

// A node of the clone.
struct Twin {
    CUgraphNode node;
    Nodes steps; // `node` is the main one; empty unless it was overridden
    std::shared_ptr<nvidia::GraphMemory> memory;
    std::shared_ptr<Clone> child; // the latest that it was given, whose memory it uses
    bool runsSteps = true;
};

struct Clone {
    // Null if the graph can run as it is, or must.
    static std::shared_ptr<Clone> of(CUgraph original) {
        if (!original || !hasOverrides(original))
            return nullptr;
        auto clone = std::make_shared<Clone>();
        if (VENDOR(cuGraphClone)(&clone->graph, original) != CUDA_SUCCESS) {
            log(LogLevel::Error, "a graph with memory or conditional nodes runs its kernel nodes without overrides; "
                                 "capture those launches from a stream instead");
            return nullptr;
        }
        clone->rewrite(original, clone->graph);
        return clone;
    }

    Clone() = default;
    Clone(const Clone &) = delete;
    ~Clone() {
        if (graph)
            VENDOR(cuGraphDestroy)(graph);
    }

    void rewrite(CUgraph original, CUgraph copy) {
        for (const CUgraphNode node : nodesOf(original)) {
            Twin &twin = twins[node];
            check(VENDOR(cuGraphNodeFindInClone)(&twin.node, node, copy));
            if (const CUgraphNodeType type = typeOf(node); type == CU_GRAPH_NODE_TYPE_KERNEL)
                replace(twin, kernelOf(node), copy);
            else if (type == CU_GRAPH_NODE_TYPE_GRAPH)
                rewrite(childOf(node), childOf(twin.node));
        }
    }

    // The twin keeps its edges and attributes, and the other steps go before and after it.
    void replace(Twin &twin, const CUDA_KERNEL_NODE_PARAMS &kernel, CUgraph copy) const {
        const OverridePtr replacement = overrideOf(kernel);
        if (!replacement)
            return;
        const nvidia::Override::Nodes made = replacement->nodesFor(kernel);
        twin.memory = made.prepared;
        if (twin.memory)
            twin.memory->tieTo(graph);
        const auto connect = [&](CUgraphNode from, CUgraphNode to) {
            check(VENDOR(cuGraphAddDependencies_v2)(copy, &from, &to, nullptr, 1));
        };
        const Nodes later = listed(std::bind_front(VENDOR(cuGraphNodeGetDependentNodes_v2), twin.node));
        Nodes earlier = listed(std::bind_front(VENDOR(cuGraphNodeGetDependencies_v2), twin.node));
        for (const CUDA_KERNEL_NODE_PARAMS &step : made.steps) {
            CUgraphNode node = twin.node;
            if (twin.steps.size() != made.mainStep) {
                check(VENDOR(cuGraphAddKernelNode_v2)(&node, copy, earlier.data(), earlier.size(), &step));
            } else {
                check(VENDOR(cuGraphKernelNodeSetParams_v2)(node, &step));
                if (made.mainStep != 0)
                    connect(twin.steps.back(), node);
            }
            earlier = {twin.steps.emplace_back(node)};
        }
        if (twin.steps.back() != twin.node)
            for (const CUgraphNode node : later)
                connect(twin.steps.back(), node);
    }

    CUgraph graph = nullptr;
    std::map<CUgraphNode, Twin> twins; // by the program's node
};

class Instances {
public:
    // Null unless `executable` was made from a clone.
    std::shared_ptr<Clone> cloneOf(CUgraphExec executable) {
        const std::scoped_lock lock(mutex);
        const auto found = clones.find(executable);
        return found != clones.end() ? found->second : nullptr;
    }

    // Null too for a node that is not the instance's. It lives as long as the instance.
    Twin *twinOf(CUgraphExec executable, CUgraphNode node) {
        const std::shared_ptr<Clone> clone = cloneOf(executable);
        return clone && clone->twins.contains(node) ? &clone->twins.at(node) : nullptr;
    }

    void set(CUgraphExec executable, std::shared_ptr<Clone> clone) {
        const std::scoped_lock lock(mutex);
        clones.erase(executable);
        if (clone)
            clones.emplace(executable, std::move(clone));
    }

private:
    std::mutex mutex;
    std::map<CUgraphExec, std::shared_ptr<Clone>> clones;
};

Instances &instances() {
    static auto &value = *new Instances;
    return value;
}

constexpr auto instantiate = [](const EntryPoint &entry, CUgraphExec *executable, CUgraph graph, auto... rest) {
    std::shared_ptr<Clone> clone = Clone::of(graph);
    check(proceed(entry, executable, clone ? clone->graph : graph, rest...));
    instances().set(*executable, std::move(clone));
    return CUDA_SUCCESS;
};

CUresult destroy(const EntryPoint &entry, CUgraphExec executable) {
    instances().set(executable, nullptr);
    return proceed(entry, executable);
}

constexpr auto update = [](const EntryPoint &entry, CUgraphExec executable, CUgraph graph, auto... rest) {
    const std::shared_ptr<Clone> clone = Clone::of(graph);
    return proceed(entry, executable, clone ? clone->graph : graph, rest...);
};

constexpr auto onTwin = [](const EntryPoint &entry, CUgraphExec executable, CUgraphNode node, auto... rest) {
    const Twin *twin = instances().twinOf(executable, node);
    return proceed(entry, executable, twin ? twin->node : node, rest...);
};

// `set` makes the call, given the node and the graph for it.
template <class Set>
CUresult withChild(CUgraphExec executable, CUgraphNode node, CUgraph child, Set set) {
    Twin *twin = instances().twinOf(executable, node);
    if (!twin)
        return set(node, child);
    std::shared_ptr<Clone> clone = Clone::of(child);
    check(set(twin->node, clone ? clone->graph : child));
    twin->child = std::move(clone);
    return CUDA_SUCCESS;
}

CUresult setChild(const EntryPoint &entry, CUgraphExec executable, CUgraphNode node, CUgraph child) {
    return withChild(executable, node, child,
                     [&](CUgraphNode twin, CUgraph graph) { return proceed(entry, executable, twin, graph); });
}

// The steps around the main one run if it does, unless it has been given a kernel that they are not for.
void enableSteps(CUgraphExec executable, const Twin &twin) {
    unsigned isEnabled = 0;
    check(VENDOR(cuGraphNodeGetEnabled)(executable, twin.node, &isEnabled));
    for (const CUgraphNode step : twin.steps)
        if (step != twin.node)
            check(VENDOR(cuGraphNodeSetEnabled)(executable, step, isEnabled && twin.runsSteps));
}

CUresult setEnabled(const EntryPoint &entry, CUgraphExec executable, CUgraphNode node, unsigned isEnabled) {
    check(onTwin(entry, executable, node, isEnabled));
    if (const Twin *twin = instances().twinOf(executable, node))
        enableSteps(executable, *twin);
    return CUDA_SUCCESS;
}

// An instance's topology is fixed, so a kernel whose override has other steps than the node has runs as it is.
template <class Given>
CUresult setKernel(const EntryPoint &entry, CUgraphExec executable, CUgraphNode node, const Given &given,
                   auto *parameters) {
    CUDA_KERNEL_NODE_PARAMS kernel = {};
    std::memcpy(&kernel, &given, sizeof given); // each revision begins as the one before
    const OverridePtr replacement = overrideOf(kernel);
    Twin *twin = instances().twinOf(executable, node);
    if (!twin || twin->steps.empty())
        return onTwin(entry, executable, node, parameters);

    nvidia::Override::Nodes made = {};
    if (replacement)
        made = replacement->nodesFor(kernel, twin->memory);
    const bool fits = made.steps.size() == twin->steps.size() && twin->steps[made.mainStep] == twin->node;
    for (size_t index = 0; fits && index < made.steps.size(); ++index)
        check(VENDOR(cuGraphExecKernelNodeSetParams_v2)(executable, twin->steps[index], &made.steps[index]));
    if (fits)
        twin->memory = made.prepared;
    else
        check(onTwin(entry, executable, node, parameters));
    if (std::exchange(twin->runsSteps, fits) != fits)
        enableSteps(executable, *twin);
    return CUDA_SUCCESS;
}

constexpr auto setKernelNode = [](const EntryPoint &entry, CUgraphExec executable, CUgraphNode node, auto *given) {
    require(given);
    return setKernel(entry, executable, node, *given, given);
};

CUresult setAnyNode(const EntryPoint &entry, CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *given) {
    require(given);
    if (given->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return setKernel(entry, executable, node, given->kernel, given);
    if (given->type != CU_GRAPH_NODE_TYPE_GRAPH)
        return onTwin(entry, executable, node, given);
    return withChild(executable, node, given->graph.graph, [&](CUgraphNode twin, CUgraph graph) {
        CUgraphNodeParams passed = *given;
        passed.graph.graph = graph;
        return proceed(entry, executable, twin, &passed);
    });
}

} // namespace

void addGraphHooks(Hooks &hooks) {
    HOOK(cuGraphInstantiate, instantiate);
    HOOK(cuGraphInstantiateWithFlags, instantiate);
    HOOK(cuGraphInstantiateWithParams, instantiate);
    HOOK(cuGraphExecDestroy, destroy);
    HOOK(cuGraphExecUpdate, update);
    HOOK(cuGraphExecUpdate_v2, update);
    HOOK(cuGraphExecNodeSetParams, setAnyNode);
    HOOK(cuGraphExecKernelNodeSetParams, setKernelNode);
    HOOK(cuGraphExecKernelNodeSetParams_v2, setKernelNode);
    HOOK(cuGraphExecChildGraphNodeSetParams, setChild);
    HOOK(cuGraphNodeSetEnabled, setEnabled);
    HOOK(cuGraphNodeGetEnabled, onTwin);
    HOOK(cuGraphExecMemcpyNodeSetParams, onTwin);
    HOOK(cuGraphExecMemsetNodeSetParams, onTwin);
    HOOK(cuGraphExecHostNodeSetParams, onTwin);
    HOOK(cuGraphExecBatchMemOpNodeSetParams, onTwin);
    HOOK(cuGraphExecEventRecordNodeSetEvent, onTwin);
    HOOK(cuGraphExecEventWaitNodeSetEvent, onTwin);
    HOOK(cuGraphExecExternalSemaphoresSignalNodeSetParams, onTwin);
    HOOK(cuGraphExecExternalSemaphoresWaitNodeSetParams, onTwin);
}

} // namespace microcuda::api::forward

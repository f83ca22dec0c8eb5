#include "libcuda/core/graph.h"

#include "libcuda/core/graph_memory.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace microcuda {
namespace {

CUgraphEdgeData dataAt(const CUgraphEdgeData *data, size_t index) { return data ? data[index] : CUgraphEdgeData{}; }

// Ports and programmatic edges let a kernel start before the one ahead of it ends. Waiting for the end is also right.
void checkEdge(const Operation &from, const Operation &to, const CUgraphEdgeData &data) {
    if (isDefault(data))
        return;
    require(data.to_port == 0 && data.from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER &&
            data.type <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC &&
            std::ranges::count(data.reserved, 0) == sizeof data.reserved);
    require(std::holds_alternative<KernelLaunch>(from) && std::holds_alternative<KernelLaunch>(to));
}

void link(Node &from, Node &to, CUgraphEdgeData data) {
    from.dependents.push_back({.node = &to, .data = data});
    to.dependencies.push_back({.node = &from, .data = data});
}

void unlink(Node &from, Node &to) {
    std::erase_if(from.dependents, [&](const Link &link) { return link.node == &to; });
    std::erase_if(to.dependencies, [&](const Link &link) { return link.node == &from; });
}

const Link *edgeBetween(const Node &from, const Node &to) {
    const auto found = std::ranges::find(to.dependencies, &from, &Link::node);
    return found != to.dependencies.end() ? &*found : nullptr;
}

void retireGraphsIn(const Operation &operation) {
    for (const std::shared_ptr<Graph> &graph : graphsIn(operation))
        graph->retire();
}

template <class Predicate>
bool holdsAnywhere(const Graph &graph, const Predicate &holds) {
    return holds(graph) || std::ranges::any_of(graph.nodes, [&](const std::shared_ptr<Node> &node) {
               return std::ranges::any_of(graphsIn(node->operation),
                                          [&](const auto &inner) { return holdsAnywhere(*inner, holds); });
           });
}

} // namespace

CUgraphNodeType typeOf(const Operation &operation) {
    constexpr std::array<CUgraphNodeType, std::variant_size_v<Operation>> types = {
        CU_GRAPH_NODE_TYPE_EMPTY,     CU_GRAPH_NODE_TYPE_KERNEL,       CU_GRAPH_NODE_TYPE_MEMCPY,
        CU_GRAPH_NODE_TYPE_MEMSET,    CU_GRAPH_NODE_TYPE_HOST,         CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        CU_GRAPH_NODE_TYPE_GRAPH,     CU_GRAPH_NODE_TYPE_EVENT_RECORD, CU_GRAPH_NODE_TYPE_WAIT_EVENT,
        CU_GRAPH_NODE_TYPE_MEM_ALLOC, CU_GRAPH_NODE_TYPE_MEM_FREE,     CU_GRAPH_NODE_TYPE_CONDITIONAL};
    return types[operation.index()];
}

std::span<const std::shared_ptr<Graph>> graphsIn(const Operation &operation) {
    if (const auto *child = std::get_if<ChildGraph>(&operation))
        return {&child->graph, 1};
    if (const auto *conditional = std::get_if<Conditional>(&operation))
        return conditional->bodies;
    return {};
}

void Node::replace(Operation replacement) {
    require(replacement.index() == operation.index());
    if (auto *launch = std::get_if<KernelLaunch>(&replacement))
        launch->setAttributes(as<KernelLaunch>().attributes);
    retireGraphsIn(operation);
    operation = std::move(replacement);
}

void Node::onRetire() {
    retireGraphsIn(operation);
    operation = Empty();
}

Node &Graph::own(CUgraphNode handle) {
    Node &node = *Node::get(handle);
    require(&node.graph == this);
    return node;
}

std::vector<Link> Graph::linksTo(std::span<const CUgraphNode> handles, const CUgraphEdgeData *data) {
    require(handles.data() || handles.empty());
    require(std::set(handles.begin(), handles.end()).size() == handles.size());
    std::vector<Link> links;
    for (const CUgraphNode handle : handles)
        links.push_back({.node = &own(handle), .data = dataAt(data, links.size())});
    return links;
}

Node &Graph::add(Operation operation, std::span<const Link> dependencies) {
    for (const Link &dependency : dependencies)
        checkEdge(dependency.node->operation, operation, dependency.data);
    if (const auto *release = std::get_if<MemoryRelease>(&operation))
        release->memory->addFreeNode(*this);
    if (const auto *allocation = std::get_if<MemoryAllocation>(&operation))
        allocation->memory->owner = handle();

    Node &node = *nodes.emplace_back(Node::create(*this, std::move(operation)));
    for (const Link &dependency : dependencies)
        link(*dependency.node, node, dependency.data);
    return node;
}

void Graph::remove(Node &node) {
    require(!managesMemory(), CUDA_ERROR_NOT_SUPPORTED);
    while (!node.dependencies.empty())
        unlink(*node.dependencies.back().node, node);
    while (!node.dependents.empty())
        unlink(node, *node.dependents.back().node);
    node.retire();
    std::erase(nodes, node.shared());
}

void Graph::connect(std::span<const CUgraphNode> from, const CUgraphNode *to, const CUgraphEdgeData *data) {
    require(from.empty() || (from.data() && to));
    std::set<std::pair<Node *, Node *>> edges;
    for (size_t index = 0; index < from.size(); ++index) {
        Node &tail = own(from[index]);
        Node &head = own(to[index]);
        require(&tail != &head && !edgeBetween(tail, head) && edges.emplace(&tail, &head).second);
        checkEdge(tail.operation, head.operation, dataAt(data, index));
    }
    for (size_t index = 0; index < from.size(); ++index)
        link(own(from[index]), own(to[index]), dataAt(data, index));
}

void Graph::disconnect(std::span<const CUgraphNode> from, const CUgraphNode *to, const CUgraphEdgeData *data) {
    require(from.empty() || (from.data() && to));
    require(from.empty() || !managesMemory(), CUDA_ERROR_NOT_SUPPORTED);
    for (size_t index = 0; index < from.size(); ++index) {
        const Link *edge = edgeBetween(own(from[index]), own(to[index]));
        require(edge && (!data || std::bit_cast<uint64_t>(edge->data) == std::bit_cast<uint64_t>(data[index])));
    }
    for (size_t index = 0; index < from.size(); ++index)
        unlink(own(from[index]), own(to[index]));
}

std::shared_ptr<Graph> Graph::clone() const {
    require(!isUnique(), CUDA_ERROR_NOT_SUPPORTED);
    std::shared_ptr<Graph> copy = create();
    std::unordered_map<const Node *, Node *> twins;
    for (const std::shared_ptr<Node> &node : nodes) {
        const auto *child = std::get_if<ChildGraph>(&node->operation);
        Node &twin = copy->add(child ? child->graph->embed() : node->operation, {});
        twin.original = node->handle();
        twins[node.get()] = &twin;
    }
    for (const std::shared_ptr<Node> &node : nodes)
        for (const Link &dependency : node->dependencies)
            link(*twins[dependency.node], *twins[node.get()], dependency.data);
    copy->userObjects = std::list(userObjects);
    return copy;
}

ChildGraph Graph::embed(CUgraphChildGraphNodeOwnership ownership) {
    const bool isMoved = ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    require(isMoved ? !isEmbedded && !isBeingCaptured : ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE);
    const std::shared_ptr<Graph> child = isMoved ? shared() : clone();
    child->isEmbedded = true;
    return {child};
}

bool Graph::managesMemory() const {
    return holdsAnywhere(*this, [](const Graph &graph) {
        return std::ranges::any_of(graph.nodes, [](const std::shared_ptr<Node> &node) {
            return std::holds_alternative<MemoryAllocation>(node->operation) ||
                   std::holds_alternative<MemoryRelease>(node->operation);
        });
    });
}

bool Graph::isUnique() const {
    return managesMemory() || holdsAnywhere(*this, [](const Graph &graph) { return !graph.conditions.empty(); });
}

bool Graph::encloses(const Graph &inner) const {
    return holdsAnywhere(*this, [&](const Graph &graph) { return &graph == &inner; });
}

UserReferences &Graph::referencesTo(UserObject &object) {
    const auto found = std::ranges::find(userObjects, object.shared(), &UserReferences::object);
    return found != userObjects.end() ? *found : userObjects.emplace_back(object.shared());
}

void Graph::onRetire() {
    for (const std::shared_ptr<Node> &node : std::exchange(nodes, {}))
        node->retire();
    userObjects.clear();
    conditions.clear();
}

} // namespace microcuda

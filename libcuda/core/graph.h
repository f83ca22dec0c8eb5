// Graphs as programs build them: operations and the edges between them. Hold graphMutex() to use any of this.
#pragma once

#include "libcuda/core/operation.h"
#include "libcuda/core/user_object.h"

#include <list>
#include <span>

namespace microcuda {

class Executable;
class Node;

// One end of an edge.
struct Link {
    Node *node;
    CUgraphEdgeData data;
};

inline bool isDefault(const CUgraphEdgeData &data) { return std::bit_cast<uint64_t>(data) == 0; }

CUgraphNodeType typeOf(const Operation &operation);

// The graphs that an operation holds: a child, or a conditional's bodies.
std::span<const std::shared_ptr<Graph>> graphsIn(const Operation &operation);

class Node final : public ObjectOf<Node, CUgraphNode, CUDA_ERROR_INVALID_VALUE> {
public:
    Node(Graph &graph, Operation operation) : graph(graph), operation(std::move(operation)) {}

    // Rejects a node of another kind.
    template <class Kind>
    Kind &as() {
        require(std::holds_alternative<Kind>(operation));
        return std::get<Kind>(operation);
    }

    // `replacement` must be of the same kind.
    void replace(Operation replacement);

    Graph &graph;
    Operation operation;
    std::vector<Link> dependencies, dependents; // in the order in which the edges were added
    CUgraphNode original = nullptr;             // of which this is a clone
    std::vector<void *> argumentPointers;       // what cuGraphKernelNodeGetParams hands out
    size_t argumentBytes = 0;

private:
    void onRetire() override;
};

class Graph final : public ObjectOf<Graph, CUgraph, CUDA_ERROR_INVALID_VALUE> {
public:
    // The nodes of this graph that `handles` name, each once. `data` may be null.
    std::vector<Link> linksTo(std::span<const CUgraphNode> handles, const CUgraphEdgeData *data);

    Node &add(Operation operation, std::span<const Link> dependencies);
    void remove(Node &node);

    // Each changes all the edges from[i] -> to[i] or none.
    void connect(std::span<const CUgraphNode> from, const CUgraphNode *to, const CUgraphEdgeData *data);
    void disconnect(std::span<const CUgraphNode> from, const CUgraphNode *to, const CUgraphEdgeData *data);

    std::shared_ptr<Graph> clone() const;
    // The operation of a node that runs a clone of this graph, or takes the graph itself.
    ChildGraph embed(CUgraphChildGraphNodeOwnership ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE);

    // Whether it, or a graph inside it, has memory nodes.
    bool managesMemory() const;

    // A graph with those, or with conditions, cannot be cloned and has one instance at a time.
    bool isUnique() const;

    // Whether `inner` is this graph or lies within it.
    bool encloses(const Graph &inner) const;

    UserReferences &referencesTo(UserObject &object);

    void writeDot(const char *path, unsigned flags) const;

    std::vector<std::shared_ptr<Node>> nodes; // in the order in which they were added
    std::list<UserReferences> userObjects;
    std::vector<std::shared_ptr<Condition>> conditions;
    std::weak_ptr<Executable> latestInstance;
    bool isEmbedded = false;
    bool isBeingCaptured = false;

private:
    Node &own(CUgraphNode handle);
    void onRetire() override;
};

} // namespace microcuda

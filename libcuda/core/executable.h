// A graph as it was when it was instantiated, ready to launch. Hold graphMutex() to use one.
#pragma once

#include "libcuda/core/graph.h"

#include <unordered_map>

namespace microcuda {

// A graph's operations, with its edges as indices.
struct Plan {
    struct Step {
        Operation operation;
        CUgraphNode source;
        std::vector<size_t> dependencies;
        bool isLeaf;
        bool isEnabled = true;
        std::unique_ptr<Plan> child; // of a ChildGraph
    };

    // The result is not `isAcyclic` if the graph or one inside it has a cycle.
    explicit Plan(const Graph &graph);

    std::vector<Step> steps;   // in the order in which the nodes were added
    std::vector<size_t> order; // one in which they can run
    std::shared_ptr<const std::list<UserReferences>> userObjects;
    bool isAcyclic = true;
};

class Executable final : public ObjectOf<Executable, CUgraphExec, CUDA_ERROR_INVALID_VALUE> {
public:
    Executable(Plan plan, uint64_t flags);

    void launch(Stream &stream);
    size_t size() const { return stepsBySource.size(); }

    // Rejects a node that was not part of the instantiation.
    Plan::Step &stepFor(const Node &node);

    // These affect only later launches, and change nothing unless they succeed.
    void replace(const Node &node, Operation replacement);
    void replaceChild(const Node &node, const Graph &graph);
    CUgraphExecUpdateResultInfo update(const Graph &graph);

    const uint64_t flags;

private:
    void index(Plan &part);
    void checkMemory() const;
    cpu::CommandPtr submit(const Plan &part, const cpu::CommandPtr &start, const Stream &stream) const;
    cpu::CommandPtr commandFor(const Plan::Step &step, const Stream &stream) const;

    Plan plan;
    std::unordered_map<CUgraphNode, Plan::Step *> stepsBySource;
    std::vector<const Plan::Step *> memorySteps; // in running order
    cpu::CommandPtr latestLaunch;
};

} // namespace microcuda

// A graph's operations as they were at one time, with its edges as indices; and how they become commands.
#pragma once

#include "libcuda/core/graph.h"

namespace microcuda {

struct Plan {
    struct Step {
        Operation operation;
        CUgraphNode source;
        std::vector<size_t> dependencies;
        bool isLeaf;
        bool isEnabled = true;
        std::vector<Plan> inner; // one for each of graphsIn(operation)
    };

    // The result is not `isAcyclic` if the graph or one inside it has a cycle.
    explicit Plan(const Graph &graph);

    std::vector<Step> steps;   // in the order in which the nodes were added
    std::vector<size_t> order; // one in which they can run
    std::shared_ptr<const std::list<UserReferences>> userObjects;
    std::vector<std::shared_ptr<Condition>> conditions; // those of the graphs inside it too
    bool isAcyclic = true;
};

// What a launch's commands take from its stream, which may be gone before they run.
struct PlanLaunch {
    // Submits all of `plan`, to run after `start`. Returns what is done when all of it is.
    cpu::CommandPtr launch(const Plan &plan, const cpu::CommandPtr &start) const;

    const void *lane;
    int priority;
    bool usesNodePriority;
};

} // namespace microcuda

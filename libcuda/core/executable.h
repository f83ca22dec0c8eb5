// A graph as it was when it was instantiated, ready to launch. Hold graphMutex() to use one.
#pragma once

#include "libcuda/core/plan.h"

#include <unordered_map>

namespace microcuda {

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

    Plan plan;
    std::unordered_map<CUgraphNode, Plan::Step *> stepsBySource;
    std::vector<const Plan::Step *> memorySteps; // in running order
    cpu::CommandPtr latestLaunch;
};

} // namespace microcuda

// The values by which conditional graph nodes choose what to run.
#pragma once

#include "libcuda/core/graph.h"

#include <optional>

namespace microcuda {

// Its handle is the address of its value, so cudaGraphSetConditional is a plain store.
class Condition {
public:
    // `initial`, if any, is assigned at each launch.
    static CUgraphConditionalHandle create(Graph &graph, Context &context, std::optional<uint32_t> initial);

    // The operation of a new node of `graph`, with empty bodies. A condition serves only one.
    static Conditional makeNode(const Graph &graph, const CUDA_CONDITIONAL_NODE_PARAMS &description);

    Condition(const Graph &graph, Context &context, std::optional<uint32_t> initial);
    Condition(const Condition &) = delete;
    ~Condition();

    uint32_t &value() const { return *reinterpret_cast<uint32_t *>(pointerTo(variable->start)); }

    const CUgraph graph;
    Context &context;
    const std::optional<uint32_t> initial;
    bool isUsed = false;

private:
    const AllocationPtr variable;
};

// Which body runs next, if any.
std::optional<size_t> chosenBody(const Conditional &conditional);

} // namespace microcuda

#include "libcuda/core/condition.h"

#include "libcuda/core/address_index.h"

namespace microcuda {

Condition::Condition(const Graph &graph, Context &context, std::optional<uint32_t> initial)
    : graph(graph.handle()), context(context), initial(initial),
      variable(describeAllocation(Allocation::Origin::Variable, Allocation::Residence::Device, nullptr,
                                  std::make_shared<DeviceMemory>(sizeof(uint32_t)))) {
    addAllocation(variable);
}

Condition::~Condition() {
    AddressIndex<Condition>::get().remove(variable->start);
    removeAllocation(*variable);
}

CUgraphConditionalHandle Condition::create(Graph &graph, Context &context, std::optional<uint32_t> initial) {
    const auto &condition = graph.conditions.emplace_back(std::make_shared<Condition>(graph, context, initial));
    AddressIndex<Condition>::get().add(condition->variable->start, condition);
    return condition->variable->start;
}

Conditional Condition::makeNode(const Graph &graph, const CUDA_CONDITIONAL_NODE_PARAMS &description) {
    const std::shared_ptr<Condition> condition = AddressIndex<Condition>::get().find(description.handle);
    require(condition && !condition->isUsed && Graph::get(condition->graph)->encloses(graph));
    constexpr std::array<unsigned, 3> mostBodies = {2, 1, UINT16_MAX}; // by CUgraphConditionalNodeType
    require(static_cast<size_t>(description.type) < mostBodies.size() &&
            description.size - 1 < mostBodies[description.type]);

    Conditional conditional = {condition, description.type, {}, std::make_shared<CUgraph[]>(description.size)};
    for (unsigned index = 0; index < description.size; ++index) {
        Graph &body = *conditional.bodies.emplace_back(Graph::create());
        body.isEmbedded = true;
        conditional.bodyHandles[index] = body.handle();
    }
    condition->isUsed = true;
    return conditional;
}

std::optional<size_t> chosenBody(const Conditional &conditional) {
    const uint32_t value = conditional.condition->value();
    const size_t index = conditional.type == CU_GRAPH_COND_TYPE_SWITCH ? value : size_t{value == 0};
    return index < conditional.bodies.size() ? std::optional(index) : std::nullopt;
}

} // namespace microcuda

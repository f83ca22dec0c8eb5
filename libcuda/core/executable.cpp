#include "libcuda/core/executable.h"

#include "libcuda/core/graph_memory.h"

#include <algorithm>
#include <map>

namespace microcuda {
namespace {

using UpdateResult = CUgraphExecUpdateResult;

UpdateResult allowedIf(bool condition, UpdateResult otherwise = CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED) {
    return condition ? CU_GRAPH_EXEC_UPDATE_SUCCESS : otherwise;
}

// We could change anything. We keep to the limits that the manual gives for cuGraphExecUpdate, so that a program that
// works here also works on a GPU.
template <class Kind>
UpdateResult checkChange(const Kind & /*old*/, const Kind & /*fresh*/) {
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

UpdateResult checkChange(const KernelLaunch &old, const KernelLaunch &fresh) {
    if (old.function->context != fresh.function->context)
        return CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE;
    return allowedIf(old.attributes.isCooperative() == fresh.attributes.isCooperative(),
                     CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED);
}

UpdateResult checkChange(const Copy &old, const Copy &fresh) {
    const auto kind = [](const Copy &copy) {
        const bool isLinear = copy.extent.height * copy.extent.depth == 1;
        return std::tuple(copy.to.memory == Copy::Side::Memory::Device, copy.from.memory == Copy::Side::Memory::Device,
                          isLinear ? 0 : copy.extent.width, copy.extent.height, copy.extent.depth);
    };
    return allowedIf(kind(old) == kind(fresh));
}

UpdateResult checkChange(const Fill &old, const Fill &fresh) {
    const auto shape = [](const CUDA_MEMSET_NODE_PARAMS &fill) {
        return std::tuple(fill.width, fill.elementSize, fill.pitch);
    };
    return allowedIf(old.description.height == fresh.description.height &&
                     (old.description.height == 1 || shape(old.description) == shape(fresh.description)));
}

UpdateResult checkChange(const ValueOperations &old, const ValueOperations &fresh) {
    const auto type = [](const CUstreamBatchMemOpParams &operation) { return operation.operation; };
    return allowedIf(old.context == fresh.context &&
                     std::ranges::equal(old.operations, fresh.operations, {}, type, type));
}

UpdateResult checkChange(const Conditional &old, const Conditional &fresh) {
    return allowedIf(old.type == fresh.type && old.bodies.size() == fresh.bodies.size());
}

UpdateResult checkOperation(const Operation &old, const Operation &fresh) {
    if (old.index() != fresh.index())
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    return std::visit([&]<class Kind>(const Kind &kind) { return checkChange(kind, std::get<Kind>(fresh)); }, old);
}

// Matches the steps of an instantiated plan with those of a fresh one, and then moves the operations across.
class Update {
public:
    CUgraphExecUpdateResultInfo match(Plan &old, Plan &fresh) {
        std::vector<size_t> twins(old.steps.size(), unpaired);
        if (const CUgraphExecUpdateResultInfo info = pairUp(old, fresh, twins);
            info.result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
            return info;
        plans.emplace_back(&old, &fresh);
        for (size_t index = 0; index < twins.size(); ++index) {
            Plan::Step &step = old.steps[index];
            Plan::Step &twin = fresh.steps[twins[index]];
            CUgraphExecUpdateResultInfo info{.result = checkOperation(step.operation, twin.operation),
                                             .errorNode = twin.source};
            for (size_t part = 0; info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS && part < step.inner.size(); ++part)
                info = match(step.inner[part], twin.inner[part]);
            if (info.result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
                return info;
            steps.emplace_back(&step, &twin);
        }
        return {};
    }

    void apply() {
        for (const auto &[old, fresh] : plans) {
            old->userObjects = std::move(fresh->userObjects);
            old->conditions = std::move(fresh->conditions);
        }
        for (const auto &[old, fresh] : steps)
            old->operation = std::move(fresh->operation);
    }

private:
    static constexpr size_t unpaired = SIZE_MAX;

    static std::vector<size_t> leavesOf(const Plan &plan) {
        std::vector<size_t> leaves;
        for (size_t index = 0; index < plan.steps.size(); ++index)
            if (plan.steps[index].isLeaf)
                leaves.push_back(index);
        return leaves;
    }

    // Leaves pair up in the order in which they were added, and a pair's dependencies in the order of their edges.
    static CUgraphExecUpdateResultInfo pairUp(const Plan &old, const Plan &fresh, std::vector<size_t> &twins) {
        constexpr UpdateResult changed = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        const std::vector<size_t> oldLeaves = leavesOf(old);
        const std::vector<size_t> freshLeaves = leavesOf(fresh);
        if (old.steps.size() != fresh.steps.size() || freshLeaves.size() < oldLeaves.size())
            return {.result = changed};
        if (freshLeaves.size() > oldLeaves.size())
            return {.result = changed, .errorNode = fresh.steps[freshLeaves.back()].source};

        std::vector<bool> isTaken(twins.size());
        for (size_t leaf = 0; leaf < oldLeaves.size(); ++leaf)
            twins[oldLeaves[leaf]] = freshLeaves[leaf];
        for (auto index = old.order.rbegin(); index != old.order.rend(); ++index) {
            const std::vector<size_t> &before = old.steps[*index].dependencies;
            const Plan::Step &twin = fresh.steps[twins[*index]];
            if (before.size() != twin.dependencies.size())
                return {.result = changed, .errorNode = twin.source};
            for (size_t edge = 0; edge < before.size(); ++edge) {
                const size_t wanted = twin.dependencies[edge];
                if (twins[before[edge]] != (isTaken[wanted] ? wanted : unpaired))
                    return {.result = changed, .errorNode = twin.source, .errorFromNode = fresh.steps[wanted].source};
                twins[before[edge]] = wanted;
                isTaken[wanted] = true;
            }
        }
        return {};
    }

    std::vector<std::pair<Plan *, Plan *>> plans;
    std::vector<std::pair<Plan::Step *, Plan::Step *>> steps;
};

CUgraphExecUpdateResultInfo updatePlan(Plan &plan, const Graph &graph) {
    Plan fresh(graph);
    Update update;
    const CUgraphExecUpdateResultInfo info = update.match(plan, fresh);
    if (info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS)
        update.apply();
    return info;
}

} // namespace

Executable::Executable(Plan plan, uint64_t flags) : flags(flags), plan(std::move(plan)) { index(this->plan); }

void Executable::index(Plan &part) {
    for (const size_t position : part.order) {
        Plan::Step &step = part.steps[position];
        stepsBySource[step.source] = &step;
        for (Plan &inner : step.inner)
            index(inner);
        if (std::holds_alternative<MemoryAllocation>(step.operation) ||
            std::holds_alternative<MemoryRelease>(step.operation))
            memorySteps.push_back(&step);
    }
}

Plan::Step &Executable::stepFor(const Node &node) {
    const auto found = stepsBySource.find(node.handle());
    require(found != stepsBySource.end());
    return *found->second;
}

void Executable::replace(const Node &node, Operation replacement) {
    Operation &operation = stepFor(node).operation;
    require(operation.index() == replacement.index());
    if (auto *launch = std::get_if<KernelLaunch>(&replacement))
        launch->setAttributes(std::get<KernelLaunch>(operation).attributes);
    if (const auto *copy = std::get_if<Copy>(&replacement))
        require(copy->extent.width != 0 && copy->extent.height * copy->extent.depth == 1);
    require(checkOperation(operation, replacement) == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    operation = std::move(replacement);
}

void Executable::replaceChild(const Node &node, const Graph &graph) {
    Plan::Step &step = stepFor(node);
    require(std::holds_alternative<ChildGraph>(step.operation) && !graph.isUnique());
    require(updatePlan(step.inner.front(), graph).result == CU_GRAPH_EXEC_UPDATE_SUCCESS,
            CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

CUgraphExecUpdateResultInfo Executable::update(const Graph &graph) { return updatePlan(plan, graph); }

// Rehearses the launch's allocations and releases, so that one that would fail does so before any work is queued.
void Executable::checkMemory() const {
    std::map<const GraphAllocation *, bool> isLive;
    for (const Plan::Step *step : memorySteps) {
        const auto *allocation = std::get_if<MemoryAllocation>(&step->operation);
        const GraphAllocation &memory =
            *(allocation ? allocation->memory : std::get<MemoryRelease>(step->operation).memory);
        bool &live = isLive.try_emplace(&memory, memory.isLive()).first->second;
        require(allocation ? !live || (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0 : live);
        live = allocation != nullptr;
    }
}

void Executable::launch(Stream &stream) {
    checkMemory();
    const PlanLaunch inStream = {&stream, stream.priority,
                                 (flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) != 0};
    const cpu::CommandPtr end = inStream.launch(plan, joined({stream.fence(), latestLaunch}));
    stream.holdFor(end);
    latestLaunch = end;
}

} // namespace microcuda

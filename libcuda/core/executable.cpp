#include "libcuda/core/executable.h"

#include "libcuda/check/isolation.h"
#include "libcuda/check/mode.h"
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
            if (info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS && step.child)
                info = match(*step.child, *twin.child);
            if (info.result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
                return info;
            steps.emplace_back(&step, &twin);
        }
        return {};
    }

    void apply() {
        for (const auto &[old, fresh] : plans)
            old->userObjects = std::move(fresh->userObjects);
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

Plan::Plan(const Graph &graph) : userObjects(std::make_shared<std::list<UserReferences>>(graph.userObjects)) {
    std::unordered_map<const Node *, size_t> indices;
    for (const std::shared_ptr<Node> &node : graph.nodes)
        indices.emplace(node.get(), indices.size());

    std::vector<size_t> waits;
    for (const std::shared_ptr<Node> &node : graph.nodes) {
        if (node->dependencies.empty())
            order.push_back(steps.size());
        waits.push_back(node->dependencies.size());
        Step &step =
            steps.emplace_back(node->operation, node->handle(), std::vector<size_t>(), node->dependents.empty());
        for (const Link &dependency : node->dependencies)
            step.dependencies.push_back(indices[dependency.node]);
        if (const auto *child = std::get_if<ChildGraph>(&node->operation)) {
            step.child = std::make_unique<Plan>(*child->graph);
            isAcyclic = isAcyclic && step.child->isAcyclic;
        }
    }

    for (size_t done = 0; done < order.size(); ++done)
        for (const Link &dependent : graph.nodes[order[done]]->dependents)
            if (const size_t index = indices[dependent.node]; --waits[index] == 0)
                order.push_back(index);
    isAcyclic = isAcyclic && order.size() == steps.size();
}

Executable::Executable(Plan plan, uint64_t flags) : flags(flags), plan(std::move(plan)) { index(this->plan); }

void Executable::index(Plan &part) {
    for (const size_t position : part.order) {
        Plan::Step &step = part.steps[position];
        stepsBySource[step.source] = &step;
        if (step.child)
            index(*step.child);
        else if (std::holds_alternative<MemoryAllocation>(step.operation) ||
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
    const std::unique_ptr<Plan> &child = stepFor(node).child;
    require(child);
    require(updatePlan(*child, graph).result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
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
    const cpu::CommandPtr end = submit(plan, joined({stream.fence(), latestLaunch}), stream);
    stream.holdFor(end);
    latestLaunch = end;
}

// Returns what is done when all of `part` is.
cpu::CommandPtr Executable::submit(const Plan &part, const cpu::CommandPtr &start, const Stream &stream) const {
    // Kernels, copies and fills keep their own memory alive. This keeps the rest.
    std::vector<std::shared_ptr<const void>> held = {part.userObjects};
    std::vector<cpu::CommandPtr> commands(part.steps.size());
    for (const size_t position : part.order) {
        const Plan::Step &step = part.steps[position];
        cpu::CommandPtr &command = commands[position] = commandFor(step, stream);
        if (step.dependencies.empty())
            command->follow(start);
        for (const size_t dependency : step.dependencies)
            command->follow(commands[dependency]);
        command->submit();

        if (step.child)
            command = submit(*step.child, command, stream);
        else if (const auto *record = std::get_if<EventRecord>(&step.operation))
            record->event->setMarker(command);
        else if (const auto *allocation = std::get_if<MemoryAllocation>(&step.operation))
            held.push_back(allocation->memory);
        else if (const auto *release = std::get_if<MemoryRelease>(&step.operation))
            held.push_back(release->memory);
    }

    cpu::CommandPtr end = cpu::briefCommand([held = std::move(held)] {});
    end->lane = &stream;
    end->follow(start);
    for (size_t position = 0; position < commands.size(); ++position)
        if (part.steps[position].isLeaf)
            end->follow(commands[position]);
    end->submit();
    return end;
}

cpu::CommandPtr Executable::commandFor(const Plan::Step &step, const Stream &stream) const {
    const auto make = [&]<class Kind>(const Kind &operation) -> cpu::CommandPtr {
        if constexpr (requires { operation.command(); }) {
            if (step.isEnabled)
                return operation.command();
        } else if constexpr (std::is_same_v<Kind, EventRecord>) {
            return std::make_shared<Timestamp>();
        } else if constexpr (std::is_same_v<Kind, MemoryAllocation>) {
            if (!operation.memory->isLive())
                operation.memory->acquire();
            if (check::isOn()) // what an earlier launch wrote does not count
                return cpu::briefCommand(
                    [start = operation.memory->description.dptr, bytes = operation.memory->description.bytesize] {
                        check::clearIsolated(pointerTo(start), bytes);
                    });
        } else if constexpr (std::is_same_v<Kind, MemoryRelease>) {
            operation.memory->release();
        }
        auto command = std::make_shared<cpu::Command>();
        if constexpr (std::is_same_v<Kind, EventWait>)
            command->follow(operation.event->marker());
        return command;
    };

    cpu::CommandPtr command = std::visit(make, step.operation);
    const auto *launch = std::get_if<KernelLaunch>(&step.operation);
    const bool hasOwnPriority = launch && (flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) != 0;
    command->priority = hasOwnPriority ? launch->attributes.priority() : stream.priority.load();
    command->lane = &stream;
    return command;
}

} // namespace microcuda

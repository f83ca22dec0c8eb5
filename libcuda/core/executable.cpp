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
    const auto isLinear = [](const Copy &copy) { return copy.extent.height * copy.extent.depth == 1; };
    return allowedIf(old.to.memory == fresh.to.memory && old.from.memory == fresh.from.memory &&
                     isLinear(old) == isLinear(fresh));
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

// Nodes pair up in the order in which they were added.
CUgraphExecUpdateResultInfo checkUpdate(const Plan &old, const Plan &fresh) {
    if (old.steps.size() != fresh.steps.size())
        return {.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    for (size_t index = 0; index < old.steps.size(); ++index) {
        const std::vector<size_t> &before = old.steps[index].dependencies;
        const Plan::Step &step = fresh.steps[index];
        if (before == step.dependencies)
            continue;
        const auto odd = std::ranges::mismatch(before, step.dependencies).in2;
        return {.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
                .errorNode = step.source,
                .errorFromNode = before.size() == step.dependencies.size() ? fresh.steps[*odd].source : nullptr};
    }
    for (size_t index = 0; index < old.steps.size(); ++index) {
        const Plan::Step &step = fresh.steps[index];
        CUgraphExecUpdateResultInfo info{.result = checkOperation(old.steps[index].operation, step.operation),
                                         .errorNode = step.source};
        if (info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS && step.child)
            info = checkUpdate(*old.steps[index].child, *step.child);
        if (info.result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
            return info;
    }
    return {};
}

void applyUpdate(Plan &old, Plan &fresh) {
    old.userObjects = std::move(fresh.userObjects);
    for (size_t index = 0; index < old.steps.size(); ++index) {
        old.steps[index].operation = std::move(fresh.steps[index].operation);
        if (old.steps[index].child)
            applyUpdate(*old.steps[index].child, *fresh.steps[index].child);
    }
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
    Plan fresh(graph);
    require(child && checkUpdate(*child, fresh).result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    applyUpdate(*child, fresh);
}

CUgraphExecUpdateResultInfo Executable::update(const Graph &graph) {
    Plan fresh(graph);
    const CUgraphExecUpdateResultInfo info = checkUpdate(plan, fresh);
    if (info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS)
        applyUpdate(plan, fresh);
    return info;
}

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

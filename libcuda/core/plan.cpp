#include "libcuda/core/plan.h"

#include "libcuda/check/isolation.h"
#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "libcuda/core/condition.h"
#include "libcuda/core/graph_memory.h"
#include "libcuda/cpu/fault.h"

#include <unordered_map>

namespace microcuda {
namespace {

cpu::CommandPtr submitPlan(const Plan &part, const cpu::CommandPtr &start, const PlanLaunch &launch);

// Which body runs is known only in its turn. It has its own copy of them, since the instance may change before then.
class ConditionalCommand final : public cpu::Command {
public:
    ConditionalCommand(Conditional conditional, std::vector<Plan> bodies, PlanLaunch launch)
        : conditional(std::move(conditional)), bodies(std::move(bodies)), launch(launch) {}

private:
    bool start() noexcept override try {
        const check::Backdating backdating(
            moment); // or a free that is queued behind the graph would seem to precede it
        while (const std::optional<size_t> body = nextBody()) {
            const cpu::CommandPtr end = submitPlan(bodies[*body], nullptr, launch);
            if (end->isDone())
                continue;
            const cpu::CommandPtr resume = cpu::briefCommand([this, held = shared_from_this()] {
                if (start())
                    finish();
            });
            resume->follow(end);
            resume->submit();
            return false;
        }
        return true;
    } catch (const std::exception &error) {
        cpu::raiseFault(ErrorCode::LaunchOutOfResources, error.what());
        return true;
    }

    std::optional<size_t> nextBody() {
        const bool isOver = std::exchange(hasRun, true) && conditional.type != CU_GRAPH_COND_TYPE_WHILE;
        if (isOver || cpu::hasFaulted() || conditional.condition->context.services.isClosing)
            return std::nullopt;
        return chosenBody(conditional);
    }

    const check::Moment moment = check::nextMoment();
    const Conditional conditional;
    const std::vector<Plan> bodies;
    const PlanLaunch launch;
    bool hasRun = false;
};

cpu::CommandPtr commandFor(const Plan::Step &step, const PlanLaunch &launch) {
    const auto make = [&]<class Kind>(const Kind &operation) -> cpu::CommandPtr {
        if constexpr (requires { operation.command(); }) {
            if (step.isEnabled)
                return operation.command();
        } else if constexpr (std::is_same_v<Kind, Conditional>) {
            return std::make_shared<ConditionalCommand>(operation, step.inner, launch);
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
    const auto *kernel = launch.usesNodePriority ? std::get_if<KernelLaunch>(&step.operation) : nullptr;
    command->priority = kernel ? kernel->attributes.priority() : launch.priority;
    command->lane = launch.lane;
    return command;
}

cpu::CommandPtr submitPlan(const Plan &part, const cpu::CommandPtr &start, const PlanLaunch &launch) {
    // Kernels, copies and fills keep their own memory alive. This keeps the rest.
    std::vector<std::shared_ptr<const void>> held = {part.userObjects};
    std::vector<cpu::CommandPtr> commands(part.steps.size());
    for (const size_t position : part.order) {
        const Plan::Step &step = part.steps[position];
        cpu::CommandPtr &command = commands[position] = commandFor(step, launch);
        if (step.dependencies.empty())
            command->follow(start);
        for (const size_t dependency : step.dependencies)
            command->follow(commands[dependency]);
        command->submit();

        if (std::holds_alternative<ChildGraph>(step.operation))
            command = submitPlan(step.inner.front(), command, launch);
        else if (const auto *record = std::get_if<EventRecord>(&step.operation))
            record->event->setMarker(command);
        else if (const auto *allocation = std::get_if<MemoryAllocation>(&step.operation))
            held.push_back(allocation->memory);
        else if (const auto *release = std::get_if<MemoryRelease>(&step.operation))
            held.push_back(release->memory);
    }

    cpu::CommandPtr end = cpu::briefCommand([held = std::move(held)] {});
    end->lane = launch.lane;
    end->follow(start);
    for (size_t position = 0; position < commands.size(); ++position)
        if (part.steps[position].isLeaf)
            end->follow(commands[position]);
    end->submit();
    return end;
}

} // namespace

Plan::Plan(const Graph &graph)
    : userObjects(std::make_shared<std::list<UserReferences>>(graph.userObjects)), conditions(graph.conditions) {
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
        for (const std::shared_ptr<Graph> &held : graphsIn(node->operation)) {
            const Plan &part = step.inner.emplace_back(*held);
            isAcyclic = isAcyclic && part.isAcyclic;
            conditions.insert(conditions.end(), part.conditions.begin(), part.conditions.end());
        }
    }

    for (size_t done = 0; done < order.size(); ++done)
        for (const Link &dependent : graph.nodes[order[done]]->dependents)
            if (const size_t index = indices[dependent.node]; --waits[index] == 0)
                order.push_back(index);
    isAcyclic = isAcyclic && order.size() == steps.size();
}

cpu::CommandPtr PlanLaunch::launch(const Plan &plan, const cpu::CommandPtr &start) const {
    if (plan.conditions.empty())
        return submitPlan(plan, start, *this);
    const cpu::CommandPtr assign = cpu::briefCommand([conditions = plan.conditions] {
        for (const std::shared_ptr<Condition> &condition : conditions)
            condition->value() = condition->initial.value_or(condition->value());
    });
    assign->follow(start);
    assign->submit();
    return submitPlan(plan, assign, *this);
}

} // namespace microcuda

#include "libcuda/cpu/override_job.h"

#include "libcuda/cpu/fault.h"
#include "libcuda/cpu/prepared_results.h"
#include "libcuda/cpu/workers.h"

#include <ranges>

namespace microcuda::cpu {
namespace {

// What the steps of one launch share.
struct Launch {
    OverrideGrid grid;
    std::shared_ptr<PreparedResult> prepared;

    // A stream holds on to its last command.
    void release() {
        prepared = nullptr;
        grid.owner = nullptr;
    }

    McOverrideLaunch asRequested() const {
        return {.grid = grid.grid,
                .block = grid.block,
                .requested_grid = grid.grid,
                .requested_block = grid.block,
                .params = grid.parameters.bytes().data(),
                .dynamic_shared_bytes = grid.dynamicSharedBytes};
    }
};

// Whether a result can be reused is known only when the launch's turn comes: a queued copy may yet rewrite its key.
class PrepareJob final : public RangeJob {
public:
    PrepareJob(Launch &launch, const PreparedKey &key) : RangeJob(1), launch(launch), key(key) {}

private:
    void run(uint64_t /*first*/, uint64_t /*end*/) noexcept override try {
        if (hasFaulted())
            return;
        PreparedResult &result = *(launch.prepared = preparedResult(key));
        const std::scoped_lock guard(result.mutex);
        const McOverrideLaunch abi = launch.asRequested();
        if (!std::exchange(result.isFilled, true))
            runGuarded(launch.grid.kernel, [&] { launch.grid.declaration->prepare(&abi, result.memory.data()); });
    } catch (const std::exception &error) {
        raiseFault(ErrorCode::LaunchOutOfResources,
                   fmt::format("the prepare step of {}: {}", launch.grid.kernel, error.what()));
    }

    Launch &launch;
    const PreparedKey key;
};

class StepJob final : public RangeJob {
public:
    StepJob(const Launch &launch, const McOverrideStep &step, const McOverrideLaunch &shaped, uint64_t blocks)
        : RangeJob(blocks), launch(launch), step(step), shaped(shaped) {}

private:
    void run(uint64_t first, uint64_t end) noexcept override {
        McOverrideLaunch abi = shaped;
        abi.prepared = launch.prepared ? launch.prepared->memory.data() : nullptr;
        if (!hasFaulted())
            runGuarded(launch.grid.kernel, [&] { step.run(&abi, first, end); });
    }

    const Launch &launch;
    const McOverrideStep &step;
    const McOverrideLaunch shaped;
};

// To its stream, the steps are one command.
class OverrideCommand final : public Command {
public:
    OverrideCommand(OverrideGrid &&grid, uint64_t (*allocationOf)(const McPreparePlan &)) : launch{std::move(grid)} {
        installFaultHandlers();
        const McOverride &declaration = *launch.grid.declaration;
        if (declaration.plan) {
            const McOverrideLaunch abi = launch.asRequested();
            const McPreparePlan plan = declaration.plan(&abi);
            steps.push_back(std::make_shared<PrepareJob>(
                launch, PreparedKey{launch.grid.owner.get(), allocationOf(plan), reinterpret_cast<uintptr_t>(plan.key),
                                    plan.key_bytes, plan.result_bytes}));
        }
        addStep(declaration.step);
        for (const McOverrideStep &step : std::span(declaration.post, declaration.post_count))
            addStep(step);
        steps.push_back(briefCommand([this] {
            const CommandPtr held = std::move(self);
            launch.release();
            finish();
        }));
    }

private:
    void addStep(const McOverrideStep &step) {
        McOverrideLaunch shaped = launch.asRequested();
        if (step.shape)
            step.shape(&shaped);
        uint64_t blocks = 0;
        if (__builtin_mul_overflow(uint64_t{shaped.grid.x} * shaped.grid.y, shaped.grid.z, &blocks) ||
            blocks > INT64_MAX)
            fail(ErrorCode::InvalidValue, "the override of {} asks for too many blocks", launch.grid.kernel);
        if (blocks != 0)
            steps.push_back(std::make_shared<StepJob>(launch, step, shaped, blocks));
    }

    bool start() noexcept override {
        if (steps.size() == 1) {
            launch.release();
            return true;
        }
        self = shared_from_this();
        const std::vector<CommandPtr> chain = std::move(steps);
        for (size_t index = 0; index < chain.size(); ++index) {
            chain[index]->lane = lane;
            chain[index]->priority = priority;
            chain[index]->follow(index > 0 ? chain[index - 1] : nullptr);
        }
        // Last first, so that the end of the chain is reached from a job and never from within this call.
        for (const CommandPtr &step : std::views::reverse(std::span(chain)))
            step->submit();
        return false;
    }

    Launch launch;
    std::vector<CommandPtr> steps; // ending in the one that finishes this command
    CommandPtr self;               // while they run
};

} // namespace

CommandPtr overrideCommand(OverrideGrid &&grid, uint64_t (*allocationOf)(const McPreparePlan &plan)) {
    return std::make_shared<OverrideCommand>(std::move(grid), allocationOf);
}

} // namespace microcuda::cpu

#include "libcuda/cpu/kernel_job.h"

#include "libcuda/check/mode.h"
#include "libcuda/check/services.h"
#include "libcuda/cpu/fault.h"
#include "libcuda/cpu/pages.h"
#include "libcuda/cpu/recycler.h"
#include "libcuda/cpu/warp_scheduler.h"
#include "libcuda/cpu/workers.h"

#include <algorithm>
#include <deque>
#include <mutex>

namespace microcuda::cpu {
namespace {

uint64_t volume(McDim3 shape) { return uint64_t{shape.x} * shape.y * shape.z; }

// The memory of one resident block. Each area has a mapping of its own, so that running off one faults.
struct Frame {
    // A stray index lands far past shared memory too. Whether that faults must not depend on what lies next door.
    static constexpr size_t sharedReach = size_t{16} << 20;

    check::CheckedFrame abi;
    Mapping shared, local, state;
    WarpScheduler scheduler;

    void fit(const Grid &grid) {
        const size_t warps = roundUp(volume(grid.launch.block), McWarpSize) / McWarpSize;
        abi.shared = reserve(shared, McSharedWindowBytes, 1, sharedReach);
        abi.local = reserve(local, warps * McWarpSize * grid.launch.local_bytes, 2);
        abi.state = reserve(state, warps * grid.code->variant.stateBytesPerWarp, 3);
    }

    // Areas start at different offsets in their pages, so that they do not share cache sets. None starts a page: a
    // masked access is very slow if its idle lanes lie in one that was never touched.
    static uint8_t *reserve(Mapping &area, size_t bytes, size_t position, size_t reach = 0) {
        const size_t offset = McFrameMargin + (position * McFrameAlignment);
        if (area.size() < offset + bytes + McFrameMargin)
            area = Mapping(offset + bytes + McFrameMargin, 0, Mapping::Access::ReadWrite, nullptr, reach);
        return reinterpret_cast<uint8_t *>(area.data() + offset);
    }
};

// Each thread gets back the frame that is warm in its cache: the one that it returned to its own shelf.
class Frames {
public:
    static std::unique_ptr<Frame> take() {
        std::unique_ptr<Frame> frame(shelf().exchange(nullptr, std::memory_order_acquire));
        if (frame)
            return frame;
        const std::scoped_lock guard(get().mutex);
        if (get().spare.empty())
            return std::make_unique<Frame>();
        frame = std::move(get().spare.back());
        get().spare.pop_back();
        return frame;
    }

    static void giveBack(std::unique_ptr<Frame> frame) {
        if (frame->local.size() + frame->state.size() > largestKept)
            return;
        frame.reset(shelf().exchange(frame.release(), std::memory_order_acq_rel));
        if (!frame)
            return;
        const std::scoped_lock guard(get().mutex);
        get().spare.push_back(std::move(frame));
    }

private:
    static constexpr size_t largestKept = size_t{64} << 20;
    struct alignas(64) Shelf {
        std::atomic<Frame *> frame = nullptr;
    };

    static Frames &get() {
        static Frames &frames = *new Frames;
        return frames;
    }

    static std::atomic<Frame *> &shelf() {
        thread_local const size_t ticket = get().tickets.fetch_add(1, std::memory_order_relaxed);
        return get().shelves[ticket % get().shelves.size()].frame;
    }

    std::array<Shelf, 256> shelves;
    std::atomic<size_t> tickets = 0;
    std::mutex mutex;
    std::vector<std::unique_ptr<Frame>> spare;
};

// What the two kinds of kernel share.
class Kernel {
public:
    explicit Kernel(Grid &&launched) : grid(std::move(launched)) {
        installFaultHandlers();
        running.launch = &grid.launch;
        running.context = grid.context;
        grid.launch.params = grid.parameters.bytes().data();
        grid.launch.services = &deviceServices;
        if (check::isOn()) {
            grid.launch.services = check::checkedServices(deviceServices);
            facts = {name(), grid.parameters.bytes().size(), grid.staticSharedBytes, check::nextMoment()};
        }
        if (grid.isCooperative) {
            // Cooperative groups find the grid's barrier through %envreg1 and %envreg2: its size, then a counter.
            gridBarrier = {sizeof gridBarrier, 0};
            const auto address = reinterpret_cast<uintptr_t>(gridBarrier.data());
            grid.launch.environment[1] = address >> 32;
            grid.launch.environment[2] = static_cast<uint32_t>(address);
        }
    }

    // Null if there is no memory for one, which fails the launch.
    std::unique_ptr<Frame> frameFor(uint64_t block) noexcept {
        try {
            std::unique_ptr<Frame> frame = Frames::take();
            frame->fit(grid);
            frame->abi.driver = &running;
            frame->abi.multiprocessor = block % grid.launch.multiprocessors;
            if (check::isOn())
                frame->abi.attach(grid.launch, facts);
            return frame;
        } catch (const std::exception &error) {
            raiseFault(ErrorCode::LaunchOutOfResources, fmt::format("kernel {}: {}", name(), error.what()));
            return nullptr;
        }
    }

    void conclude() {
        if (running.failedAssertion)
            raiseFault(ErrorCode::Assert, "");
        grid.owner = nullptr;
    }

    std::string_view name() const { return grid.code->variant.kernel; }

    Grid grid;

private:
    RunningKernel running;
    check::LaunchFacts facts;
    std::array<uint32_t, 2> gridBarrier{};
};

// A kernel whose blocks run to completion, a range at a time.
class BlocksJob final : public RangeJob {
public:
    explicit BlocksJob(Grid &&grid)
        : RangeJob(volume(grid.launch.grid), grid.launch.grid.x, grid.wasBrief), kernel(std::move(grid)) {}

private:
    void run(uint64_t first, uint64_t end) noexcept override {
        std::unique_ptr<Frame> frame = hasFaulted() ? nullptr : kernel.frameFor(first);
        if (!frame)
            return;
        auto *runBlocks = reinterpret_cast<McRunBlocks *>(kernel.grid.code->entry);
        runGuarded(kernel.name(), [&] { runBlocks(&kernel.grid.launch, &frame->abi, first, end); });
        Frames::giveBack(std::move(frame));
    }
    void conclude() noexcept override { kernel.conclude(); }

    Kernel kernel;
};

// A kernel whose blocks may wait for other blocks, streams or the host. A block that polls is parked, and any thread
// may resume it. When polling goes on, further blocks start, up to as many as a GPU would hold at once.
class WarpsJob final : public Job {
public:
    explicit WarpsJob(Grid &&grid)
        : Job(volume(grid.launch.grid)), blocks(volume(grid.launch.grid)), kernel(std::move(grid)) {}

private:
    using Progress = WarpScheduler::Progress;

    // Most waits are for a block that is already running, and a new block only adds to the memory in use.
    static constexpr uint64_t pollsBeforeNewBlock = 16;

    Slice work() noexcept override {
        std::unique_ptr<Frame> frame;
        std::unique_lock guard(lock);
        if (wantsNewBlock()) {
            const uint64_t block = started++;
            ++resident;
            polls = 0;
            guard.unlock();
            frame = begin(block);
        } else if (!parked.empty()) {
            frame = std::move(parked.front());
            parked.pop_front();
            guard.unlock();
        } else {
            return Slice::Exhausted;
        }

        const bool isPolling = frame && advance(*frame) == Progress::Polling;
        const bool isStopped = hasFaulted() || (isPolling && kernel.grid.context->isClosing);
        if (frame && (!isPolling || isStopped))
            Frames::giveBack(std::move(frame));

        guard.lock();
        if (isStopped)
            started = blocks;
        if (frame) {
            parked.push_back(std::move(frame));
            ++polls;
            return Slice::Polling;
        }
        if (--resident != 0 || started != blocks)
            return Slice::More;
        guard.unlock();
        kernel.conclude();
        return Slice::Last;
    }

    bool wantsNewBlock() const {
        if (started == blocks)
            return false;
        if (parked.empty() || kernel.grid.isCooperative)
            return true;
        return resident < kernel.grid.residentBlocks && polls >= pollsBeforeNewBlock + parked.size();
    }

    std::unique_ptr<Frame> begin(uint64_t block) {
        std::unique_ptr<Frame> frame = hasFaulted() ? nullptr : kernel.frameFor(block);
        if (frame)
            frame->scheduler.start(reinterpret_cast<McStepWarp *>(kernel.grid.code->entry), kernel.grid.launch,
                                   frame->abi, block);
        return frame;
    }

    Progress advance(Frame &frame) const {
        Progress progress = Progress::Finished;
        if (!hasFaulted())
            runGuarded(kernel.name(), [&] { progress = frame.scheduler.advance(); });
        if (progress == Progress::Deadlocked) {
            frame.abi.reportDeadlock();
            raiseFault(ErrorCode::LaunchFailed,
                       fmt::format("kernel {} is deadlocked: its threads wait at barriers or warp collectives that the "
                                   "others never reach; `microcuda run --check` names the line",
                                   kernel.name()));
        }
        return progress;
    }

    const uint64_t blocks;
    Kernel kernel;

    SpinLock lock;
    std::deque<std::unique_ptr<Frame>> parked;
    uint64_t started = 0;
    uint64_t resident = 0;
    uint64_t polls = 0; // since a block last started
};

} // namespace

CommandPtr kernelCommand(Grid &&grid) {
    if (grid.code->variant.entry == KernelVariant::Entry::RunBlocks)
        return std::allocate_shared<BlocksJob>(Recycler<BlocksJob>(), std::move(grid));
    return std::make_shared<WarpsJob>(std::move(grid));
}

} // namespace microcuda::cpu

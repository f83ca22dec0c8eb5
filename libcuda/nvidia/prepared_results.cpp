// A result may be in use in any of the program's streams when it goes stale, and nothing here may wait for the GPU. So
// each context has a stream of ours that waits for every use, and results are freed in its order.
#include "libcuda/nvidia/prepared_results.h"

#include "libcuda/nvidia/vendor.h"

#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace microcuda::nvidia {
namespace {

// Allocating and freeing would otherwise invalidate a capture that is under way, on this thread or another.
class OutsideCaptures {
public:
    OutsideCaptures() { VENDOR(cuThreadExchangeStreamCaptureMode)(&mode); }
    OutsideCaptures(const OutsideCaptures &) = delete;
    ~OutsideCaptures() { VENDOR(cuThreadExchangeStreamCaptureMode)(&mode); }

private:
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Tells a new buffer from an old one at the same address. It is 0 for memory that the driver does not know.
uint64_t bufferAt(CUdeviceptr address) {
    uint64_t buffer = 0;
    return address != 0 &&
                   VENDOR(cuPointerGetAttribute)(&buffer, CU_POINTER_ATTRIBUTE_BUFFER_ID, address) == CUDA_SUCCESS
               ? buffer
               : 0;
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

template <class Handle, class... Options>
Owned<Handle> make(CUresult (*create)(Handle *, Options...), CUresult (*destroy)(Handle),
                   std::type_identity_t<Options>... options) {
    Handle handle = nullptr;
    check(create(&handle, options...));
    return {handle, destroy};
}

Owned<CUevent> recordedIn(CUstream stream) {
    auto event = make(VENDOR(cuEventCreate), VENDOR(cuEventDestroy_v2), CU_EVENT_DISABLE_TIMING);
    check(VENDOR(cuEventRecord)(event.get(), stream));
    return event;
}

// The default pool gives its memory back at each synchronisation, and getting it again takes longer than most kernels.
Owned<CUmemoryPool> makePool() {
    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, currentDevice()}};
    auto pool = make(VENDOR(cuMemPoolCreate), VENDOR(cuMemPoolDestroy), &properties);
    cuuint64_t heldBytes = 256 << 20;
    check(VENDOR(cuMemPoolSetAttribute)(pool.get(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &heldBytes));
    return pool;
}

// One for each context.
struct Keeper {
    const Owned<CUmemoryPool> pool = makePool();
    const Owned<CUstream> stream = make(VENDOR(cuStreamCreate), VENDOR(cuStreamDestroy_v2), CU_STREAM_NON_BLOCKING);
};

class Result {
public:
    Result(std::shared_ptr<Keeper> owner, size_t bytes, CUstream stream, const PreparedStep &prepare)
        : keeper(std::move(owner)) {
        check(VENDOR(cuMemAllocFromPoolAsync)(&address, bytes, keeper->pool.get(), stream));
        try {
            prepare(address);
            prepared = recordedIn(stream);
        } catch (...) {
            VENDOR(cuMemFreeAsync)(address, stream);
            throw;
        }
    }
    Result(const Result &) = delete;
    ~Result() { VENDOR(cuMemFreeAsync)(address, keeper->stream.get()); }

    void use(CUstream stream, const PreparedStep &step) const {
        const auto holdKeeper = [&] {
            check(VENDOR(cuStreamWaitEvent)(keeper->stream.get(), recordedIn(stream).get(), 0));
        };
        check(VENDOR(cuStreamWaitEvent)(stream, prepared.get(), 0));
        try {
            step(address);
        } catch (...) {
            holdKeeper(); // for what was queued before the failure
            throw;
        }
        holdKeeper();
    }

private:
    const std::shared_ptr<Keeper> keeper;
    CUdeviceptr address = 0;
    Owned<CUevent> prepared = {nullptr, nullptr};
};

struct Kept {
    struct Name {
        CUcontext context;
        uint64_t buffer;
        PreparePlan plan;

        auto operator<=>(const Name &) const = default;
    };

    std::shared_ptr<Result> resultFor(const PreparePlan &plan, CUstream stream, const PreparedStep &prepare) {
        Name name = {.buffer = bufferAt(plan.key), .plan = plan};
        check(VENDOR(cuCtxGetCurrent)(&name.context));
        const std::scoped_lock lock(mutex);
        if (const auto found = results.find(name); found != results.end())
            return found->second;
        std::shared_ptr<Keeper> &keeper = keepers[name.context];
        if (!keeper)
            keeper = std::make_shared<Keeper>();
        auto result = std::make_shared<Result>(keeper, plan.resultBytes, stream, prepare);
        if (name.buffer != 0) {
            results[name] = result;
            hasResults = true;
        }
        return result;
    }

    std::mutex mutex;
    std::map<CUcontext, std::shared_ptr<Keeper>> keepers;
    std::map<Name, std::shared_ptr<Result>> results; // about one for each layer of a network
    std::atomic<bool> hasResults = false;
};

Kept &kept() {
    static Kept &instance = *new Kept;
    return instance;
}

// A graph's memory dies on a thread that may not call the driver, so it waits here for the next graph that needs some.
// cuMemFree then waits for any launch that still uses it.
struct Discarded {
    struct Block {
        CUdeviceptr address;
        uint64_t buffer;
    };

    std::vector<Block> take() {
        const std::scoped_lock lock(mutex);
        return std::exchange(blocks, {});
    }

    std::mutex mutex;
    std::vector<Block> blocks;
};

Discarded &discarded() {
    static Discarded &instance = *new Discarded;
    return instance;
}

} // namespace

void withPreparedResult(const PreparePlan &plan, CUstream stream, const PreparedStep &prepare,
                        const PreparedStep &use) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = nullptr;
    check(VENDOR(cuStreamGetCaptureInfo_v3)(stream, &status, nullptr, &graph, nullptr, nullptr, nullptr));
    require(status != CU_STREAM_CAPTURE_STATUS_INVALIDATED, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    const OutsideCaptures outside;
    if (status == CU_STREAM_CAPTURE_STATUS_NONE)
        return kept().resultFor(plan, stream, prepare)->use(stream, use);
    const auto memory = std::make_shared<GraphMemory>(plan.resultBytes);
    memory->tieTo(graph);
    prepare(memory->address);
    use(memory->address);
}

bool keepsPreparedResults() { return kept().hasResults; }

void forgetPrepared(CUdeviceptr start, size_t bytes) {
    if (!keepsPreparedResults())
        return;
    const OutsideCaptures outside;
    const std::scoped_lock lock(kept().mutex);
    std::erase_if(kept().results, [&](const auto &result) {
        const PreparePlan &plan = result.first.plan;
        return plan.key - start < bytes || start - plan.key < plan.keyBytes;
    });
    kept().hasResults = !kept().results.empty();
}

void releasePrepared() {
    forgetPrepared(0, SIZE_MAX);
    const std::scoped_lock lock(kept().mutex);
    if (kept().keepers.empty())
        return;
    const OutsideCaptures outside;
    kept().keepers.clear();
}

GraphMemory::GraphMemory(size_t bytes) : bytes(bytes) {
    const OutsideCaptures outside;
    for (const Discarded::Block &block : discarded().take())
        if (bufferAt(block.address) == block.buffer) // else its context has taken it along
            VENDOR(cuMemFree_v2)(block.address);
    check(VENDOR(cuMemAlloc_v2)(&address, bytes));
    buffer = bufferAt(address);
}

GraphMemory::~GraphMemory() {
    const std::scoped_lock lock(discarded().mutex);
    discarded().blocks.push_back({address, buffer});
}

void GraphMemory::tieTo(CUgraph graph) {
    using Reference = std::shared_ptr<GraphMemory>;
    auto reference = std::make_unique<Reference>(shared_from_this());
    const auto release = [](void *held) { delete static_cast<Reference *>(held); };
    CUuserObject object = nullptr;
    check(VENDOR(cuUserObjectCreate)(&object, reference.get(), release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    std::ignore = reference.release();
    const CUresult result = VENDOR(cuGraphRetainUserObject)(graph, object, 1, 0);
    VENDOR(cuUserObjectRelease)(object, 1);
    check(result);
}

} // namespace microcuda::nvidia

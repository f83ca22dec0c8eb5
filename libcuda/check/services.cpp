#include "libcuda/check/services.h"

#include "libcuda/check/block_checker.h"
#include "libcuda/check/isolation.h"
#include "libcuda/cpu/fault.h"
#include "libcuda/cpu/pages.h"

#include <mutex>
#include <unordered_map>

namespace microcuda::check {
namespace {

// An exception must not unwind through generated code.
template <class Body>
auto orAbandon(Body body) {
    try {
        return body();
    } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): the jump below must not leave a handler
    }
    cpu::abandonKernel(ErrorCode::OutOfMemory, "could not be checked for want of memory");
}

// Where a kernel's malloc really puts its blocks: apart, and at addresses that are never used again. The context's heap
// still decides whether there is room, so each block stands in for one of that.
class Heap {
public:
    void *allocate(uint64_t bytes, void *original) {
        const size_t span = cpu::roundUp(bytes, alignment) + gapBytes;
        const std::scoped_lock guard(mutex);
        if (!chunk || span > chunk->bytes - used) {
            chunk = std::make_shared<Chunk>(std::max(chunkBytes, span));
            used = 0;
        }
        const size_t offset = std::exchange(used, used + span);
        std::byte *start = chunk->start + offset;
        blocks[start] = {original, chunk};
        addRegion(reinterpret_cast<uintptr_t>(start), bytes, Region::Kind::Heap,
                  flagsOfIsolated(chunk->start, chunk->bytes) + offset);
        return start;
    }

    // Gives the original, or `start` itself if that is no live block.
    void *release(void *start) {
        const std::scoped_lock guard(mutex);
        const auto block = blocks.extract(start);
        if (!block)
            return start;
        freeRegion(reinterpret_cast<uintptr_t>(start), 0);
        return block.mapped().original;
    }

private:
    static constexpr size_t alignment = 16, gapBytes = 256, chunkBytes = size_t{1} << 20;

    struct Chunk {
        explicit Chunk(size_t bytes) : start(takeIsolated(bytes)), bytes(bytes) {}
        Chunk(const Chunk &) = delete;
        ~Chunk() { clearIsolated(start, bytes); }

        std::byte *const start;
        const size_t bytes;
    };
    struct Block {
        void *original;
        std::shared_ptr<Chunk> chunk;
    };

    std::mutex mutex;
    std::shared_ptr<Chunk> chunk; // the one that is being cut up
    size_t used = 0;
    std::unordered_map<void *, Block> blocks;
};

} // namespace

CheckedFrame::CheckedFrame() : McFrame{} {}
CheckedFrame::~CheckedFrame() = default;

void CheckedFrame::attach(const McLaunch &launch, const LaunchFacts &facts) {
    if (!checker)
        checker = std::make_unique<BlockChecker>();
    checker->attach(*this, launch, facts);
}

void CheckedFrame::reportDeadlock() const noexcept try {
    if (checker)
        checker->reportDeadlock();
} catch (const std::exception &) { // NOLINT(bugprone-empty-catch): the launch fails and says why in any case
}

const McServices *checkedServices(const McServices &common) {
    static const McServices plain = common;
    static Heap &heap = *new Heap;
    static const Services services = [] {
        Services services = {plain, nullptr};
        services.note = [](McFrame *frame, const Site *site, uint32_t firstThread, uint32_t lanes,
                           const Pattern *pattern, const Operands *operands) {
            BlockChecker &checker = *static_cast<CheckedFrame *>(frame)->checker;
            const Step step = {site, pattern, operands->bases.data(), firstThread, lanes};
            return lanes == 0 ? 0 : orAbandon([&] { return checker.note(step, *operands); });
        };
        services.common.allocate = [](McFrame *frame, uint64_t bytes) {
            void *original = plain.allocate(frame, bytes);
            return original ? orAbandon([&] { return heap.allocate(bytes, original); }) : nullptr;
        };
        services.common.release = [](McFrame *frame, void *start) { plain.release(frame, heap.release(start)); };
        return services;
    }();
    return &services.common;
}

} // namespace microcuda::check

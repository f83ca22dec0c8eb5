#include "libcuda/cpu/services.h"

#include "libcuda/cpu/device_printf.h"
#include "libcuda/cpu/fault.h"
#include "libcuda/cpu/spin.h"
#include "libcuda/sampling/sampler.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <string>

namespace microcuda::cpu {
namespace {

// Where a GPU would overwrite its oldest output, we write it out early.
class Output {
public:
    static Output &get() {
        static Output &output = *new Output;
        return output;
    }

    void append(const std::string &more) {
        constexpr size_t mostHeld = size_t{1} << 20;
        std::unique_lock guard(mutex);
        text += more;
        isPending = true;
        const bool isFull = text.size() > mostHeld;
        guard.unlock();
        if (isFull)
            flush();
    }

    void flush() {
        if (!isPending)
            return;
        const std::scoped_lock guard(mutex);
        (void)std::fwrite(text.data(), 1, text.size(), stdout);
        (void)std::fflush(stdout);
        text.clear();
        isPending = false;
    }

private:
    std::mutex mutex;
    std::string text;
    std::atomic<bool> isPending = false;
};

RunningKernel &kernelOf(McFrame *frame) { return *static_cast<RunningKernel *>(frame->driver); }

std::string coordinates(uint64_t index, McDim3 shape) {
    return fmt::format("[{},{},{}]", index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y);
}

[[noreturn]] void trap(McFrame * /*frame*/, uint32_t trap) {
    if (trap == McTrapStackOverflow)
        abandonKernel(ErrorCode::IllegalAddress, "overflowed its stack; raise CU_LIMIT_STACK_SIZE");
    if (trap == McTrapBadCall)
        abandonKernel(ErrorCode::IllegalAddress, "called through a pointer to no function of that signature");
    abandonKernel(ErrorCode::LaunchFailed, "executed a trap");
}

// The services read the kernel's pointers before they take any lock, since a bad one jumps out of them.
void assertFail(McFrame *frame, uint64_t block, uint32_t thread, const char *message, const char *file, uint32_t line,
                const char *function) {
    RunningKernel &kernel = kernelOf(frame);
    const auto text = [](const char *pointer) { return pointer ? pointer : ""; };
    const std::string report =
        fmt::format("{}:{}: {}: block: {}, thread: {} Assertion `{}` failed.\n", text(file), line, text(function),
                    coordinates(block, kernel.launch->grid), coordinates(thread, kernel.launch->block), text(message));
    (void)std::fputs(report.c_str(), stderr);
    kernel.failedAssertion = true;
}

int32_t print(McFrame *frame, const char *format, const void *arguments) {
    kernelOf(frame).context->hasPrinted.store(true, std::memory_order_relaxed);
    if (!format)
        return -1;
    const Printed printed = formatDevicePrintf(format, arguments);
    Output::get().append(printed.text);
    return printed.arguments;
}

void release(McFrame *frame, void *address) {
    if (address && !kernelOf(frame).context->heap.release(address))
        abandonKernel(ErrorCode::LaunchFailed, "freed an address that malloc did not return, or freed it twice");
}

void image(McFrame * /*frame*/, uint64_t handle, uint32_t operation, uint32_t lanes, const sampling::Row *operands,
           sampling::Row *results) {
    static const CpuTarget target = hostTargets().front();
    const sampling::Fault fault = runImageOperation(
        target, handle, sampling::Request{std::bit_cast<McImageOperation>(operation), lanes, operands, results});
    if (fault == sampling::Fault::BadHandle)
        abandonKernel(ErrorCode::IllegalAddress, "used a handle that is no texture or surface object of that kind");
    if (fault == sampling::Fault::OutOfRange)
        abandonKernel(ErrorCode::IllegalAddress,
                      "reached outside a surface; use the clamp or zero boundary mode to allow that");
    if (fault == sampling::Fault::Misaligned)
        abandonKernel(ErrorCode::MisalignedAddress,
                      "accessed a surface at an x that is no multiple of the size; x counts bytes");
}

} // namespace

const McServices deviceServices = {
    .trap = trap,
    .assert_fail = assertFail,
    .print = print,
    .allocate = [](McFrame *frame, uint64_t bytes) { return kernelOf(frame).context->heap.allocate(bytes); },
    .release = release,
    .nanoseconds = [](McFrame *) { return nanoseconds(); },
    .image = image,
};

void flushDeviceOutput() { Output::get().flush(); }

size_t DeviceHeap::capacity() {
    const std::scoped_lock guard(mutex);
    return limit;
}

bool DeviceHeap::setCapacity(size_t bytes) {
    const std::scoped_lock guard(mutex);
    if (!memory.data())
        limit = bytes;
    return !memory.data();
}

void DeviceHeap::reset() {
    const std::scoped_lock guard(mutex);
    limit = defaultBytes;
    memory = {};
    gaps.clear();
    blocks.clear();
}

void *DeviceHeap::allocate(uint64_t bytes) noexcept try {
    constexpr size_t alignment = 16;
    const std::scoped_lock guard(mutex);
    if (bytes == 0 || bytes > limit)
        return nullptr;
    if (!memory.data()) {
        memory = Mapping(limit);
        gaps = {{memory.data(), memory.size()}};
    }
    bytes = roundUp(bytes, alignment);
    const auto gap = std::ranges::find_if(gaps, [&](const auto &gap) { return gap.second >= bytes; });
    if (gap == gaps.end())
        return nullptr;
    const auto [start, size] = *gap;
    gaps.erase(gap);
    if (size > bytes)
        gaps.emplace(start + bytes, size - bytes);
    blocks.emplace(start, bytes);
    return start;
} catch (const std::exception &) {
    return nullptr;
}

bool DeviceHeap::release(void *address) noexcept {
    const std::scoped_lock guard(mutex);
    const auto block = blocks.extract(address);
    if (!block)
        return false;
    const auto mergeWithNext = [&](auto gap) {
        if (const auto next = std::next(gap); next != gaps.end() && gap->first + gap->second == next->first) {
            gap->second += next->second;
            gaps.erase(next);
        }
    };
    const auto gap = gaps.emplace(static_cast<std::byte *>(address), block.mapped()).first;
    mergeWithNext(gap);
    if (gap != gaps.begin())
        mergeWithNext(std::prev(gap));
    return true;
}

} // namespace microcuda::cpu

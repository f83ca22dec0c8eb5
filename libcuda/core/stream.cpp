#include "libcuda/core/stream.h"

#include "libcuda/core/capture.h"
#include "libcuda/core/device.h"
#include "libcuda/core/pool.h"
#include "libcuda/cpu/host_threads.h"
#include "libcuda/cpu/workers.h"

#include <utility>

namespace microcuda {
namespace {

std::atomic<uint64_t> streamsMade = 0;

} // namespace

Stream::Stream(Context &context, Role role, unsigned flags)
    : ObjectOf(&context), role(role), flags(flags), id(++streamsMade) {}

std::shared_ptr<Stream> Stream::named(CUstream handle, Role defaultRole) {
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
        std::shared_ptr<Stream> stream = get(handle);
        stream->context->usable();
        return stream;
    }
    Context &context = Context::current().usable();
    if (handle == CU_STREAM_PER_THREAD || (!handle && defaultRole == Role::PerThread))
        return context.perThreadStream();
    return {std::shared_ptr<void>(), &context.legacyStream()}; // it lives for ever, so it needs no count
}

// The legacy stream and the blocking streams wait for one another.
std::vector<cpu::CommandPtr> Stream::implicitDependencies() {
    if (role == Role::Legacy)
        return context->pendingWork(Context::Streams::Blocking);
    if (cpu::CommandPtr legacy = isBlocking() ? context->legacyStream().pending() : nullptr)
        return {std::move(legacy)};
    return {};
}

void Stream::append(const cpu::CommandPtr &command) {
    for (const cpu::CommandPtr &other : implicitDependencies())
        command->follow(other);
    push(command);
}

void Stream::run(const cpu::CommandPtr &command, bool waits) {
    if (waits)
        rejectInHostFunction();
    append(command);
    if (!waits) {
        pace();
        return;
    }
    cpu::waitFor(command);
    afterSynchronizing();
}

void Stream::pace(size_t commands) {
    constexpr size_t commandsBetweenMilestones = 8192;
    // Racing threads may lose a count, which costs less than making it exact.
    const size_t count = sinceMilestone.load(std::memory_order_relaxed) + commands;
    sinceMilestone.store(count < commandsBetweenMilestones ? count : 0, std::memory_order_relaxed);
    if (count < commandsBetweenMilestones || cpu::isHostFunctionThread())
        return;
    lock.lock();
    const cpu::CommandPtr previous = std::exchange(milestone, last);
    lock.unlock();
    cpu::waitFor(previous);
}

void Stream::holdFor(const cpu::CommandPtr &command) {
    if (cpu::isDone(command))
        return;
    const auto wait = std::make_shared<cpu::Command>();
    wait->follow(command);
    push(wait);
}

void Stream::push(const cpu::CommandPtr &command) {
    command->lane = this;
    command->priority = priority.load(std::memory_order_relaxed);
    lock.lock();
    const cpu::CommandPtr previous = std::exchange(last, command);
    hasLast.store(true, std::memory_order_relaxed);
    lock.unlock();
    command->follow(previous);
    command->submit();
}

// Every blocking stream asks this of the legacy one, so an idle stream answers without its lock.
cpu::CommandPtr Stream::pending() {
    if (!hasLast.load(std::memory_order_acquire))
        return nullptr;
    cpu::CommandPtr finished;
    const std::scoped_lock guard(lock);
    if (!cpu::isDone(last))
        return last;
    finished = std::move(last);
    hasLast.store(false, std::memory_order_release);
    return nullptr;
}

cpu::CommandPtr Stream::fence() {
    std::vector<cpu::CommandPtr> work = implicitDependencies();
    if (work.empty())
        return pending();
    work.push_back(pending());
    return joined(std::move(work));
}

void Stream::synchronize() {
    rejectInHostFunction();
    if (role == Role::Legacy)
        for (const cpu::CommandPtr &other : implicitDependencies())
            cpu::waitFor(other);
    cpu::waitFor(pending());
    afterSynchronizing();
}

void Stream::onRetire() {
    destroyed = true;
    abandonCapture(*this);
}

bool Timestamp::start() noexcept {
    nanoseconds = cpu::nanoseconds();
    return true;
}

cpu::CommandPtr Event::marker() {
    const std::scoped_lock guard(lock);
    return latest;
}

void Event::setMarker(cpu::CommandPtr command) {
    const std::scoped_lock guard(lock);
    latest.swap(command);
    wasRecorded.store(true, std::memory_order_relaxed);
    isCaptured.store(false, std::memory_order_relaxed);
}

void Event::record(Stream &stream) {
    if (!isTimed()) {
        setMarker(stream.fence());
        return;
    }
    cpu::CommandPtr timestamp = std::make_shared<Timestamp>();
    stream.append(timestamp);
    setMarker(std::move(timestamp));
}

cpu::CommandPtr joined(std::vector<cpu::CommandPtr> commands) {
    std::erase_if(commands, cpu::isDone);
    if (commands.size() <= 1)
        return commands.empty() ? nullptr : commands.front();
    auto join = std::make_shared<cpu::Command>();
    for (const cpu::CommandPtr &command : commands)
        join->follow(command);
    join->submit();
    return join;
}

void afterSynchronizing() {
    cpu::flushDeviceOutput();
    Pool::releaseExcess();
    device::checkHealth();
}

} // namespace microcuda

#include "libcuda/core/context.h"

#include "libcuda/core/capture.h"
#include "libcuda/core/device.h"
#include "libcuda/core/memory.h"
#include "libcuda/core/stream.h"
#include "libcuda/cpu/host_threads.h"
#include "libcuda/cpu/machine.h"
#include "libcuda/cpu/workers.h"

#include <pthread.h>

#include <algorithm>

namespace microcuda {
namespace {

struct Contexts {
    std::mutex mutex;
    std::vector<std::shared_ptr<Context>> all;
    std::atomic<uint64_t> activations = 0;
};

Contexts &contexts() {
    static Contexts &contexts = *new Contexts;
    return contexts;
}

thread_local ThreadState *threadState = nullptr;

void checkLimit(CUlimit which) {
    require(which >= 0 && which < CU_LIMIT_MAX);
    require(which != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH && which != CU_LIMIT_CIG_SHMEM_FALLBACK_ENABLED,
            CUDA_ERROR_UNSUPPORTED_LIMIT);
}

} // namespace

// A key's destructor runs after those of thread_local objects, and again if one of its peers calls us.
ThreadState &ThreadState::get() {
    if (threadState) [[likely]]
        return *threadState;
    static const pthread_key_t key = [] {
        pthread_key_t created{};
        const auto release = [](void *) { delete std::exchange(threadState, nullptr); };
        require(pthread_key_create(&created, release) == 0, CUDA_ERROR_OPERATING_SYSTEM);
        return created;
    }();
    threadState = new ThreadState;
    pthread_setspecific(key, threadState);
    return *threadState;
}

ThreadState::~ThreadState() {
    if (gettid() == getpid())
        return; // the process ends, or is a forked child in which our locks may be held for ever
    for (const std::shared_ptr<Stream> &stream : perThreadStreams)
        stream->retire();
}

Context &Context::makeInactive() {
    const std::shared_ptr<Context> context = create();
    context->legacy = std::make_shared<Stream>(*context, Stream::Role::Legacy);
    const std::scoped_lock guard(contexts().mutex);
    return *contexts().all.emplace_back(context);
}

Context &Context::make(unsigned flags) {
    Context &context = makeInactive();
    context.activate(flags);
    return context;
}

Context &Context::primary() {
    static Context &primary = makeInactive();
    return primary;
}

std::vector<Context *> Context::allActive() {
    std::vector<Context *> active;
    const std::scoped_lock guard(contexts().mutex);
    for (const std::shared_ptr<Context> &context : contexts().all)
        if (context->isActive())
            active.push_back(context.get());
    return active;
}

void rejectInHostFunction() { require(!cpu::isHostFunctionThread(), CUDA_ERROR_NOT_PERMITTED); }

Context &Context::current() {
    Context *context = ThreadState::get().top();
    if (context)
        return *context;
    rejectInHostFunction();
    reject(CUDA_ERROR_INVALID_CONTEXT);
}

Context &Context::usable() {
    require(isActive(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    device::checkHealth();
    return *this;
}

void Context::activate(unsigned initialFlags) {
    flags = initialFlags;
    limits[CU_LIMIT_STACK_SIZE] = 1024;
    limits[CU_LIMIT_PRINTF_FIFO_SIZE] = size_t{1} << 20;

    limits[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048;
    limits[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64;
    limits[CU_LIMIT_SHMEM_SIZE] = device::sharedBytesPerMultiprocessor;
    cacheConfig = CU_FUNC_CACHE_PREFER_NONE;
    services.hasPrinted = false;
    services.isClosing = false;
    activation = ++contexts().activations;
}

void Context::deactivate() {
    rejectInHostFunction();
    flags = 0;
    if (activation.exchange(0) == 0)
        return;
    services.isClosing = true;
    drain();
    cpu::flushDeviceOutput();
    retireAllOf(*this);
    freeAllOf(*this);
    services.heap.reset();
    const std::scoped_lock guard(mutex);
    streams = {};
    hasStreams = false;
}

std::shared_ptr<Stream> Context::perThreadStream() {
    std::vector<std::shared_ptr<Stream>> &owned = ThreadState::get().perThreadStreams;
    std::erase_if(owned, [](const auto &stream) { return stream->isDestroyed(); });
    const auto found = std::ranges::find(owned, this, [](const auto &stream) { return stream->context; });
    if (found != owned.end())
        return *found;
    addStream(owned.emplace_back(Stream::create(*this, Stream::Role::PerThread)));
    return owned.back();
}

void Context::addStream(std::shared_ptr<Stream> stream) {
    const std::scoped_lock guard(mutex);
    std::erase_if(streams, [](const auto &old) { return old->isDestroyed() && !old->pending(); });
    stream->holdFor(gate);
    streams.push_back(std::move(stream));
    hasStreams = true;
}

std::vector<cpu::CommandPtr> Context::pendingWork(Streams which) {
    std::vector<cpu::CommandPtr> work;
    const auto add = [&](Stream &stream) {
        if (cpu::CommandPtr command = stream.pending())
            work.push_back(std::move(command));
    };
    if (which == Streams::All)
        add(*legacy);
    if (hasStreams) {
        const std::scoped_lock guard(mutex);
        for (const std::shared_ptr<Stream> &stream : streams)
            if (which == Streams::All || stream->isBlocking())
                add(*stream);
    }
    return work;
}

void Context::holdStreamsFor(const cpu::CommandPtr &command) {
    const std::scoped_lock guard(mutex);
    gate = joined({gate, command});
    legacy->holdFor(command);
    for (const std::shared_ptr<Stream> &stream : streams)
        stream->holdFor(command);
}

void Context::drain() {
    for (const cpu::CommandPtr &command : pendingWork(Streams::All))
        cpu::waitFor(command);
}

void Context::synchronize() {
    rejectInHostFunction();
    drain();
    afterSynchronizing();
}

void Context::keepForPendingWork(std::shared_ptr<const void> resource) {
    const cpu::CommandPtr release = cpu::briefCommand([resource = std::move(resource)] {});
    for (const cpu::CommandPtr &command : pendingWork(Streams::All))
        release->follow(command);
    release->submit();
}

size_t Context::limit(CUlimit which) {
    checkLimit(which);
    return which == CU_LIMIT_MALLOC_HEAP_SIZE ? services.heap.capacity() : limits[which].load();
}

void Context::setLimit(CUlimit which, size_t value) {
    checkLimit(which);
    switch (which) {
    case CU_LIMIT_STACK_SIZE:
        require(value <= device::maxLocalBytesPerThread);
        value = cpu::roundUp(value, 16);
        break;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
        require(value <= cpu::memoryBytes(), CUDA_ERROR_OUT_OF_MEMORY);
        require(services.heap.setCapacity(std::max(cpu::roundUp(value, size_t{64} << 10), size_t{4} << 20)));
        break;
    case CU_LIMIT_PRINTF_FIFO_SIZE:
        require(value <= cpu::memoryBytes(), CUDA_ERROR_OUT_OF_MEMORY);
        require(!services.hasPrinted);
        value = cpu::roundUp(value, 256);
        break;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY:
        require(value <= 128);
        break;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
        value = 0; // a hint, clamped to what the device has
        break;
    default:
        require(which < CU_LIMIT_SHMEM_SIZE, CUDA_ERROR_NOT_PERMITTED);
    }
    limits[which] = value;
}

} // namespace microcuda

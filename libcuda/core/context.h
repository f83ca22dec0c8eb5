// Contexts, and what each application thread holds.
#pragma once

#include "libcuda/core/object.h"
#include "libcuda/cpu/command.h"
#include "libcuda/cpu/services.h"

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

namespace microcuda {

class Stream;

// A destroyed context may stay current on other threads, so its small shell is never freed and plain pointers to it
// are always good.
class Context final : public ObjectOf<Context, CUcontext, CUDA_ERROR_INVALID_CONTEXT> {
public:
    static Context &make(unsigned flags);
    static Context &primary();
    static std::vector<Context *> allActive();

    // The calling thread's context, which may be destroyed.
    static Context &current();
    // The same for a null handle.
    static Context &named(CUcontext handle) { return handle ? *get(handle) : current(); }

    // Rejects the call if the context is destroyed or a kernel has faulted.
    Context &usable();

    void activate(unsigned initialFlags);
    // Waits for queued work, stops what polls, and frees all that belongs to the context.
    void deactivate();
    bool isActive() const { return activation.load(std::memory_order_acquire) != 0; }
    bool isPrimary() const { return this == &primary(); }
    uint64_t id() const { return activation; }

    Stream &legacyStream() { return *legacy; }
    std::shared_ptr<Stream> perThreadStream();
    void addStream(std::shared_ptr<Stream> stream);

    // The last unfinished command of every stream, or of those that the legacy stream waits for.
    enum class Streams : uint8_t { All, Blocking };
    std::vector<cpu::CommandPtr> pendingWork(Streams which);
    // Makes all later work wait for `command`.
    void holdStreamsFor(const cpu::CommandPtr &command);
    void synchronize();
    // Keeps `resource` until all work that is queued now has finished, without waiting for it.
    void keepForPendingWork(std::shared_ptr<const void> resource);

    size_t limit(CUlimit which);
    void setLimit(CUlimit which, size_t value);
    size_t stackBytes() const { return limits[CU_LIMIT_STACK_SIZE]; }

    std::atomic<unsigned> flags = 0;
    std::atomic<int> attachments = 1;
    std::atomic<CUfunc_cache> cacheConfig = CU_FUNC_CACHE_PREFER_NONE;
    cpu::ContextServices services;

private:
    static Context &makeInactive();
    void drain();

    std::atomic<uint64_t> activation = 0; // a new number each time; 0 while inactive
    std::array<std::atomic<size_t>, CU_LIMIT_MAX> limits{};
    std::shared_ptr<Stream> legacy;

    std::mutex mutex;
    std::vector<std::shared_ptr<Stream>> streams; // all but the legacy one; destroyed ones stay until they are idle
    std::atomic<bool> hasStreams = false;
    cpu::CommandPtr gate; // what even a stream that is created later must wait for
};

// A host function may not make calls, and one that waited for its own stream would never return.
void rejectInHostFunction();

struct ThreadState {
    // Usable at any time, from the host's thread_local destructors too.
    static ThreadState &get();
    ~ThreadState();

    Context *top() const { return contexts.empty() ? nullptr : contexts.back(); }

    std::vector<Context *> contexts;
    std::vector<std::shared_ptr<Stream>> perThreadStreams;
    CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};

} // namespace microcuda

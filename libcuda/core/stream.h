// Streams and events.
#pragma once

#include "libcuda/core/context.h"
#include "libcuda/core/launch_attributes.h"

#include <vector>

namespace microcuda {

struct CapturePoint;

// To queue one of the API's operations, which a capture may record instead, use enqueue() in operation.h.
class Stream final : public ObjectOf<Stream, CUstream> {
public:
    enum class Role : uint8_t { Created, Legacy, PerThread };

    Stream(Context &context, Role role, unsigned flags = 0);

    // Resolves the built-in handles too. A null one means the default stream of the given role.
    static std::shared_ptr<Stream> named(CUstream handle, Role defaultRole);

    // Submits `command`, to run after all that the stream holds and before whatever comes later.
    void append(const cpu::CommandPtr &command);
    // Appends `command`, and if `waits` returns only when it is done.
    void run(const cpu::CommandPtr &command, bool waits);
    // Makes later work wait for `command`, which is already submitted or null.
    void holdFor(const cpu::CommandPtr &command);

    // Notes that `commands` more were queued, and waits if the program has run far ahead, as it would on a GPU whose
    // queue is full. Otherwise a loop of launches could fill the host's memory.
    void pace(size_t commands = 1);

    // The last command if it is unfinished, or else null.
    cpu::CommandPtr pending();
    // What a command appended now would wait for, or null.
    cpu::CommandPtr fence();

    bool isIdle() { return !(role == Role::Legacy ? fence() : pending()); }
    void synchronize();

    bool isBlocking() const { return (flags & CU_STREAM_NON_BLOCKING) == 0; }
    bool isDestroyed() const { return destroyed; }

    const Role role;
    const unsigned flags;
    const uint64_t id;
    std::atomic<int> priority = 0;

    // graphMutex() guards these.
    LaunchAttributes attributes;
    std::shared_ptr<CapturePoint> capturePoint;

private:
    void onRetire() override;
    std::vector<cpu::CommandPtr> implicitDependencies();
    void push(const cpu::CommandPtr &command);

    cpu::SpinLock lock;
    cpu::CommandPtr last;
    cpu::CommandPtr milestone; // what was last when pace() last looked
    std::atomic<size_t> sinceMilestone = 0;
    std::atomic<bool> hasLast = false;
    std::atomic<bool> destroyed = false;
};

// A command that notes when it ran.
class Timestamp final : public cpu::Command {
public:
    uint64_t nanoseconds = 0;

private:
    bool start() noexcept override;
};

class Event final : public ObjectOf<Event, CUevent> {
public:
    Event(Context &context, unsigned flags) : ObjectOf(&context), flags(flags) {}

    bool isTimed() const { return (flags & CU_EVENT_DISABLE_TIMING) == 0; }

    // What the latest record waits for, or null. For a timed event it is a Timestamp, and null means never recorded.
    cpu::CommandPtr marker();
    void setMarker(cpu::CommandPtr command);

    void record(Stream &stream);

    const unsigned flags;
    std::atomic<bool> wasRecorded = false;
    std::atomic<bool> isCaptured = false;       // whether the latest record went into a capture
    std::shared_ptr<CapturePoint> capturePoint; // and where; graphMutex() guards it

private:
    cpu::SpinLock lock;
    cpu::CommandPtr latest;
};

// A submitted command that is done when all of `commands` are, or null if they are already.
cpu::CommandPtr joined(std::vector<cpu::CommandPtr> commands);

// What every call does after waiting for the device: shows its output, trims pools, and reports any fault.
void afterSynchronizing();

} // namespace microcuda

// Queued work. Streams, events and graphs all come down to commands, each of which starts once those before it are
// done. There is no dispatching thread: whoever finishes a command starts its successors.
#pragma once

#include "libcuda/cpu/spin.h"

#include <atomic>
#include <memory>
#include <vector>

namespace microcuda::cpu {

class Command;
using CommandPtr = std::shared_ptr<Command>;

// By itself, a command does nothing: it joins those before it.
class Command : public std::enable_shared_from_this<Command> {
public:
    virtual ~Command() = default;

    // Holds this command, which is not yet submitted, until `earlier` is done. `earlier` may be null.
    void follow(const CommandPtr &earlier);
    void submit();

    bool isDone() const { return state.load(std::memory_order_acquire) == Done; }
    void sleepUntilDone();

    const void *lane = nullptr; // identifies the stream, so that a thread that waits for it can pick its work
    int priority = 0;           // lower goes first

protected:
    // Does the work if it is brief and returns true, or else arranges for finish() to be called. Never blocks.
    virtual bool start() noexcept { return true; }
    void finish();

private:
    enum State : uint32_t { Pending, Watched, Done };

    std::atomic<uint32_t> state = Pending;
    std::atomic<uint32_t> obstacles = 1; // unfinished earlier commands, and one until submit()
    SpinLock lock;
    CommandPtr successor; // most commands have one, which then costs no allocation
    std::vector<CommandPtr> otherSuccessors;
};

inline bool isDone(const CommandPtr &command) { return !command || command->isDone(); }

// Calls `action`, which must be brief, in its turn. What it captured is released right afterwards.
template <class Action>
CommandPtr briefCommand(Action action) {
    struct Brief final : Command {
        explicit Brief(Action action) : action(std::move(action)) {}
        bool start() noexcept override {
            Action taken = std::move(action);
            taken();
            return true;
        }
        Action action;
    };
    return std::make_shared<Brief>(std::move(action));
}

} // namespace microcuda::cpu

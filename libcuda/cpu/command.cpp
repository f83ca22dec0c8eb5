#include "libcuda/cpu/command.h"

#include <mutex>
#include <utility>

namespace microcuda::cpu {

void Command::follow(const CommandPtr &earlier) {
    if (cpu::isDone(earlier))
        return;
    const std::scoped_lock guard(earlier->lock);
    if (earlier->isDone())
        return;
    if (earlier->successor)
        earlier->otherSuccessors.push_back(shared_from_this());
    else
        earlier->successor = shared_from_this();
    obstacles.fetch_add(1, std::memory_order_relaxed);
}

void Command::submit() {
    if (obstacles.fetch_sub(1, std::memory_order_acq_rel) == 1 && start())
        finish();
}

void Command::sleepUntilDone() {
    uint32_t expected = Pending;
    state.compare_exchange_strong(expected, Watched);
    while (!isDone())
        sleepWhile(state, Watched);
}

// A loop and not recursion, since a stream may hold millions of brief commands in a row.
void Command::finish() {
    CommandPtr next;
    std::vector<CommandPtr> backlog;
    const auto release = [&](CommandPtr &later) {
        if (later->obstacles.fetch_sub(1, std::memory_order_acq_rel) != 1 || !later->start())
            later = nullptr;
        else if (next)
            backlog.push_back(std::move(later));
        else
            next = std::move(later);
    };

    CommandPtr held;
    for (Command *command = this; command; command = held.get()) {
        command->lock.lock();
        const uint32_t before = command->state.exchange(Done, std::memory_order_acq_rel);
        command->lock.unlock();
        if (before == Watched)
            wake(command->state);

        if (command->successor)
            release(command->successor);
        for (CommandPtr &later : command->otherSuccessors)
            release(later);

        if (!next && !backlog.empty()) {
            next = std::move(backlog.back());
            backlog.pop_back();
        }
        held = std::exchange(next, nullptr);
    }
}

} // namespace microcuda::cpu

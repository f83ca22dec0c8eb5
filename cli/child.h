// A forked process, and the signals that its parent takes in hand while it waits.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <initializer_list>
#include <string_view>

namespace microcuda::cli {

class Child {
public:
    // Forks. In the parent, `signals` stay blocked while this lives. `name` is for messages.
    Child(std::string_view name, std::initializer_list<int> signals);
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    ~Child();

    pid_t id() const { return pid; } // 0 in the child

    // Gives the status as waitpid does. Until then, each of the signals that arrives goes to `onSignal`.
    int wait(const std::function<void(const siginfo_t &)> &onSignal) const;

private:
    sigset_t awaited{}, before{};
    pid_t pid;
};

} // namespace microcuda::cli

// Commands that may take any time without using the processor, and so must not hold a worker.
#pragma once

#include "libcuda/cpu/command.h"

#include <functional>

namespace microcuda::cpu {

// Calls the application's code on a thread of its own, so that one stream's host function never delays another's.
CommandPtr hostCommand(std::function<void()> call);

// Is done once `poll` returns true. One thread polls for all such commands.
CommandPtr pollingCommand(std::function<bool()> poll);

// Whether the calling thread is one that runs hostCommand()s.
bool isHostFunctionThread();

} // namespace microcuda::cpu

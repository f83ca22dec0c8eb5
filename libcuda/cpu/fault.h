// Running kernel code so that its faults end the launch and not the process.
//
// As with NVIDIA's driver, the first fault is final: queued work is dropped, and every later call that needs the
// device reports it, in any context.
#pragma once

#include "support/error.h"

#include <atomic>
#include <cstdint>
#include <string_view>

namespace microcuda::cpu {

// An ErrorCode, or 0.
inline std::atomic<uint16_t> deviceFault = 0;

inline bool hasFaulted() { return deviceFault.load(std::memory_order_acquire) != 0; }

// Keeps the first fault alone, and logs its `message` unless that is empty.
void raiseFault(ErrorCode code, std::string_view message);

// Call before the first guarded run. Faults outside kernels go on to the handlers that were installed before.
void installFaultHandlers();

// Calls `body(argument)` in the device's floating-point mode. A fault abandons it without unwinding and is raised in
// the name of `kernel`.
void runGuarded(std::string_view kernel, void (*body)(void *), void *argument);

template <class Body>
void runGuarded(std::string_view kernel, Body body) {
    runGuarded(kernel, [](void *argument) { (*static_cast<Body *>(argument))(); }, &body);
}

// Leaves the calling thread's guarded run with a fault. `cause` completes "kernel NAME ...".
[[noreturn]] void abandonKernel(ErrorCode code, const char *cause);

} // namespace microcuda::cpu

#include "libcuda/cpu/machine.h"

#include "support/error.h"
#include "support/resources.h"
#include "support/settings.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <memory>
#include <system_error>

namespace microcuda::cpu {
namespace {

constexpr size_t kernelStackBytes = size_t{2} << 20;
constexpr size_t threadStackBytes = size_t{8} << 20;
constexpr unsigned mostThreads = 1024;

struct StackBounds {
    uintptr_t low = 0, high = 0;
};

StackBounds stackOfThisThread() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return {.low = 1, .high = 1};
    void *low = nullptr;
    size_t bytes = 0;
    pthread_attr_getstack(&attributes, &low, &bytes);
    pthread_attr_destroy(&attributes);
    return {.low = reinterpret_cast<uintptr_t>(low), .high = reinterpret_cast<uintptr_t>(low) + bytes};
}

} // namespace

unsigned threadCount() {
    static const unsigned threads =
        numericSetting("THREADS", 1, mostThreads).value_or(std::min(usableCores(), mostThreads));
    return threads;
}

size_t memoryBytes() {
    static const size_t bytes = usableMemoryBytes();
    return bytes;
}

void startThread(const char *name, std::function<void()> body) {
    using Body = std::function<void()>;
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int synchronous : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF})
        sigdelset(&blocked, synchronous);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, threadStackBytes);
    pthread_attr_setsigmask_np(&attributes, &blocked);
    const auto run = [](void *argument) -> void * {
        adoptProcessAffinity();
        (*std::unique_ptr<Body>(static_cast<Body *>(argument)))();
        return nullptr;
    };
    pthread_t thread{};
    auto *argument = new Body(std::move(body));
    const int error = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (error != 0) {
        delete argument;
        fail(ErrorCode::OperatingSystem, "cannot start a thread: {}; raise the limit or lower MICROCUDA_THREADS",
             std::generic_category().message(error));
    }
    pthread_setname_np(thread, name);
    pthread_detach(thread);
}

bool hasStackForKernels() {
    thread_local StackBounds stack;
    if (stack.high == 0)
        stack = stackOfThisThread();
    // A coroutine runs outside its thread's stack, on one of unknown size.
    const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    return here < stack.high && here > stack.low + kernelStackBytes;
}

} // namespace microcuda::cpu

#include "libcuda/cpu/machine.h"

#include "support/error.h"
#include "support/settings.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <limits>
#include <memory>
#include <string>
#include <system_error>

namespace microcuda::cpu {
namespace {

constexpr size_t kernelStackBytes = size_t{2} << 20;
constexpr size_t threadStackBytes = size_t{8} << 20;
constexpr unsigned mostThreads = 1024;

// The lowest limit in `file` from the process's cgroup up to the root. A file holds a number, a quota and its period,
// or "max".
double cgroupLimit(const char *file) {
    std::string group;
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);)
        if (line.starts_with("0::"))
            group = line.substr(3);

    double lowest = std::numeric_limits<double>::infinity();
    while (true) {
        std::ifstream limits("/sys/fs/cgroup" + group + "/" + file);
        double amount = 0;
        double period = 0;
        if (limits >> amount)
            lowest = std::min(lowest, limits >> period ? amount / period : amount);
        if (!group.contains('/'))
            return lowest;
        group.resize(group.rfind('/'));
    }
}

unsigned configuredThreads() {
    if (const auto threads = numericSetting("THREADS", 1, mostThreads))
        return *threads;
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : mostThreads;
    return static_cast<unsigned>(std::clamp<double>(std::ceil(cgroupLimit("cpu.max")), 1, cores));
}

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
    static const unsigned threads = configuredThreads();
    return threads;
}

size_t memoryBytes() {
    static const auto bytes = static_cast<size_t>(
        std::min(cgroupLimit("memory.max"), static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))));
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

#include "libcuda/cpu/fault.h"

#include "support/log.h"

#include <pthread.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <mutex>

namespace microcuda::cpu {
namespace {

// The host's mode may flush subnormals, round otherwise or trap.
class DeviceFloatingPoint {
public:
    DeviceFloatingPoint() : saved(read()) {
        if ((saved & controlBits) != deviceMode)
            write(deviceMode);
    }
    DeviceFloatingPoint(const DeviceFloatingPoint &) = delete;
    ~DeviceFloatingPoint() {
        if (read() != saved)
            write(saved);
    }

private:
#ifdef __x86_64__
    static constexpr uint64_t deviceMode = 0x1F80;
    static constexpr uint64_t controlBits = 0xFFC0;
    static uint64_t read() { return __builtin_ia32_stmxcsr(); }
    static void write(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
    static constexpr uint64_t deviceMode = 0;
    static constexpr uint64_t controlBits = ~uint64_t{0};
    static uint64_t read() { return __builtin_arm_rsr64("fpcr"); }
    static void write(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

    const uint64_t saved;
};

struct Escape {
    sigjmp_buf target;
    ErrorCode code;
    const char *cause; // null for a bad access
    const void *address;
};

// Not thread_local, whose first use on a thread may allocate, which a signal handler must not do.
pthread_key_t escapeKey;
Escape *currentEscape() { return static_cast<Escape *>(pthread_getspecific(escapeKey)); }

constexpr std::array caughtSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
std::array<struct sigaction, NSIG> hostActions;

// Does what the system would have done without our handler.
void passOn(int signal, siginfo_t *info, void *context) {
    const struct sigaction action = hostActions[signal];
    const bool wasSent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && wasSent)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        (void)std::signal(signal, SIG_DFL);
        if (wasSent)
            (void)raise(signal); // a real fault recurs on return
        return;
    }
    sigset_t blocked = action.sa_mask;
    if ((action.sa_flags & SA_NODEFER) == 0)
        sigaddset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    if ((action.sa_flags & SA_RESETHAND) != 0)
        hostActions[signal].sa_handler = SIG_DFL;
    if ((action.sa_flags & SA_SIGINFO) != 0)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
}

void handleFault(int signal, siginfo_t *info, void *context) {
    if (!currentEscape() || info->si_code <= 0) {
        passOn(signal, info, context);
        return;
    }
    if (signal == SIGILL || signal == SIGFPE)
        abandonKernel(ErrorCode::LaunchFailed, "ran an instruction that this processor refused");
    currentEscape()->address = info->si_addr;
    abandonKernel(ErrorCode::IllegalAddress, nullptr);
}

// Apart from its caller, so that no object with a destructor lies between the two ends of the jump.
[[gnu::noinline]] bool completes(Escape &escape, void (*body)(void *), void *argument) {
    if (sigsetjmp(escape.target, 0) != 0)
        return false;
    body(argument);
    return true;
}

} // namespace

void raiseFault(ErrorCode code, std::string_view message) {
    uint16_t none = 0;
    if (deviceFault.compare_exchange_strong(none, static_cast<uint16_t>(code)) && !message.empty())
        log(LogLevel::Error, message);
}

void installFaultHandlers() {
    static std::once_flag once;
    std::call_once(once, [] {
        if (pthread_key_create(&escapeKey, nullptr) != 0)
            fail(ErrorCode::OperatingSystem, "the process has no thread-specific keys left");
        struct sigaction action{};
        action.sa_sigaction = handleFault;
        // SA_NODEFER leaves no mask to restore after the jump, which spares every run a system call.
        action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
        for (const int signal : caughtSignals) {
            sigaction(signal, nullptr, &hostActions[signal]);
            sigaction(signal, &action, nullptr);
        }
    });
}

void runGuarded(std::string_view kernel, void (*body)(void *), void *argument) {
    const DeviceFloatingPoint mode;
    Escape escape; // NOLINT(cppcoreguidelines-pro-type-member-init): written before each read, and large
    pthread_setspecific(escapeKey, &escape);
    const bool completed = completes(escape, body, argument);
    pthread_setspecific(escapeKey, nullptr);
    if (completed)
        return;
    raiseFault(escape.code, escape.cause ? fmt::format("kernel {} {}", kernel, escape.cause)
                                         : fmt::format("kernel {} accessed the illegal address {}; `microcuda run "
                                                       "--check` names the thread and the line",
                                                       kernel, escape.address));
}

void abandonKernel(ErrorCode code, const char *cause) {
    currentEscape()->code = code;
    currentEscape()->cause = cause;
    siglongjmp(currentEscape()->target, 1);
}

} // namespace microcuda::cpu

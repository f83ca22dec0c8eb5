#include "codegen/plugin/llvm_use.h"

#include "support/error.h"
#include "support/log.h"

#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/TargetSelect.h>

#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <shared_mutex>

namespace microcuda::codegen {
namespace {

constinit std::shared_mutex users;
constinit bool isExiting = false;
constinit pid_t owner = 0;
constinit thread_local bool isInUse = false;

void onFatalError(void * /*context*/, const char *reason, bool /*wantsCrashReport*/) {
    if (isInUse)
        fail(ErrorCode::Unknown, "internal compiler error, please report it: {}", reason);
    log(LogLevel::Error, reason); // the host shares our LLVM, and this error is its own
}

void onExit() {
    if (getpid() != owner)
        return; // a forked child inherits the lock but not the threads that hold it
    const std::scoped_lock lock(users);
    isExiting = true;
}

void startLlvm() {
#define REGISTER_TARGET(name)                                                                                          \
    LLVMInitialize##name##TargetInfo();                                                                                \
    LLVMInitialize##name##Target();                                                                                    \
    LLVMInitialize##name##TargetMC();                                                                                  \
    LLVMInitialize##name##AsmPrinter()
    REGISTER_TARGET(X86);
    REGISTER_TARGET(AArch64);
    REGISTER_TARGET(NVPTX);
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64AsmParser();
    llvm::install_fatal_error_handler(onFatalError);
    owner = getpid();
    if (std::atexit(onExit) != 0)
        fail(ErrorCode::OutOfMemory, "cannot register an exit handler");
}

} // namespace

LlvmUse::LlvmUse(Access access) : access(access) {
    [[maybe_unused]] static const bool started = (startLlvm(), true);
    access == Access::Shared ? users.lock_shared() : users.lock();
    if (isExiting) {
        access == Access::Shared ? users.unlock_shared() : users.unlock();
        fail(ErrorCode::Deinitialized, "cannot compile while the process exits; launch the kernel once before then");
    }
    isInUse = true;
    std::fegetenv(&hostMode);
    std::fesetenv(FE_DFL_ENV);
}

LlvmUse::~LlvmUse() {
    std::fesetenv(&hostMode);
    isInUse = false;
    access == Access::Shared ? users.unlock_shared() : users.unlock();
}

} // namespace microcuda::codegen

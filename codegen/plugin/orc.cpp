// Runs fresh objects straight from memory. Each has a JITDylib of its own, which sees no other symbol and is removed
// with the last pointer to its code.
#include "codegen/plugin/backends.h"
#include "codegen/plugin/llvm_use.h"
#include "support/error.h"
#include "support/log.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <atomic>

namespace microcuda::codegen {
namespace {

namespace orc = llvm::orc;

void require(llvm::Error problem) {
    if (problem)
        fail(ErrorCode::Unknown, "cannot map compiled code: {}", llvm::toString(std::move(problem)));
}

template <class T>
T require(llvm::Expected<T> result) {
    require(result.takeError());
    return std::move(*result);
}

struct Jit {
    Jit() {
        session.setErrorReporter([](llvm::Error problem) { log(LogLevel::Error, llvm::toString(std::move(problem))); });
    }

    // Tasks run on the calling thread, which may hold the dynamic loader's lock.
    orc::ExecutionSession session{
        require(orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
    orc::ObjectLinkingLayer linker{session};
    std::atomic<uint64_t> libraries = 0;
};

void unmap(orc::JITDylib *library) noexcept {
    try {
        const LlvmUse use;
        require(library->getExecutionSession().removeJITDylib(*library));
    } catch (const Error &problem) {
        log(LogLevel::Info, problem.what()); // the code merely stays mapped
    }
}

} // namespace

std::shared_ptr<void> mapWithOrc(const CompiledKernel &kernel) {
    std::shared_ptr<orc::JITDylib> library; // released after `use`, since unmap takes its own
    const LlvmUse use;
    static Jit &jit = *new Jit; // code may run until the very end of the process
    library.reset(&jit.session.createBareJITDylib(std::to_string(jit.libraries++)), unmap);
    require(jit.linker.add(*library, llvm::MemoryBuffer::getMemBufferCopy(kernel.object, kernel.variant.kernel)));
    const auto entry = require(
        jit.session.lookup(orc::makeJITDylibSearchOrder(library.get(), orc::JITDylibLookupFlags::MatchAllSymbols),
                           jit.session.intern(kernel.variant.symbol)));
    return {library, entry.getAddress().toPtr<void *>()};
}

} // namespace microcuda::codegen

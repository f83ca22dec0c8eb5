// The front end from top to bottom: parse and check each module, link them, and lower a kernel on demand.
#include "ptx-frontend/frontend.h"

#include "ptx-frontend/check_marks.h"
#include "ptx-frontend/device_library.h"
#include "ptx-frontend/finish_arithmetic.h"
#include "ptx-frontend/lowering/calling_convention.h"
#include "ptx-frontend/lowering/system_calls.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace microcuda::ptx {
namespace {

std::shared_ptr<Program> parseAndResolve(std::vector<PtxSource> sources) {
    auto program = std::make_shared<Program>();
    for (PtxSource &source : sources) {
        Unit &unit = program->units.emplace_back();
        unit.source = std::move(source);
        parseUnit(unit);
    }
    resolveSymbols(*program);
    return program;
}

llvm::Function *declare(llvm::Module &module, llvm::IRBuilderBase &builder, const Function &function) {
    // No PTX identifier has a dot, so the prefix keeps users' names apart from ours and from the C library's.
    auto *declared =
        llvm::Function::Create(functionTypeOf(builder, function),
                               function.isKernel ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage,
                               function.isKernel ? kernelFunctionName : "ptx." + function.name, module);
    declared->setDoesNotThrow();
    declared->setConvergent();
    return declared;
}

} // namespace

std::shared_ptr<const Program> parseProgram(std::vector<PtxSource> sources) {
    const std::shared_ptr<Program> program = parseAndResolve(std::move(sources));
    layOut(*program);
    return program;
}

void checkSources(std::vector<PtxSource> sources) { parseAndResolve(std::move(sources)); }

const ModuleDescription &describe(const Program &program) { return program.description; }

namespace {

std::unique_ptr<llvm::Module> lower(const Program &program, std::string_view name, llvm::LLVMContext &context,
                                    bool isMarked) {
    const auto found = program.kernels.find(name);
    if (found == program.kernels.end())
        fail(ErrorCode::NotFound, "there is no kernel named '{}'", name);
    const Reach reach = reachOf(program, *found->second);
    if (const std::string cause = unsupportedIn(reach); !cause.empty())
        fail(ErrorCode::NotSupported, "{}", cause);

    auto module = std::make_unique<llvm::Module>(name, context);
    module->setDataLayout(threadDataLayout);
    if (isMarked)
        module->addModuleFlag(llvm::Module::Max, markedModuleFlag, 1);
    llvm::IRBuilder<> builder(context);
    KernelLowering kernel(program, reach, isMarked);
    std::vector<const Function *> functions;
    for (const Symbol *symbol : reach.symbols)
        if (const Function *function = symbol->asFunction()) {
            functions.push_back(function);
            kernel.functions[function] = declare(*module, builder, *function);
        }

    for (const Function *function : functions) {
        llvm::Function &lowered = *kernel.functions.at(function);
        if (function->body)
            FunctionLowering(kernel, *function, builder).lower();
        else
            std::invoke(systemCallFor(*function), lowered);
        finishArithmetic(lowered);
    }
    linkDeviceLibrary(*module);
    return module;
}

} // namespace

std::unique_ptr<llvm::Module> lowerKernel(const Program &program, std::string_view name, llvm::LLVMContext &context) {
    return lower(program, name, context, /*isMarked=*/false);
}

std::unique_ptr<llvm::Module> lowerMarkedKernel(const Program &program, std::string_view name,
                                                llvm::LLVMContext &context) {
    return lower(program, name, context, /*isMarked=*/true);
}

} // namespace microcuda::ptx

// Turns NVPTX LLVM IR into PTX as clang would: link what it needs of libdevice, optimise, and run the back end.
#include "codegen/plugin/backends.h"
#include "codegen/plugin/llvm_use.h"
#include "support/error.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

namespace microcuda::codegen {
namespace {

// LLVM's own handler would exit on an error.
void keepErrors(const llvm::DiagnosticInfo *diagnostic, void *errors) {
    llvm::raw_string_ostream stream(*static_cast<std::string *>(errors));
    llvm::DiagnosticPrinterRawOStream printer(stream);
    if (diagnostic->getSeverity() == llvm::DS_Error)
        diagnostic->print(printer);
}

std::unique_ptr<llvm::Module> parse(std::string_view ir, std::string_view name, llvm::LLVMContext &context) {
    llvm::SMDiagnostic problem;
    auto module = llvm::parseIR(*llvm::MemoryBuffer::getMemBufferCopy(ir, name), problem, context);
    if (!module)
        fail(ErrorCode::InvalidImage, "{}:{}:{}: {}", name, problem.getLineNo(), problem.getColumnNo() + 1,
             problem.getMessage().str());
    if (module->getTargetTriple().getArch() != llvm::Triple::nvptx64)
        fail(ErrorCode::InvalidImage, "{} is LLVM IR for '{}'; compile it for nvptx64-nvidia-cuda", name,
             module->getTargetTriple().str());
    return module;
}

bool needsLibdevice(const llvm::Module &module) {
    return llvm::any_of(module, [](const llvm::Function &function) {
        return function.isDeclaration() && !function.use_empty() && function.getName().starts_with("__nv_");
    });
}

void linkLibdevice(llvm::Module &module, std::string_view libdevice) {
    auto library = parse(libdevice, "libdevice", module.getContext());
    library->setTargetTriple(module.getTargetTriple());
    library->setDataLayout(module.getDataLayout());
    const auto internalise = [](llvm::Module &linked, const llvm::StringSet<> &imported) {
        for (const auto &name : imported.keys())
            if (llvm::GlobalValue *value = linked.getNamedValue(name); value && !value->isDeclaration())
                value->setLinkage(llvm::GlobalValue::InternalLinkage);
    };
    llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded, internalise);
}

void optimise(llvm::Module &module, llvm::TargetMachine &machine) {
    // The C interface spares us PassBuilder's header.
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    llvm::cantFail(llvm::unwrap(
        LLVMRunPasses(llvm::wrap(&module), "default<O3>", reinterpret_cast<LLVMTargetMachineRef>(&machine), options)));
    LLVMDisposePassBuilderOptions(options);
}

} // namespace

std::string emitWithNvptx(std::string_view ir, std::string_view name, std::string_view libdevice) {
    const LlvmUse use;
    std::string errors;
    llvm::raw_string_ostream errorStream(errors);
    const auto stopOnErrors = [&] {
        if (!errors.empty())
            fail(ErrorCode::InvalidImage, "{}: {}", name, errors);
    };
    llvm::LLVMContext context;
    context.setDiagnosticHandlerCallBack(keepErrors, &errors);
    const auto module = parse(ir, name, context);
    llvm::verifyModule(*module, &errorStream);
    const llvm::Target *target = llvm::TargetRegistry::lookupTarget(module->getTargetTriple(), errors);
    stopOnErrors();

    const std::unique_ptr<llvm::TargetMachine> machine(
        target->createTargetMachine(module->getTargetTriple(), "sm_89", "+ptx87", {}, std::nullopt));
    module->setDataLayout(machine->createDataLayout());
    if (needsLibdevice(*module)) {
        if (libdevice.empty())
            fail(ErrorCode::FileNotFound, "{} calls libdevice, which was not found; name it with --libdevice", name);
        linkLibdevice(*module, libdevice);
        stopOnErrors();
    }
    optimise(*module, *machine);

    llvm::SmallString<0> ptx;
    llvm::raw_svector_ostream stream(ptx);
    llvm::legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile);
    passes.run(*module);
    stopOnErrors();
    return std::string(ptx);
}

} // namespace microcuda::codegen

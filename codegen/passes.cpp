#include "codegen/passes.h"

#include "support/error.h"

#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

namespace microcuda::codegen {
namespace {

struct Cpu {
    const char *triple, *name, *features;
};

// In the order of CpuTarget. Without fast-gather, LLVM expands a masked gather into a branch for each lane.
constexpr Cpu cpus[] = {
    {"x86_64-linux-gnu", "x86-64-v2", ""},
    {"x86_64-linux-gnu", "x86-64-v3", "+fast-gather"},
    {"x86_64-linux-gnu", "x86-64-v4", "+fast-gather,-prefer-256-bit"},
    {"aarch64-linux-gnu", "generic", "+neon"},
};

void registerBackEnds() {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

} // namespace

void runPasses(llvm::Function &function, std::string_view passes, llvm::TargetMachine *machine) {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager callGraph;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(machine);
    builder.registerModuleAnalyses(modules);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, callGraph, modules);

    llvm::FunctionPassManager manager;
    if (llvm::Error error = builder.parsePassPipeline(manager, passes))
        fail(ErrorCode::Unknown, "internal compiler error: {}", llvm::toString(std::move(error)));
    manager.run(function, functions);
}

std::unique_ptr<llvm::TargetMachine> createMachine(CpuTarget target) {
    static std::once_flag registered;
    std::call_once(registered, registerBackEnds);

    const Cpu &cpu = cpus[static_cast<size_t>(target)];
    const llvm::Triple triple(llvm::Triple::normalize(cpu.triple));
    std::string problem;
    const llvm::Target *backEnd = llvm::TargetRegistry::lookupTarget(triple, problem);
    if (!backEnd)
        fail(ErrorCode::CompilerNotFound, "this LLVM cannot generate code for {}: {}", nameOf(target), problem);

    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict; // the front end alone decides what is fused
    return std::unique_ptr<llvm::TargetMachine>(
        backEnd->createTargetMachine(triple, cpu.name, cpu.features, options, llvm::Reloc::PIC_));
}

std::string emitObject(llvm::Module &module, llvm::TargetMachine &machine) {
    llvm::SmallString<0> object;
    llvm::raw_svector_ostream stream(object);
    llvm::legacy::PassManager manager;
    auto *machineCode = new llvm::MachineModuleInfoWrapperPass(&machine);
    llvm::TargetPassConfig *passes = machine.createPassConfig(manager);
    manager.add(passes);
    manager.add(machineCode);
    passes->setDisableVerify(true);
    // The CPU reorders well enough. On code this wide, LLVM's scheduler adds spills, and a sixth to the compile time.
    passes->disablePass(&llvm::MachineSchedulerID);
    passes->addISelPasses();
    passes->addMachinePasses();
    passes->setInitialized();
    if (machine.addAsmPrinter(manager, stream, nullptr, llvm::CodeGenFileType::ObjectFile,
                              machineCode->getMMI().getContext()))
        fail(ErrorCode::CompilerNotFound, "this LLVM cannot write objects for {}", machine.getTargetCPU().str());
    manager.run(module);
    return std::string(object);
}

} // namespace microcuda::codegen

#include "codegen/pipeline.h"

#include "codegen/analysis/control_flow.h"
#include "codegen/checks.h"
#include "codegen/passes.h"
#include "codegen/scalar/stages.h"
#include "codegen/wide/stages.h"
#include "ptx-frontend/check_marks.h"
#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"

#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>

#include <chrono>

namespace microcuda::codegen {
namespace {

void simplify(Kernel &kernel) {
    runPasses(*kernel.function, "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce");
}

// LLVM 22's fix-irreducible loses the phis of a cycle's entry if one branch leads to two entries, so edges are split.
void structureLoops(Kernel &kernel) {
    runPasses(*kernel.function, "lower-switch,unreachableblockelim");
    if (!isReducible(*kernel.function))
        runPasses(*kernel.function, "break-crit-edges,fix-irreducible");
    runPasses(*kernel.function, "loop-simplify");
}

void closeLoops(Kernel &kernel) { runPasses(*kernel.function, "adce,loop-simplify,lcssa"); }

void tidy(Kernel &kernel) {
    runPasses(*kernel.function, "unreachableblockelim,mem2reg,early-cse,simplifycfg,jump-threading,adce,simplifycfg",
              &kernel.machine);
}

struct Stage {
    std::string_view name;
    void (*run)(Kernel &);
};

constexpr Stage stages[] = {
    {"inline-calls", inlineCalls},
    {"insert-checks", insertChecks}, // while a value is still a value, and not a slot of the stack
    {"flatten-recursion", flattenRecursion},
    {"bind-context", bindContext},
    {"outline-atomic-updates", outlineAtomicUpdates}, // from here on, a call means scalar code
    {"adapt-arithmetic", adaptArithmetic},
    {"recover-pointers", recoverPointers}, // before anything disguises the arithmetic on addresses
    {"lay-out-memory", layOutMemory},
    {"simplify", simplify},
    {"structure-loops", structureLoops},
    {"yield-in-polling-loops", yieldInPollingLoops},
    {"prefetch-next-block", prefetchNextBlock},
    {"normalise", normalise},
    {"close-loops", closeLoops},
    {"widen", widen},
    {"tidy", tidy},
    {"defer-atomics", deferAtomics},
    {"tune-lone-threads", tuneLoneThreads},
    {"limit-block-size", limitBlockSize},
};

// MICROCUDA_DUMP names a stage, or is `all`: the IR after it is printed, and checked.
void runStages(Kernel &kernel) {
    const std::string dumped = setting("DUMP").value_or("");
    for (const Stage &stage : stages) {
        const auto start = std::chrono::steady_clock::now();
        stage.run(kernel);
        const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        const bool dumps = dumped == stage.name || dumped == "all";
        if (dumps)
            errs() << fmt::format("; {} after {} ({:.1f} ms)\n", kernel.variant.kernel, stage.name, time.count())
                   << kernel.module;
        // The back end would take the process down over malformed IR, so what goes to it is always checked.
        std::string problem;
        if (raw_string_ostream stream(problem); (dumps || stage.run == widen) && verifyModule(kernel.module, &stream))
            fail(ErrorCode::Unknown, "internal compiler error in kernel {} after {}: {}; please report this",
                 kernel.variant.kernel, stage.name, StringRef(problem).split('\n').first.str());
    }
}

} // namespace

CompiledKernel compileKernel(const ptx::Program &program, std::string_view name, BlockClass blocks, CpuTarget target,
                             const std::string &symbol, bool isChecked) {
    LLVMContext context;
    context.setDiscardValueNames(!setting("DUMP"));
    const std::unique_ptr<Module> module =
        (isChecked ? ptx::lowerMarkedKernel : ptx::lowerKernel)(program, name, context);
    const std::unique_ptr<TargetMachine> machine = createMachine(target);
    Kernel kernel = {
        *module, module->getFunction(ptx::kernelFunctionName), target, *machine, {std::string(name), symbol, blocks}};
    runStages(kernel);
    return {kernel.variant, emitObject(*module, *machine)};
}

std::vector<BlockClass> coveringBlockClasses(const ptx::Program &program, std::string_view name) {
    const KernelDescription &kernel =
        *std::ranges::find(ptx::describe(program).kernels, name, &KernelDescription::name);
    if (kernel.requiredBlock != Dim3{})
        return {{BlockClass::Kind::Exact, kernel.requiredBlock}};

    LLVMContext context;
    const std::unique_ptr<Module> module = ptx::lowerKernel(program, name, context);
    bool usesRows = false;
    for (Function &function : *module)
        for (const CallInst *call : instructionsOf<CallInst>(function))
            usesRows |= primitiveOf(call) == Primitive::ThreadId && constantOperand(*call, 0) != 0;
    const auto rows = [](uint32_t multiple) { return BlockClass{BlockClass::Kind::Rows, {multiple, 1, 1}}; };
    if (usesRows)
        return {rows(32), rows(16), rows(8), rows(1)};
    if (module->getInstructionCount() > longKernel)
        return {rows(32), rows(1)};
    return {rows(32), {BlockClass::Kind::Line}, rows(1)};
}

} // namespace microcuda::codegen
